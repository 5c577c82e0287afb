package report

import (
	"fmt"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// errorsMetric is the one metric of a comparison that is not a latency.
const errorsMetric = "errors"

// Comparison returns the report of what changed between two sets of runs.
func Comparison(c *compare.Comparison) *Report {
	r := &Report{
		Title:    "loadcheck compare",
		Subject:  c.New.Name + " compared with " + c.Old.Name,
		Verdict:  Verdict(c.Verdict),
		Reasons:  comparisonReasons(c),
		Warnings: c.Warnings,
		Footer:   "Made by loadcheck " + buildinfo.Version(),
	}
	r.Add(Section{
		Title:  "What changed",
		Note:   "The true change lies in the interval. An interval that holds zero is no clear difference.",
		Blocks: []Block{from(Page, changeCharts(c)), changeTable(c)},
	}, Section{
		Title:  "Latency",
		Note:   "Each side's runs taken together." + chartLimitNote(len(c.Classes)),
		Blocks: []Block{from(Page, sideCharts(c))},
	}, Section{
		Title:  "What these runs cannot show",
		Label:  "Limits",
		Blocks: []Block{List{Items: Cells(Quiet, c.Caveats...)}},
	}, Section{
		Title:   "Runs and settings",
		Figures: true,
		Blocks:  []Block{comparisonFacts(c), from(Page, runTable(c))},
	})
	return r
}

// comparisonFacts says what was compared, and by which rule.
func comparisonFacts(c *compare.Comparison) Facts {
	side := func(s compare.Side) []Cell {
		var requests int64
		for _, run := range s.Runs {
			requests += run.Summary.Counts.Started()
		}
		return Cells(Plain, s.Name, human.Plural(len(s.Runs), "run"), human.Plural(requests, "request"))
	}
	latency := fmt.Sprintf("latency +%s%% and +%s", human.Number(c.Margin.LatencyPercent), c.Margin.Latency)
	errors := "errors +" + human.Number(c.Margin.ErrorPoints) + " percentage points (pt)"
	return Facts{
		{"Old", side(c.Old)},
		{"New", side(c.New)},
		{"Margin", Cells(Plain, latency, errors)},
		{"Interval", Cells(Plain, "of new minus old; "+human.Percent(c.Confidence)+" for all intervals together")},
	}
}

// comparisonReasons returns the reasons for the verdict, for a pass too.
func comparisonReasons(c *compare.Comparison) []string {
	if c.Verdict != result.Pass {
		return c.Why
	}
	found := map[compare.Finding]int{}
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			found[change.Finding]++
		}
	}
	better, worse := found[compare.Better], found[compare.Worse]
	if better+worse == 0 {
		return []string{"no clear difference"}
	}
	return []string{fmt.Sprintf("no clear regression past the margin; %d better, %d worse", better, worse)}
}

// changeTable has a row for each figure of each class.
func changeTable(c *compare.Comparison) Table {
	table := Table{Columns: []Column{
		words("Change"), figures("old"), figures("new"), figures("interval"), words("finding"),
	}}
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			table.Rows = append(table.Rows, []Cell{
				plain(class.Name + " " + change.Metric),
				plain(measure(change.Metric, change.Old)),
				plain(measure(change.Metric, change.New)),
				plain(interval(change)),
				{Text: string(change.Finding), Tone: findingTone(change.Finding)},
			})
		}
	}
	return table
}

func measure(metric string, v float64) string {
	if metric == errorsMetric {
		return human.Percent(v / 100)
	}
	return human.Duration(time.Duration(v * float64(time.Millisecond)))
}

func interval(c compare.Change) string {
	bound := func(v *float64) string {
		text := measure(c.Metric, math.Abs(*v))
		if c.Metric == errorsMetric {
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

func findingTone(f compare.Finding) Tone {
	switch f {
	case compare.Regression:
		return Bad
	case compare.Worse:
		return Warn
	case compare.Better:
		return Good
	default:
		return Quiet
	}
}

// runTable has a row for each run that was compared.
func runTable(c *compare.Comparison) Table {
	table := Table{Columns: groupColumns("Run")}
	for _, run := range c.Old.Runs {
		table.Rows = append(table.Rows, groupRow("old: "+run.Name, run.Summary.Group))
	}
	for _, run := range c.New.Runs {
		table.Rows = append(table.Rows, groupRow("new: "+run.Name, run.Summary.Group))
	}
	return table
}
