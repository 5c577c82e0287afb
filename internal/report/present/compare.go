package present

import (
	"fmt"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// ErrorsMetric is the one metric of a comparison that is not a latency.
const ErrorsMetric = "errors"

// ComparisonFacts says what was compared, and by which rule.
func ComparisonFacts(c *verdict.Comparison) []Fact {
	side := func(s verdict.Side) []Cell {
		var requests int64
		for _, run := range s.Runs {
			requests += run.Summary.Counts.Started()
		}
		return []Cell{{Text: s.Name}, {Text: human.Plural(len(s.Runs), "run")}, {Text: human.Plural(requests, "request")}}
	}
	return []Fact{
		{"Old", side(c.Old)},
		{"New", side(c.New)},
		{"Margin", []Cell{
			{Text: fmt.Sprintf("latency +%s%% and +%s", human.Number(c.Margin.LatencyPercent), c.Margin.Latency.String())},
			{Text: "errors +" + human.Number(c.Margin.ErrorPoints) + " percentage points (pt)"},
		}},
		{"Interval", []Cell{{Text: "of new minus old; " + human.Percent(c.Confidence) + " for all intervals together"}}},
	}
}

// ComparisonWhy returns the reasons for a comparison's verdict, for a pass too.
func ComparisonWhy(c *verdict.Comparison) []string {
	if c.Verdict != verdict.Pass {
		return c.Why
	}
	found := map[verdict.Finding]int{}
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			found[change.Finding]++
		}
	}
	if found[verdict.Worse]+found[verdict.Better] == 0 {
		return []string{"no clear difference"}
	}
	return []string{fmt.Sprintf("no clear regression past the margin; %d better, %d worse", found[verdict.Better], found[verdict.Worse])}
}

// Changes returns a row for each figure of each class.
func Changes(c *verdict.Comparison) Table {
	t := Table{Columns: []Column{
		{Name: "Change", Words: true}, {Name: "old"}, {Name: "new"}, {Name: "interval"}, {Name: "finding", Words: true},
	}}
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			t.Rows = append(t.Rows, []Cell{
				{Text: class.Name + " " + change.Metric},
				{Text: measure(change.Metric, change.Old)}, {Text: measure(change.Metric, change.New)},
				{Text: interval(change)}, {string(change.Finding), findingTone(change.Finding)},
			})
		}
	}
	return t
}

func measure(metric string, v float64) string {
	if metric == ErrorsMetric {
		return human.Percent(v / 100)
	}
	return human.Duration(time.Duration(v * float64(time.Millisecond)))
}

func interval(c verdict.Change) string {
	bound := func(v *float64) string {
		text := measure(c.Metric, math.Abs(*v))
		if c.Metric == ErrorsMetric {
			text = human.Number(math.Abs(*v)) + " pt"
		}
		if *v < 0 {
			return "-" + text
		}
		return "+" + text
	}
	switch {
	case c.Low == nil && c.High == nil:
		return "unbounded"
	case c.Low == nil:
		return "at most " + bound(c.High)
	case c.High == nil:
		return "at least " + bound(c.Low)
	default:
		return bound(c.Low) + " to " + bound(c.High)
	}
}

func findingTone(f verdict.Finding) Tone {
	switch f {
	case verdict.Regression:
		return Bad
	case verdict.Worse:
		return Warn
	case verdict.Better:
		return Good
	default:
		return Quiet
	}
}

// Runs returns a row for each run that was compared.
func Runs(c *verdict.Comparison) Table {
	t := Table{Columns: latencyColumns("Run")}
	for _, run := range c.Old.Runs {
		t.Rows = append(t.Rows, groupRow("old: "+run.Name, run.Summary.Group))
	}
	for _, run := range c.New.Runs {
		t.Rows = append(t.Rows, groupRow("new: "+run.Name, run.Summary.Group))
	}
	return t
}
