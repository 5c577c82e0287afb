package gate

import (
	"slices"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Zero returns the implied gate that a count is zero.
func Zero(metric Metric) Gate { return implied(metric, "", Equal, 0) }

// Within returns the implied gate that a time is at most limit.
func Within(metric Metric, limit time.Duration) Gate {
	return implied(metric, "", AtMost, float64(limit))
}

// Under returns the implied gate that a factor is below limit.
func Under(metric Metric, limit float64) Gate { return implied(metric, "", Below, limit*RatioUnit) }

func implied(metric Metric, class string, op Op, limit float64) Gate {
	row, _ := Find(metric)
	row.Metric = metric
	value := strconv.FormatFloat(limit, 'f', -1, 64)
	if row.IsTime {
		value = time.Duration(limit).String()
	}
	if row.IsRatio {
		value = human.Number(limit/RatioUnit) + "x"
	}
	expr := string(metric) + string(op) + value
	if class != "" {
		expr = class + "." + expr
	}
	subject := Subject{Row: row, Class: class, Name: string(metric), Implied: true}
	return Gate{Subject: subject, Expr: expr, Op: op, Limit: limit}
}

// Beside returns what remains of an implied gate beside the written ones. That
// is one gate for the whole run where all classes are alike, or else one for
// each class that no written gate covers.
func (g Gate) Beside(written []Gate, classes []string) []Gate {
	whole, remains := g.forClass("", written)
	if !remains {
		return nil
	}
	if g.WholeRun {
		return []Gate{whole}
	}
	var each []Gate
	alike := true
	for _, class := range classes {
		own, remains := g.forClass(class, written)
		if remains {
			each = append(each, own)
		}
		alike = alike && remains && own.Limit == whole.Limit
	}
	if alike {
		return []Gate{whole}
	}
	return each
}

func (g Gate) forClass(class string, written []Gate) (own Gate, remains bool) {
	limit := g.Limit
	for _, other := range written {
		switch {
		case other.Class != "" && other.Class != class:
		case g.WholeRun && other.Metric != g.Metric && other.AllowsNone(): // it only spells out a default
		case other.Metric == g.Metric || slices.Contains(g.CoveredBy, other.Metric):
			return Gate{}, false
		case other.Metric == g.RaisedBy && other.Op.IsUpperBound():
			limit = max(limit, other.Limit)
		}
	}
	return implied(g.Metric, class, g.Op, limit), true
}
