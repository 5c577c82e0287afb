package verdict

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// failureKinds are the metrics that must be zero unless a gate says otherwise.
func failureKinds() []metric { return []metric{metricTransport, metricHTTP, metricInvalid} }

func (c Counts) of(m metric) int64 {
	switch m {
	case metricTransport:
		return c.Transport
	case metricHTTP:
		return c.HTTP
	case metricInvalid:
		return c.Invalid
	default:
		return c.Errors()
	}
}

// scope returns the classes that a gate covers.
func (a *Analyzer) scope(g *gate) []*classState {
	all := a.tally.classes.all
	if g.class == "" {
		return all
	}
	if class := a.tally.classes.byName[g.class]; class != nil {
		return all[class.index:][:1]
	}
	return nil
}

// soFar returns a metric that can only grow as the run goes on: a count, or
// nanoseconds.
func (a *Analyzer) soFar(g *gate) (value int64) {
	if g.metric == metricOutage && g.class == "" {
		return int64(a.course.outages.longest)
	}
	for _, class := range a.scope(g) {
		switch g.metric {
		case metricOutage:
			value = int64(class.outage.longest)
		case metricMax:
			value = max(value, int64(class.latency.Max()))
		case metricRetries:
			value += class.retried
		case metricSuspected:
			value += class.suspected
		case metricExecutedTwice:
			value += class.executedTwice
		default:
			value += class.counts.of(g.metric)
		}
	}
	return value
}

// Broken reports whether a gate is broken for good, whatever the rest of the
// run brings. Percentages and percentiles never are.
func (a *Analyzer) Broken() bool {
	for i := range a.gates {
		g := &a.gates[i]
		if g.percent && g.limit > 0 || g.metric == metricPercentile {
			continue
		}
		if value := a.soFar(g); value > 0 && g.exceeded(float64(value)) {
			return true
		}
	}
	if a.tally.counts.Errors() == 0 {
		return false
	}
	for _, class := range a.tally.classes.all {
		for _, kind := range failureKinds() {
			if class.counts.of(kind) > 0 && !tolerates(a.gates, class.name, kind) {
				return true
			}
		}
	}
	return false
}

// impliedGates returns the gates that nobody has to write: one for the whole
// run where it can, or else one for each class that no gate covers.
func (a *Analyzer) impliedGates() (implied []gate) {
	for _, kind := range failureKinds() {
		whole := gate{expr: string(kind) + "==0", metric: kind, op: "==", implied: true}
		var each []gate
		anyTolerated := tolerates(a.gates, "", kind)
		for _, class := range a.tally.classes.listed() {
			if tolerates(a.gates, class.name, kind) {
				anyTolerated = true
			} else if class.counts.Started() > 0 {
				g := whole
				g.expr, g.class = class.name+"."+g.expr, class.name
				each = append(each, g)
			}
		}
		if !anyTolerated {
			each = []gate{whole}
		}
		implied = append(implied, each...)
	}
	return implied
}

// apply judges one gate at the run's end.
func (a *Analyzer) apply(g *gate, s *Summary) Assert {
	result := Assert{Expr: g.expr, Result: Inconclusive, Implied: g.implied}
	figures := &s.Group
	if g.class != "" {
		if s.Classes[g.class] == nil {
			result.Detail = "no request has the class " + g.class
			return result
		}
		figures = &s.Classes[g.class].Group
	}
	if result.Detail = a.lacks(g, figures, s); result.Detail != "" {
		return result
	}

	var value float64
	if g.metric.isTime() {
		took := time.Duration(a.soFar(g))
		if g.metric == metricPercentile {
			took = figures.Latency.Histogram.Quantile(g.quantile)
		}
		value, result.Value = float64(took), new(float64(took.Microseconds())/1000)
		result.Detail = describeTime(g, took, figures)
	} else {
		count, started := a.soFar(g), figures.Counts.Started()
		if value = float64(count); g.percent {
			value = 100 * value / float64(started)
		}
		result.Value, result.Detail = &value, describeCount(g, count, started)
	}

	doubt := a.doubt(g)
	switch {
	case doubt != "" && !g.exceeded(value):
		result.Detail += ", but " + doubt
	case g.holds(value):
		result.Result = Pass
	default:
		result.Result = Fail
	}
	return result
}

// lacks says why a gate has nothing to measure, if it has not.
func (a *Analyzer) lacks(g *gate, figures *Group, s *Summary) string {
	switch {
	case figures.Counts.Started() == 0:
		return "no request was seen to its end"
	case g.metric == metricPercentile || g.metric == metricMax:
		if figures.Latency.Max == nil {
			return "no request was sent after the warm-up"
		}
	case g.metric == metricRetries:
		if s.Retries.Confirmed == nil {
			return s.Retries.ConfirmedNote
		}
		if g.class != "" && a.scope(g)[0].attemptsKnown == 0 {
			return "not checked: no response of this class had the attempts header"
		}
	case g.metric == metricSuspected:
		if g.class != "" {
			return s.Classes[g.class].SuspectedNote
		}
		if s.Retries.Suspected == nil {
			return s.Retries.SuspectedNote
		}
	case g.metric == metricExecutedTwice && s.Retries.ExecutedTwice == nil:
		return s.Retries.ExecutedTwiceNote
	}
	return ""
}

// doubt says why a gate's count may be too low, if it may.
func (a *Analyzer) doubt(g *gate) string {
	if g.metric == metricExecutedTwice && a.retries.logsPartial {
		return "the backend logs lack some requests"
	}
	for _, class := range a.scope(g) {
		if g.metric == metricRetries && class.attemptsKnown < class.counts.OK {
			return "some responses lacked the attempts header"
		}
		if g.metric == metricSuspected && class.inscrutable {
			return "latency cannot tell for " + class.name
		}
	}
	return ""
}

func describeTime(g *gate, took time.Duration, figures *Group) string {
	switch {
	case g.metric != metricOutage:
		return fmt.Sprintf("%s was %s over %s", g.name, Millis(took), human.Plural(figures.Latency.Histogram.Count(), "request"))
	case figures.Counts.Errors() == 0:
		return "there was no outage"
	default:
		return "the longest outage lasted " + Millis(took).String()
	}
}

func describeCount(g *gate, count, started int64) string {
	what := map[metric]string{
		metricErrors:        "failed",
		metricTransport:     "got no whole response",
		metricHTTP:          "got an unexpected status",
		metricInvalid:       "got a wrong response",
		metricRetries:       "had a retry confirmed",
		metricSuspected:     "had the latency of a retry",
		metricExecutedTwice: "ran more than once",
	}[g.metric]
	text := fmt.Sprintf("%s of %s %s", human.Count(count), human.Plural(started, "request"), what)
	if g.percent && count > 0 {
		text += " (" + human.Percent(float64(count)/float64(started)) + ")"
	}
	return text
}
