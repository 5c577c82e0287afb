package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Check reports why criteria cannot be applied to a run of these classes, if
// they cannot. With no classes, any class may be named.
func Check(criteria history.Criteria, classes []string) error {
	_, err := parseGates(criteria, classes)
	return err
}

func parseGates(criteria history.Criteria, classes []string) ([]gate.Gate, error) {
	if criteria.StableFor < 0 {
		return nil, errors.New("--stable-for cannot be negative")
	}
	var gates []gate.Gate
	for _, expr := range criteria.Asserts {
		g, err := gate.Parse(expr)
		if err == nil && g.Class != "" && len(classes) > 0 && !slices.Contains(classes, g.Class) {
			err = fmt.Errorf("there is no class %q; the run has %s", g.Class, human.Abridge(classes, 10))
		}
		if err != nil {
			return nil, fmt.Errorf("gate %q: %w", expr, err)
		}
		gates = append(gates, g)
	}
	return gates, nil
}

// allGates returns the written gates, and then the implied ones.
func (a *Analyzer) allGates() []gate.Gate {
	var classes []string
	for _, class := range a.timeline.Classes.Listed() {
		classes = append(classes, class.Name)
	}
	gates := slices.Clone(a.timeline.Gates)
	for _, c := range a.checkers {
		for _, implied := range c.ImpliedGates() {
			gates = append(gates, implied.Beside(a.timeline.Gates, classes)...)
		}
	}
	return slices.DeleteFunc(gates, func(g gate.Gate) bool {
		return g.Implied && g.Class != "" && a.timeline.CountsOf(g.Subject).Started() == 0
	})
}

// measure asks the checkers for a metric. One that none of them measures is
// unknown, so its gate cannot pass.
func (a *Analyzer) measure(subject gate.Subject) check.Measurement {
	if subject.Class != "" &&
		!slices.ContainsFunc(a.timeline.ClassesOf(subject), func(c *timeline.Class) bool { return c.Listed }) {
		return check.Measurement{Unknown: check.Findingf("no_such_class", "no request has the class %v", subject.Class)}
	}
	if !subject.WholeRun && a.timeline.CountsOf(subject).Started() == 0 {
		return check.Measurement{Unknown: check.NoneEnded}
	}
	for _, c := range a.checkers {
		if m, measured := c.Measure(subject); measured {
			return m
		}
	}
	return check.Measurement{Unknown: check.Findingf("not_measured", "nothing in this run measures it")}
}

// Broken reports whether a gate is broken for good, whatever the rest of the
// run brings. Percentages and percentiles never are.
func (a *Analyzer) Broken() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.timeline != nil && slices.ContainsFunc(a.allGates(), func(g gate.Gate) bool {
		if g.CanFall || g.Percent && g.Limit > 0 {
			return false
		}
		m := a.measure(g.Subject)
		return m.Unknown == nil && m.Value > 0 && g.Exceeded(float64(m.Value))
	})
}

// apply judges one gate at the run's end.
func (a *Analyzer) apply(g gate.Gate) check.Condition {
	c := check.Condition{
		Name: g.Expr, Implied: g.Implied, Verdict: result.Inconclusive, LimitsFailures: g.LimitsFailures(),
	}
	m := a.measure(g.Subject)
	// A gate that allows every suspect only says that retries are harmless, which needs no evidence.
	if g.Metric == gate.Suspected && g.Percent && g.Op.IsUpperBound() && g.Holds(100) {
		c.Verdict, m.Doubt = result.Pass, nil
	}
	if m.Unknown != nil {
		c.Finding = m.Unknown
		return c
	}
	c.Headline = m.Headline
	value := float64(m.Value)
	if g.Percent && m.Value > 0 {
		value = 100 * value / float64(max(m.Total, 1))
	}
	c.Value = new(value)
	if g.IsTime || g.IsRatio {
		c.Value = new(g.InUnits(m.Value))
	}

	c.Finding = cmp.Or(m.Finding, describe(g, m))
	switch {
	case m.Doubt != nil && !g.Exceeded(value):
		c.Finding = check.Findingf(m.Doubt.Kind, "%v, but %v", c.Finding.Text, m.Doubt.Text)
	case g.Holds(value):
		c.Verdict = result.Pass
	default:
		c.Verdict = result.Fail
	}
	return c
}

// describe words a measurement by its metric's row.
func describe(g gate.Gate, m check.Measurement) *result.Finding {
	f := &result.Finding{Kind: result.Kind(g.Metric), Next: g.Next}
	switch {
	case g.IsTime && g.Phrase == "":
		f.Kind = "latency"
		f.Text = human.Sprintf("%v was %v over %v", g.Name, time.Duration(m.Value), human.Plural(m.Total, "request"))
	case g.IsTime:
		f.Text = g.Phrase + " " + human.Duration(time.Duration(m.Value))
	case m.Total < m.Value || m.Total == 0:
		f.Text = human.Plural(m.Value, g.Noun) + " " + g.Phrase
	default:
		f.Text = human.Sprintf("%v of %v %v", m.Value, human.Plural(m.Total, g.Noun), g.Phrase)
		if g.Percent && m.Value > 0 {
			f.Text += " (" + human.Percent(float64(m.Value)/float64(m.Total)) + ")"
		}
	}
	return f
}

// measureAll returns every value that the run knows, but for the percentiles.
func (a *Analyzer) measureAll() map[string]float64 {
	classes := []string{""}
	for _, class := range a.timeline.Classes.Listed() {
		classes = append(classes, class.Name)
	}
	values := map[string]float64{}
	for _, row := range gate.Table {
		for _, class := range classes {
			if row.Metric == gate.Percentile || row.WholeRun && class != "" {
				continue
			}
			if m := a.measure(gate.Subject{Row: row, Class: class}); m.Unknown == nil {
				values[class+"."+string(row.Metric)] = row.InUnits(m.Value)
			}
		}
	}
	return values
}
