package verdict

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
	"github.com/loadcheck/loadcheck/loadgen/history"
)

// metric is what a gate measures.
type metric string

const (
	metricErrors        metric = "errors"
	metricTransport     metric = "transport"
	metricHTTP          metric = "http"
	metricInvalid       metric = "invalid"
	metricPercentile    metric = "pNN"
	metricMax           metric = "max"
	metricOutage        metric = "outage"
	metricRetries       metric = "retries"
	metricSuspected     metric = "suspected_retries"
	metricExecutedTwice metric = "executed_twice"
)

func (m metric) isTime() bool { return m == metricPercentile || m == metricMax || m == metricOutage }

// gate is a parsed assertion.
type gate struct {
	expr     string
	class    string // empty for all
	metric   metric
	name     string  // the metric as written
	quantile float64 // for metricPercentile
	op       string
	limit    float64 // a count, a percentage or nanoseconds
	percent  bool
	implied  bool
}

var (
	gateShape  = regexp.MustCompile(`^\s*(.*?)\s*([<>=!]+)\s*([^<>=!]*?)\s*$`)
	gateMetric = regexp.MustCompile(`^(?:(.+)\.)?((?i)errors|transport|http|invalid|max|outage|retries|suspected_retries|executed_twice|p\d+(?:\.\d+)?)$`)
)

// Check reports why criteria cannot be applied to a run of these classes, if
// they cannot. With no classes, any class may be named.
func Check(criteria history.Criteria, classes []string) error {
	_, err := parseGates(criteria, classes)
	return err
}

func parseGates(criteria history.Criteria, classes []string) ([]gate, error) {
	if criteria.StableFor < 0 {
		return nil, errors.New("--stable-for cannot be negative")
	}
	var gates []gate
	for _, expr := range criteria.Asserts {
		g, err := parseGate(expr)
		if err == nil && g.class != "" && len(classes) > 0 && !slices.Contains(classes, g.class) {
			err = fmt.Errorf("there is no class %q; the run has %s", g.class, abridge(classes, 10))
		}
		if err != nil {
			return nil, fmt.Errorf("gate %q: %w", expr, err)
		}
		gates = append(gates, g)
	}
	return gates, nil
}

func parseGate(expr string) (gate, error) {
	parts := gateShape.FindStringSubmatch(expr)
	if parts == nil || parts[1] == "" || parts[3] == "" {
		return gate{}, errors.New("write [CLASS.]METRIC OP VALUE, such as 'slow.p99<3.5s', in quotes so that the shell leaves < and > alone")
	}
	g := gate{expr: strings.TrimSpace(expr), op: parts[2]}
	if g.op == "=" {
		g.op = "=="
	}
	if !slices.Contains([]string{"<", "<=", "==", "!=", ">=", ">"}, g.op) {
		return g, fmt.Errorf("%q is not a comparison: want <, <=, ==, !=, >= or >", g.op)
	}
	if err := g.parseMetric(parts[1]); err != nil {
		return g, err
	}
	if g.metric.isTime() {
		return g, g.parseTime(parts[3])
	}
	return g, g.parseCount(parts[3])
}

func (g *gate) parseMetric(text string) error {
	parts := gateMetric.FindStringSubmatch(text)
	if parts == nil {
		return fmt.Errorf("%q is not a metric: want errors, transport, http, invalid, a percentile such as p99, "+
			"max, outage, retries, suspected_retries or executed_twice", text)
	}
	g.class, g.name = parts[1], strings.ToLower(parts[2])
	g.metric = metric(g.name)
	if digits, ok := strings.CutPrefix(g.name, "p"); ok {
		rank, _ := strconv.ParseFloat(digits, 64)
		if rank <= 0 || rank > 100 {
			return fmt.Errorf("%s is not a percentile: want one above p0 and up to p100, such as p99.9", g.name)
		}
		g.metric, g.quantile = metricPercentile, rank/100
	}
	return nil
}

func (g *gate) parseTime(text string) error {
	limit, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || limit < 0 {
		return fmt.Errorf("%s needs a time with its unit, such as 200ms or 3.5s, not %q", g.name, text)
	}
	g.limit = float64(limit)
	return nil
}

func (g *gate) parseCount(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	limit, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || !(limit >= 0) || math.IsInf(limit, 0):
		return fmt.Errorf("%s needs a count or a percentage, such as 0 or 0.1%%, not %q", g.name, text)
	case percent && limit > 100:
		return fmt.Errorf("%s is more than all requests", text)
	case !percent && limit != math.Trunc(limit):
		return fmt.Errorf("%s is not a whole number of requests; for a share write a percentage, such as %s%%", text, human.Number(100*limit))
	}
	g.limit, g.percent = limit, percent
	return nil
}

func (g *gate) holds(value float64) bool {
	// 7 in 10,000 must equal 0.07%, whatever rounding makes of either.
	equal := value == g.limit || g.percent && math.Abs(value-g.limit) <= g.limit*1e-14
	switch g.op {
	case "<":
		return value < g.limit && !equal
	case "<=":
		return value < g.limit || equal
	case ">":
		return value > g.limit && !equal
	case ">=":
		return value > g.limit || equal
	case "!=":
		return !equal
	default:
		return equal
	}
}

// exceeded reports whether neither value nor any greater one can hold.
func (g *gate) exceeded(value float64) bool {
	return (g.op == "<" || g.op == "<=" || g.op == "==") && value >= g.limit && !g.holds(value)
}

// tolerates reports whether one of gates takes over from the implied gate that
// a class has no failure of a kind.
func tolerates(gates []gate, class string, kind metric) bool {
	return slices.ContainsFunc(gates, func(g gate) bool {
		return (g.class == "" || g.class == class) && (g.metric == kind || g.metric == metricErrors || g.metric == metricOutage)
	})
}

// abridge lists at most limit items, and counts the rest.
func abridge(items []string, limit int) string {
	if len(items) > limit {
		items = append(items[:limit:limit], human.Count(len(items)-limit)+" more")
	}
	return human.List(items)
}
