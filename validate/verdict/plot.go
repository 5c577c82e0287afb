package verdict

import (
	"math"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	maxDots     = 16_000
	plotColumns = 512
	// Rows divide each doubling of latency into 2^fineRowBits, until the dots
	// need thinning further, and then into 2^coarseRowBits.
	fineRowBits   = 3
	coarseRowBits = 2
	plotRows      = 32 << fineRowBits // from 1 µs to over an hour
)

// Dot is a request in a Plot.
type Dot struct {
	Due, Latency time.Duration // Latency is zero if it was unsent
	// Count is how many requests the dot stands for: itself, and others that
	// were due at about its time, had its outcome and took a little less long.
	Count   int64
	Class   string
	Reason  validate.Reason
	Status  int
	Outcome validate.Outcome
	Retried bool // the proxy admitted to retrying it
}

// Plot is a history.Sink that thins a run to as many requests as a chart can
// show. A short run is kept whole. A long one is laid on a grid of time,
// latency and outcome, and each cell keeps its slowest request, so no failure
// or slow request is lost among the ordinary ones. The zero value is ready.
type Plot struct {
	history.Discard

	dots []Dot
	// grid holds an index into dots, plus one. It is nil until thinning begins.
	// Columns wrap around, so the run may begin at any time.
	grid        *[plotColumns][plotLayers][plotRows]uint16
	first, last time.Duration
	columnBits  int // a column is 2^columnBits ns wide
	rowBits     int
}

// There is a layer for each outcome, and layer 0 for OK requests that were retried.
const plotLayers = validate.Unsent + 1

// Dots returns the requests that were kept, in no order.
func (p *Plot) Dots() []Dot { return p.dots }

// Records implements history.Sink.
func (p *Plot) Records(records []history.Record) error {
	for i := range records {
		r := &records[i]
		dot := Dot{Due: r.Due, Count: 1, Class: r.Class, Reason: r.Reason, Status: r.Status, Outcome: r.Outcome, Retried: r.Retries > 0}
		if r.Outcome != validate.Unsent {
			dot.Latency = r.Latency
		}
		if len(p.dots) == 0 {
			p.first, p.last = r.Due, r.Due
		}
		p.first, p.last = min(p.first, r.Due), max(p.last, r.Due)
		for len(p.dots) == maxDots || p.grid != nil && !p.fits() {
			p.coarsen()
		}
		p.add(&dot)
	}
	return nil
}

func (p *Plot) fits() bool { return uint64(p.last>>p.columnBits-p.first>>p.columnBits) < plotColumns }

func (p *Plot) coarsen() {
	switch {
	case p.grid == nil:
		p.grid, p.rowBits = new([plotColumns][plotLayers][plotRows]uint16), fineRowBits
	case p.fits() && p.rowBits > coarseRowBits:
		p.rowBits--
	default:
		p.columnBits++
	}
	for !p.fits() {
		p.columnBits++
	}
	clear(p.grid[:])
	old := p.dots
	p.dots = p.dots[:0] // in place: add never writes past the dot it was given
	for i := range old {
		p.add(&old[i])
	}
}

func (p *Plot) add(dot *Dot) {
	if p.grid == nil {
		p.dots = append(p.dots, *dot)
		return
	}
	layer := min(dot.Outcome, validate.Unsent)
	if dot.Retried && layer == validate.OK {
		layer = 0
	}
	cell := &p.grid[uint64(dot.Due>>p.columnBits)%plotColumns][layer][p.row(dot.Latency)]
	if *cell == 0 {
		p.dots = append(p.dots, *dot)
		*cell = uint16(len(p.dots))
		return
	}
	kept := &p.dots[*cell-1]
	count := kept.Count + dot.Count
	if dot.Latency > kept.Latency {
		*kept = *dot
	}
	kept.Count = count
}

// row is a cheap logarithm: a float's exponent and the first bits after it.
func (p *Plot) row(latency time.Duration) int {
	const fractionBits = 52
	const microsecond = (1023 + 10) << fractionBits // the bits of 1024.0
	bits := math.Float64bits(float64(max(latency, 1024))) - microsecond
	return int(min(bits>>(fractionBits-p.rowBits), plotRows-1))
}
