package lab

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Figure names a number that a run gives: any metric that a gate can name
// ("errors", "slow.p99"), a status ("502"), or one of the lab's own ("slow.ok").
// Times are in seconds.
type Figure string

// lasted is how long the load ran.
const lasted Figure = "lasted"

// metricAliases are the lab's short names for gate metrics.
var metricAliases = map[string]gate.Metric{"suspected": gate.Suspected, "confirmed": gate.Retries}

// classCounts can be read for a whole run or for one class.
var classCounts = map[string]func(result.Group) int64{
	"requests":   func(g result.Group) int64 { return g.Counts.Scheduled },
	"ok":         func(g result.Group) int64 { return g.Counts.OK },
	"unsent":     func(g result.Group) int64 { return g.Counts.Unsent },
	"stale_conn": func(g result.Group) int64 { return g.Reasons[history.StaleConn] },
}

// runCounts can be read only for a whole run.
var runCounts = map[Figure]func(*Trial) int64{
	"post_twice":   func(t *Trial) int64 { return t.RanTwice[http.MethodPost] },
	"served":       func(t *Trial) int64 { return t.Served },
	"unserved":     func(t *Trial) int64 { return t.Summary.Counts.Scheduled - t.Served },
	"not_deployed": func(t *Trial) int64 { return oneIf(t.NotDeployed) },
	"idle_close":   failedBy("idle_close"),
	"race":         failedBy("race"),
	"in_flight":    failedBy("in_flight"),
	"pass":         judged(result.Pass),
	"fail":         judged(result.Fail),
	"inconclusive": judged(result.Inconclusive),
	"stable":       endedAs("stable"),
	"unstable":     endedAs("unstable"),
}

// failedBy counts the requests whose connection ended for one cause.
func failedBy(cause history.Cause) func(*Trial) int64 {
	return func(t *Trial) (count int64) {
		for _, failure := range t.Summary.Failures {
			if failure.Cause == cause {
				count += failure.Count
			}
		}
		return count
	}
}

func judged(result result.Verdict) func(*Trial) int64 {
	return func(t *Trial) int64 { return oneIf(t.Summary.Verdict == result) }
}

func endedAs(stability result.Stability) func(*Trial) int64 {
	return func(t *Trial) int64 { return oneIf(t.Summary.Stability != nil && *t.Summary.Stability == stability) }
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Figure) UnmarshalText(text []byte) error {
	*f = Figure(text)
	_, name := f.split()
	_, isMetric := f.metric()
	_, isStatus := f.status()
	if isMetric || isStatus || *f == lasted || classCounts[name] != nil || runCounts[*f] != nil {
		return nil
	}
	return fmt.Errorf("%q is not a figure: see docs/lab.md", *f)
}

// split returns the figure's class, which is empty for the whole run, and the
// rest of its name.
func (f Figure) split() (class, name string) {
	if subject, ok := f.metric(); ok {
		return subject.Class, subject.Name
	}
	if dot := strings.LastIndex(string(f), "."); dot > 0 {
		return string(f[:dot]), string(f[dot+1:])
	}
	return "", string(f)
}

// asInGate returns the figure with an alias replaced by its metric.
func (f Figure) asInGate() string {
	nameAt := strings.LastIndex(string(f), ".") + 1
	name := string(f[nameAt:])
	return string(f[:nameAt]) + cmp.Or(string(metricAliases[name]), name)
}

func (f Figure) metric() (gate.Subject, bool) {
	subject, err := gate.ParseSubject(f.asInGate())
	return subject, err == nil
}

func (f Figure) status() (int, bool) {
	status, err := strconv.Atoi(string(f))
	return status, err == nil && http.StatusText(status) != ""
}

// isTime reports whether the figure is in seconds. All others are counts.
func (f Figure) isTime() bool {
	subject, isMetric := f.metric()
	return f == lasted || isMetric && subject.IsTime
}

// format writes one value of the figure.
func (f Figure) format(value float64) string {
	if f.isTime() {
		return human.Duration(time.Duration(value * float64(time.Second)))
	}
	whole := int64(value)
	if float64(whole) != value {
		return human.Count(whole) + ".5" // the median of an even number of runs
	}
	return human.Count(whole)
}

// read returns the figure's value in a run, if the run measured it.
func (f Figure) read(t *Trial) (value float64, known bool) {
	summary := t.Summary
	class, name := f.split()
	group := summary.Group
	if class != "" {
		if summary.Classes[class] == nil {
			return 0, !f.isTime() // only other cases send this class
		}
		group = summary.Classes[class].Group
	}
	if count := classCounts[name]; count != nil {
		return float64(count(group)), true
	}
	if count := runCounts[f]; count != nil {
		return float64(count(t)), true
	}
	if status, ok := f.status(); ok {
		return float64(summary.Statuses[status]), true
	}
	if f == lasted {
		return time.Duration(summary.Duration).Seconds(), true
	}
	value, known = summary.Measure(f.asInGate())
	if f.isTime() {
		value /= 1000 // from milliseconds
	}
	return value, known
}

// condition is a part of a finding that can be checked: "502>0". It is written
// like a gate, but judges several runs together.
type condition struct {
	text   string
	figure Figure
	op     gate.Op
	limit  float64
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *condition) UnmarshalText(text []byte) error {
	figure, op, limit, err := gate.Split(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a condition: write a figure, one of == != < <= > >=, and a number", text)
	}
	c.text = figure + string(op) + limit
	c.op = op
	if err := c.figure.UnmarshalText([]byte(figure)); err != nil {
		return err
	}
	if span, err := time.ParseDuration(limit); err == nil && c.figure.isTime() {
		c.limit = span.Seconds()
		return nil
	}
	c.limit, err = strconv.ParseFloat(limit, 64)
	if err != nil || math.IsNaN(c.limit) {
		return fmt.Errorf("%q is not a condition: %q is not a number", text, limit)
	}
	return nil
}

// check judges runs together. It fails if any of them did not measure the
// figure, because an unknown value is not zero.
func (c condition) check(caseName string, trials []*Trial) Check {
	check := Check{Case: caseName, Expr: c.text}
	if cell := measure(c.figure, trials); cell != nil && cell.Runs == len(trials) {
		check.Value = &cell.Overall
		check.Held = c.op.Holds(cell.Overall, c.limit)
	}
	return check
}
