package lab

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Figure names a number that a run gives: "errors", "502", "slow.ok", "p99".
type Figure string

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Figure) UnmarshalText(text []byte) error {
	*f = Figure(text)
	if _, known := f.read(&Trial{Summary: &verdict.Summary{}}); !known {
		return fmt.Errorf("%q is not a figure: see docs/lab.md", *f)
	}
	return nil
}

// IsTime reports whether the figure is in seconds. All others are counts.
func (f Figure) IsTime() bool {
	return slices.Contains([]string{"p50", "p99", "max", "lasted"}, string(f[strings.LastIndex(string(f), ".")+1:]))
}

// Format writes one value of the figure.
func (f Figure) Format(value float64) string {
	if f.IsTime() {
		return human.Duration(time.Duration(value * float64(time.Second)))
	}
	if whole := int64(value); float64(whole) != value {
		return human.Count(whole) + ".5" // the median of an even number of runs
	}
	return human.Count(int64(value))
}

// read returns nil for a figure that the run could not tell.
func (f Figure) read(t *Trial) (value *float64, known bool) {
	s := t.Summary
	if class, name, ok := strings.Cut(string(f), "."); ok {
		if s.Classes[class] == nil { // only other cases send it
			return groupFigure(name, verdict.Group{})
		}
		return groupFigure(name, s.Classes[class].Group)
	}
	if status, err := strconv.Atoi(string(f)); err == nil {
		return count(new(s.Statuses[status])), http.StatusText(status) != ""
	}
	switch f {
	case "suspected":
		return count(s.Retries.Suspected), true
	case "confirmed":
		return count(s.Retries.Confirmed), true
	case "executed_twice":
		return count(s.Retries.ExecutedTwice), true
	case "post_twice":
		return count(new(t.RanTwice[http.MethodPost])), true
	case "lasted":
		return seconds(&s.Duration), true
	case "pass", "fail", "inconclusive":
		return oneIf(s.Verdict == verdict.Result(f)), true
	case "stable", "unstable":
		return oneIf(s.Stability != nil && *s.Stability == verdict.Stability(f)), true
	}
	return groupFigure(string(f), s.Group)
}

func groupFigure(name string, g verdict.Group) (value *float64, known bool) {
	value, known = map[string]*float64{
		"requests": count(&g.Counts.Scheduled), "ok": count(&g.Counts.OK), "errors": count(new(g.Counts.Errors())),
		"http": count(&g.Counts.HTTP), "transport": count(&g.Counts.Transport),
		"invalid": count(&g.Counts.Invalid), "unsent": count(&g.Counts.Unsent),
		"stale_conn": count(new(g.Reasons[validate.StaleConn])),
		"p50":        seconds(g.Latency.P50), "p99": seconds(g.Latency.P99), "max": seconds(g.Latency.Max),
	}[name]
	return value, known
}

func count(n *int64) *float64 {
	if n == nil {
		return nil
	}
	return new(float64(*n))
}

func seconds(m *verdict.Millis) *float64 {
	if m == nil {
		return nil
	}
	return new(time.Duration(*m).Seconds())
}

func oneIf(holds bool) *float64 {
	if holds {
		return new(1.0)
	}
	return new(0.0)
}

// condition is a part of a finding that can be checked: "502>0".
type condition struct {
	text     string
	figure   Figure
	operator string
	value    float64
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *condition) UnmarshalText(text []byte) error {
	parts := regexp.MustCompile(`^\s*([\w.-]+)\s*(==|<=|>=|<|>)\s*(\d+(?:\.\d+)?)\s*$`).FindStringSubmatch(string(text))
	if parts == nil {
		return fmt.Errorf("%q is not a condition: write a figure, one of == < <= > >=, and a number", text)
	}
	c.text, c.operator = strings.Join(parts[1:], ""), parts[2]
	c.value, _ = strconv.ParseFloat(parts[3], 64) // the pattern admits only numbers
	return c.figure.UnmarshalText([]byte(parts[1]))
}

// check judges runs together. A figure that any of them could not tell does
// not hold: "not checked" is not zero.
func (c condition) check(where string, trials []*Trial) Check {
	check := Check{Case: where, Expr: c.text}
	if cell := measure(c.figure, trials); cell != nil && cell.Runs == len(trials) {
		check.Value = &cell.Overall
		check.Held = strings.Contains(c.operator, [...]string{"<", "=", ">"}[1+cmp.Compare(cell.Overall, c.value)])
	}
	return check
}
