// Package gate reads gates such as "slow.p99<3.5s", and holds the one table of
// the metrics that they can name.
package gate

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Gate is a condition that a run must meet.
type Gate struct {
	Subject
	Expr    string // as it was written
	Op      Op
	Limit   float64 // a count, a percentage, nanoseconds or a factor in RatioUnit
	Percent bool
}

// Subject is what a gate measures: the part before its comparison.
type Subject struct {
	Row
	Class    string  // empty for the whole run
	Name     string  // the metric as written, in lower case
	Quantile float64 // for Percentile, above 0 and up to 1
	Implied  bool    // nobody wrote the gate
}

var (
	gateShape    = regexp.MustCompile(`^\s*(.*?)\s*([<>=!]+)\s*([^<>=!]*?)\s*$`)
	subjectShape = regexp.MustCompile(`^(?:(.+)\.)?((?i)p\d+(?:\.\d+)?|[a-z_]+)$`)
	rankShape    = regexp.MustCompile(`^p(\d.*)$`)
)

// Split divides a gate into its subject, its comparison and its value.
func Split(expr string) (subject string, op Op, value string, err error) {
	parts := gateShape.FindStringSubmatch(expr)
	if parts == nil || parts[1] == "" || parts[3] == "" {
		return "", "", "", errors.New("write [CLASS.]METRIC OP VALUE, such as 'slow.p99<3.5s', " +
			"in quotes so that the shell leaves < and > alone")
	}
	op, err = parseOp(parts[2])
	return parts[1], op, parts[3], err
}

// Parse reads a gate.
func Parse(expr string) (Gate, error) {
	subject, op, value, err := Split(expr)
	if err != nil {
		return Gate{}, err
	}
	g := Gate{Expr: strings.TrimSpace(expr), Op: op}
	if g.Subject, err = ParseSubject(subject); err != nil {
		return Gate{}, err
	}
	if g.IsTime {
		return g, g.parseTime(value)
	}
	if g.IsRatio {
		return g, g.parseRatio(value)
	}
	return g, g.parseCount(value)
}

// ParseSubject reads "[CLASS.]METRIC".
func ParseSubject(text string) (Subject, error) {
	notMetric := fmt.Errorf("%q is not a metric: want %s", text, metricList())
	parts := subjectShape.FindStringSubmatch(text)
	if parts == nil {
		return Subject{}, notMetric
	}
	s := Subject{Class: parts[1], Name: strings.ToLower(parts[2])}
	metric := Metric(s.Name)
	if digits := rankShape.FindStringSubmatch(s.Name); digits != nil {
		rank, _ := strconv.ParseFloat(digits[1], 64) // the pattern admits only numbers
		if rank <= 0 || rank > 100 {
			return s, fmt.Errorf("%s is not a percentile: want one above p0 and up to p100, such as p99.9", s.Name)
		}
		metric, s.Quantile = Percentile, rank/100
	}
	var known bool
	if s.Row, known = Find(metric); !known {
		return s, notMetric
	}
	if s.WholeRun && s.Class != "" {
		return s, fmt.Errorf("%s belongs to the whole run: leave out %q", s.Name, s.Class+".")
	}
	return s, nil
}

func (g *Gate) parseTime(text string) error {
	limit, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || limit < 0 {
		return fmt.Errorf("%s needs a time with its unit, such as 200ms or 3.5s, not %q", g.Name, text)
	}
	g.Limit = float64(limit)
	return nil
}

func (g *Gate) parseRatio(text string) error {
	factor, err := strconv.ParseFloat(strings.TrimRight(text, "xX× "), 64)
	if err != nil || !(factor > 1) || math.IsInf(factor, 0) {
		return fmt.Errorf("%s needs a factor above 1, such as 1.2x for 20%% slower, not %q", g.Name, text)
	}
	g.Limit = math.Round(factor * RatioUnit)
	return nil
}

func (g *Gate) parseCount(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	limit, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || limit < 0 || math.IsNaN(limit) || math.IsInf(limit, 0):
		return fmt.Errorf("%s needs a count or a percentage, such as 0 or 0.1%%, not %q", g.Name, text)
	case percent && limit > 100:
		return fmt.Errorf("%s is more than all %ss", text, g.Noun)
	case !percent && limit != math.Trunc(limit):
		return fmt.Errorf("%s is not a whole number of %ss; for a share write a percentage, such as %s%%",
			text, g.Noun, human.Number(100*limit))
	}
	g.Limit, g.Percent = limit, percent
	return nil
}

// Holds reports whether a value meets the gate.
func (g Gate) Holds(value float64) bool {
	// 7 in 10,000 must equal 0.07%, whatever rounding makes of either.
	if g.Percent && math.Abs(value-g.Limit) <= g.Limit*1e-14 {
		value = g.Limit
	}
	return g.Op.Holds(value, g.Limit)
}

// Exceeded reports whether neither this value nor any greater one meets the gate.
func (g Gate) Exceeded(value float64) bool {
	return g.Op.IsUpperBound() && value >= g.Limit && !g.Holds(value)
}

// AllowsNone reports whether the gate holds only at zero.
func (g Gate) AllowsNone() bool {
	if g.Percent || g.IsTime {
		return g.Op.IsUpperBound() && g.Limit == 0
	}
	return g.Exceeded(1)
}

// LimitsFailures reports whether the gate puts an upper bound on failed requests, by their number or
// by their time.
func (g Gate) LimitsFailures() bool {
	return g.Op.IsUpperBound() && g.Holds(0) && (g.Metric.CountsFailures() || g.Metric == Outage)
}

// Tolerates reports whether the gate allows some failures of a class with this outcome.
func (g Gate) Tolerates(class string, outcome history.Outcome) bool {
	isAboutThem := slices.Contains(failureGates, g.Metric) || string(g.Metric) == outcome.String()
	return isAboutThem && (g.Class == "" || g.Class == class) && !g.AllowsNone()
}

// Op is a comparison.
type Op string

// The comparisons.
const (
	Below    Op = "<"
	AtMost   Op = "<="
	Equal    Op = "=="
	NotEqual Op = "!="
	AtLeast  Op = ">="
	Above    Op = ">"
)

func parseOp(text string) (Op, error) {
	if text == "=" {
		return Equal, nil
	}
	if !slices.Contains([]Op{Below, AtMost, Equal, NotEqual, AtLeast, Above}, Op(text)) {
		return "", fmt.Errorf("%q is not a comparison: want <, <=, ==, !=, >= or >", text)
	}
	return Op(text), nil
}

// IsUpperBound reports whether every value above the limit breaks the comparison.
func (op Op) IsUpperBound() bool { return op == Below || op == AtMost || op == Equal }

// Holds compares a value with a limit.
func (op Op) Holds(value, limit float64) bool {
	switch op {
	case Below:
		return value < limit
	case AtMost:
		return value <= limit
	case Equal:
		return value == limit
	case NotEqual:
		return value != limit
	case AtLeast:
		return value >= limit
	case Above:
		return value > limit
	default:
		return false
	}
}
