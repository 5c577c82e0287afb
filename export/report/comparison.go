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
		Headline: comparisonHeadline(c),
		Reasons:  c.Why,
		Warnings: c.Warnings,
		Footer:   "Made by loadcheck " + buildinfo.Version(),
	}
	r.Add(Section{
		Title:  "What changed",
		Note:   "The true change lies in the interval. An interval that holds zero is no clear difference.",
		Blocks: []Block{from(Page, changeCharts(c)), changeTable(c), findingKey(c)},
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

// findings counts the figures with each finding.
func findings(c *compare.Comparison) (found map[compare.Finding]int, figures int) {
	found = map[compare.Finding]int{}
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			found[change.Finding]++
			figures++
		}
	}
	return found, figures
}

func comparisonHeadline(c *compare.Comparison) string {
	found, figures := findings(c)
	of := func(f compare.Finding) string { return fmt.Sprint(found[f], " of ", figures, " figures") }
	switch {
	case c.Verdict == result.Fail:
		return "The new runs are worse than the margin allows, in " + of(compare.Regression) + "."
	case c.Verdict != result.Pass:
		return "These runs cannot rule out a regression."
	case found[compare.Worse] > 0:
		return "No regression was shown: the new runs are worse in " + of(compare.Worse) +
			", but perhaps within the margin."
	case found[compare.Better] > 0:
		return "The new runs are better in " + of(compare.Better) + ", and clearly worse in none."
	default:
		return "There is no clear difference between the old runs and the new."
	}
}

// findingKey explains the findings in the table whose names are not enough.
func findingKey(c *compare.Comparison) (key List) {
	found, _ := findings(c)
	if found[compare.Regression] > 0 {
		key.Items = append(key.Items, quiet(`"regression" is clearly worse, by more than the margin. It fails.`))
	}
	if found[compare.Worse] > 0 {
		key.Items = append(key.Items, quiet(`"worse" is clearly worse, but perhaps within the margin. It passes.`))
	}
	return key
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
