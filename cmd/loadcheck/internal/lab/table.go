package lab

import (
	"fmt"
	"strings"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Table returns the result as text cells: a heading, each case's median and
// range, the total where there is more than one run, and the published figures.
func (r *Result) Table() [][]string {
	var table [][]string
	add := func(label, verdicts string, cell func(Figure) string) {
		line := []string{label}
		for _, f := range r.Columns {
			line = append(line, cell(f))
		}
		table = append(table, append(line, verdicts))
	}
	add("case", "verdict", Figure.heading)
	for _, row := range r.Rows {
		add(row.Case, row.verdicts(), func(f Figure) string { return row.show(f, (*Cell).spread) })
	}
	if r.Total.Runs > 1 {
		add(fmt.Sprintf("all %d runs", r.Total.Runs), "", func(f Figure) string {
			return r.Total.show(f, func(c *Cell, f Figure) string { return f.Format(c.Overall) })
		})
	}
	if len(r.Published) > 0 {
		add("published", "", func(f Figure) string {
			if value, ok := r.Published[f]; ok {
				return f.Format(value)
			}
			return ""
		})
	}
	return table
}

func (f Figure) heading() string {
	if class, _ := f.split(); class != "" {
		f = Figure(class + " " + string(f[len(class)+1:]))
	}
	return strings.ReplaceAll(string(f), "_", " ")
}

func (row Row) show(f Figure, text func(*Cell, Figure) string) string {
	switch cell := row.Cells[f]; {
	case cell == nil:
		return "unknown"
	case cell.Runs < row.Runs:
		return fmt.Sprintf("%s in %d of %d", text(cell, f), cell.Runs, row.Runs)
	default:
		return text(cell, f)
	}
}

// spread writes the median and, if the runs differ, their range.
func (c *Cell) spread(f Figure) string {
	median := f.Format(c.Median)
	low, high := f.Format(c.Min), f.Format(c.Max)
	if low == high {
		return median
	}
	if _, unit, ok := strings.Cut(median, " "); ok {
		low = strings.TrimSuffix(low, " "+unit)
		high = strings.TrimSuffix(high, " "+unit)
	}
	return fmt.Sprintf("%s (%s–%s)", median, low, high)
}

func (row Row) verdicts() string {
	var parts []string
	for _, result := range []result.Verdict{result.Fail, result.Inconclusive, result.Pass} {
		n := row.Verdicts[result]
		if n == row.Runs {
			return string(result)
		}
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", result))
		}
	}
	return strings.Join(parts, ", ")
}

// Conclusion says in a sentence or two whether the finding held.
func (r *Result) Conclusion() string {
	var missed []string
	for _, c := range r.Checks {
		if !c.Held {
			missed = append(missed, c.describeFailure())
		}
	}
	switch {
	case r.Verdict == result.Inconclusive:
		return "No conclusion: a run is missing, or did not carry out its deploy under load."
	case len(missed) > 0:
		return "NOT as expected: " + strings.Join(missed, "; ") + ". The expected finding was: " + r.Finding
	case len(r.Checks) == 0:
		return "The experiment has no conditions to check. " + r.Finding
	default:
		return "As expected: " + r.Finding
	}
}

func (c Check) describeFailure() string {
	text := c.Expr + ", but it is unknown"
	if c.Value != nil {
		text = fmt.Sprintf("%s, but it is %g", c.Expr, *c.Value)
	}
	if c.Case != "" {
		return c.Case + " should have " + text
	}
	return "all runs together should have " + text
}
