package report

import (
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	maxDots = 16_000
	// So many requests that were not OK keep a dot each, however long the run is.
	maxSingleFailures = 4000
	// So many kinds of failure are kept apart. Further ones share their outcome's cells.
	maxPlotKinds = 32

	plotColumns = 512
	// Rows divide each doubling of latency into 2^fineRowBits, until the dots
	// need thinning further, and then into 2^coarseRowBits.
	fineRowBits   = 3
	coarseRowBits = 2
)

// Dot is a request in a Plot.
type Dot struct {
	Due, Latency time.Duration // Latency is zero if it was unsent
	// Count is how many requests the dot stands for: itself, and others that
	// were due at about its time, ended alike and took a little less long.
	Count   int64
	Class   string
	Reason  history.Reason
	Status  int
	Outcome history.Outcome
	Retried bool // the proxy admitted to retrying it
	ID      string
}

// Plot is a history.Sink that thins a run to as many requests as a chart can
// show. A short run is kept whole, and so are the first failures of any run.
// The rest is laid on a grid of time, latency and kind of failure, and each
// cell keeps its slowest request, so no failure or slow request is lost among
// the ordinary ones. The zero value is ready.
type Plot struct {
	history.Discard

	failures []Dot // never thinned
	dots     []Dot
	// cells holds positions in dots. It is nil until thinning begins.
	cells       map[plotCell]int
	kinds       []plotKind
	first, last time.Duration // due times
	columnBits  int           // a column is 2^columnBits ns wide
	rowBits     int
}

type plotCell struct {
	column    int32 // only its low bits, which are enough to tell the columns apart
	row, kind int16
}

// plotKind is what requests must have in common to share a dot.
type plotKind struct {
	outcome history.Outcome
	reason  history.Reason
	status  int
	retried bool
}

// Dots returns the requests that were kept, in no order.
func (p *Plot) Dots() []Dot { return slices.Concat(p.dots, p.failures) }

// Records implements history.Sink.
func (p *Plot) Records(records []history.Record) error {
	for i := range records {
		dot := dotOf(&records[i])
		if len(p.dots)+len(p.failures) == 0 {
			p.first, p.last = dot.Due, dot.Due
		}
		p.first, p.last = min(p.first, dot.Due), max(p.last, dot.Due)
		for len(p.dots)+len(p.failures) == maxDots || p.cells != nil && !p.fits() {
			p.coarsen()
		}
		if dot.Outcome != history.OK && len(p.failures) < maxSingleFailures {
			p.failures = append(p.failures, dot)
		} else {
			p.add(&dot)
		}
	}
	return nil
}

func dotOf(r *history.Record) Dot {
	dot := Dot{
		Due: r.Due, Count: 1, Class: r.Class, ID: r.ID,
		Outcome: r.Outcome, Reason: r.Reason, Status: r.Status, Retried: r.Retries > 0,
	}
	if r.Outcome != history.Unsent {
		dot.Latency = r.Latency
	}
	return dot
}

// fits reports whether the run so far has room in the grid's columns.
func (p *Plot) fits() bool { return uint64(p.last>>p.columnBits-p.first>>p.columnBits) < plotColumns }

// coarsen lays the dots on a grid of larger cells.
func (p *Plot) coarsen() {
	switch {
	case p.cells == nil:
		p.cells, p.rowBits = map[plotCell]int{}, fineRowBits
	case p.fits() && p.rowBits > coarseRowBits:
		p.rowBits--
	default:
		p.columnBits++
	}
	for !p.fits() {
		p.columnBits++
	}
	clear(p.cells)
	old := p.dots
	p.dots = p.dots[:0] // in place: add never writes past the dot it was given
	for i := range old {
		p.add(&old[i])
	}
}

func (p *Plot) add(dot *Dot) {
	if p.cells == nil {
		p.dots = append(p.dots, *dot)
		return
	}
	cell := plotCell{column: int32(dot.Due >> p.columnBits), row: p.row(dot.Latency), kind: p.kind(dot)}
	i, filled := p.cells[cell]
	if !filled {
		p.cells[cell] = len(p.dots)
		p.dots = append(p.dots, *dot)
		return
	}
	kept := &p.dots[i]
	count := kept.Count + dot.Count
	if dot.Latency > kept.Latency {
		*kept = *dot
	}
	kept.Count = count
}

// kind numbers the kinds of request in the order in which they were first seen.
func (p *Plot) kind(dot *Dot) int16 {
	kind := plotKind{outcome: min(dot.Outcome, history.Unsent), retried: dot.Retried}
	if dot.Outcome != history.OK {
		exact := plotKind{outcome: kind.outcome, reason: dot.Reason, status: dot.Status}
		if len(p.kinds) < maxPlotKinds || slices.Contains(p.kinds, exact) {
			kind = exact
		}
	}
	i := slices.Index(p.kinds, kind)
	if i < 0 {
		i = len(p.kinds)
		p.kinds = append(p.kinds, kind)
	}
	return int16(i)
}

// row is a cheap logarithm: a float's exponent and the first bits after it.
func (p *Plot) row(latency time.Duration) int16 {
	const fractionBits = 52
	return int16(math.Float64bits(float64(max(latency, time.Microsecond))) >> (fractionBits - p.rowBits))
}
