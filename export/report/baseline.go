package report

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// baselineSection sets each class's baseline beside what it did once the service had settled, and lists what got worse.
func baselineSection(s *result.Summary) Section {
	before, after := sideNames(s)
	table := Table{Columns: []Column{
		words("Worse in"), words("what"), words(before), words(after),
	}}
	for _, r := range s.Regressions {
		table.Rows = append(table.Rows, []Cell{
			plain(r.Class), plain(cmp.Or(r.Path, string(r.Kind))), plain(r.Before), {Text: r.After, Tone: Bad},
		})
	}
	return Section{
		Title:   "Against the baseline",
		Note:    "Latency here is that of the requests that succeeded, without our own lag, once any warm-up was over.",
		Figures: true,
		Blocks:  []Block{baselineTable(s), table},
	}
}

func sideNames(s *result.Summary) (before, after string) {
	if s.Start.Load.Against != "" {
		return "Live", "target"
	}
	return "Before", "after"
}

// baselineTable has a row for each class, those that got worse first.
func baselineTable(s *result.Summary) Table {
	before, after := sideNames(s)
	table := Table{Columns: []Column{
		words(before + " → " + after), optional("sent"), figures("failed"), optional("error rate"),
		figures("p50"), figures("p99"),
	}}
	var others [][]Cell
	for _, name := range classNames(s) {
		sides := s.Classes[name].Baseline
		if sides == nil {
			continue
		}
		toneFor := func(kinds ...result.RegressionKind) Tone {
			isWorse := slices.ContainsFunc(s.Regressions, func(r result.Regression) bool {
				return r.Class == name && slices.Contains(kinds, r.Kind)
			})
			return Tone(ifTrue(string(Bad), isWorse))
		}
		slower, a, b := toneFor(result.RegressedLatency), sides.Before, sides.After
		row := []Cell{
			plain(name), plain(human.Count(s.Classes[name].Counts.Started())),
			tally(s.Classes[name].Counts.Errors(), "", Bad), {},
			beside(duration(a.Latency.P50), duration(b.Latency.P50), slower),
			beside(duration(a.Latency.P99), duration(b.Latency.P99), slower),
		}
		if *s.BackgroundErrors > 0 {
			row[3] = beside(percent(a.ErrorRate), percent(b.ErrorRate), Plain)
		}
		if toneFor(result.RegressedErrors, result.RegressedLatency, result.RegressedShape) == Bad {
			table.Rows = append(table.Rows, row)
		} else {
			others = append(others, row)
		}
	}
	table.Rows = append(table.Rows, others...)
	return table.withoutEmptyColumns()
}

func beside(before, after Cell, tone Tone) Cell {
	return Cell{Text: before.Text + " → " + after.Text, Tone: tone}
}

func percent(value *float64) Cell {
	if value == nil {
		return quiet("–")
	}
	return plain(human.Percent(*value / 100))
}
