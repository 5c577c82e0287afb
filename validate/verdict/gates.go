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
	for _, class := range a.timeline.classes.listed() {
		classes = append(classes, class.name)
	}
	gates := slices.Clone(a.timeline.gates)
	for _, c := range a.checkers {
		for _, implied := range c.implies() {
			gates = append(gates, implied.Beside(a.timeline.gates, classes)...)
		}
	}
	return slices.DeleteFunc(gates, func(g gate.Gate) bool {
		return g.Implied && g.Class != "" && a.timeline.countsOf(g.Subject).Started() == 0
	})
}

// measure asks the checkers for a metric. One that none of them measures is
// unknown, so its gate cannot pass.
func (a *Analyzer) measure(subject gate.Subject) measurement {
	if subject.Class != "" && !slices.ContainsFunc(a.timeline.classesOf(subject), func(c *class) bool { return c.listed }) {
		return measurement{unknown: findingf("no_such_class", "no request has the class %v", subject.Class)}
	}
	if !subject.WholeRun && a.timeline.countsOf(subject).Started() == 0 {
		return measurement{unknown: noneEnded}
	}
	for _, c := range a.checkers {
		if m, measured := c.measure(subject); measured {
			return m
		}
	}
	return measurement{unknown: findingf("not_measured", "nothing in this run measures it")}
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
		return m.unknown == nil && m.value > 0 && g.Exceeded(float64(m.value))
	})
}

// apply judges one gate at the run's end.
func (a *Analyzer) apply(g gate.Gate) check {
	c := check{name: g.Expr, implied: g.Implied, result: result.Inconclusive, onFailures: g.LimitsFailures()}
	m := a.measure(g.Subject)
	if m.unknown != nil {
		c.found = m.unknown
		return c
	}
	c.headline = m.headline
	value := float64(m.value)
	if g.Percent && m.value > 0 {
		value = 100 * value / float64(max(m.total, 1))
	}
	c.value = new(value)
	if g.IsTime {
		c.value = new(g.InUnits(m.value))
	}

	c.found = cmp.Or(m.found, describe(g, m))
	switch {
	case m.doubt != nil && !g.Exceeded(value):
		c.found = findingf(m.doubt.Kind, "%v, but %v", c.found.Text, m.doubt.Text)
	case g.Holds(value):
		c.result = result.Pass
	default:
		c.result = result.Fail
	}
	return c
}

// describe words a measurement by its metric's row.
func describe(g gate.Gate, m measurement) *result.Finding {
	f := &result.Finding{Kind: result.Kind(g.Metric), Next: g.Next}
	switch {
	case g.IsTime && g.Phrase == "":
		f.Kind = "latency"
		f.Text = human.Sprintf("%v was %v over %v", g.Name, time.Duration(m.value), human.Plural(m.total, "request"))
	case g.IsTime:
		f.Text = g.Phrase + " " + human.Duration(time.Duration(m.value))
	case m.total < m.value || m.total == 0:
		f.Text = human.Plural(m.value, g.Noun) + " " + g.Phrase
	default:
		f.Text = human.Sprintf("%v of %v %v", m.value, human.Plural(m.total, g.Noun), g.Phrase)
		if g.Percent && m.value > 0 {
			f.Text += " (" + human.Percent(float64(m.value)/float64(m.total)) + ")"
		}
	}
	return f
}

// measureAll returns every value that the run knows, but for the percentiles.
func (a *Analyzer) measureAll() map[string]float64 {
	classes := []string{""}
	for _, class := range a.timeline.classes.listed() {
		classes = append(classes, class.name)
	}
	values := map[string]float64{}
	for _, row := range gate.Table {
		for _, class := range classes {
			if row.Metric == gate.Percentile || row.WholeRun && class != "" {
				continue
			}
			if m := a.measure(gate.Subject{Row: row, Class: class}); m.unknown == nil {
				values[class+"."+string(row.Metric)] = row.InUnits(m.value)
			}
		}
	}
	return values
}
