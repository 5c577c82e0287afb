package verdict

import "time"

const maxBins = 600

// overview gathers the run into bins, which double in width as it grows.
type overview struct {
	bins  []Bin
	width time.Duration
	end   time.Duration // of the last bin
}

func (o *overview) add(p *point) {
	if p.due >= o.end {
		o.reach(p.due)
	}
	bin := &o.bins[len(o.bins)-1]
	bin.Counts.Add(p.outcome)
	if p.sampled() {
		bin.Max = max(bin.Max, p.latency)
	}
}

// reach makes the last bin the one that holds t.
func (o *overview) reach(t time.Duration) {
	o.width = max(o.width, time.Second)
	for t/o.width >= maxBins {
		o.widen()
	}
	for int64(len(o.bins)) <= int64(t/o.width) {
		o.bins = append(o.bins, Bin{Start: time.Duration(len(o.bins)) * o.width, Width: o.width})
	}
	o.end = time.Duration(len(o.bins)) * o.width
}

func (o *overview) widen() {
	o.width *= 2
	for i, bin := range o.bins {
		into := &o.bins[i/2]
		if i%2 == 0 {
			*into = Bin{Start: bin.Start, Width: o.width}
		}
		into.Counts.merge(bin.Counts)
		into.Max = max(into.Max, bin.Max)
	}
	o.bins = o.bins[:(len(o.bins)+1)/2]
}

// secondRows delivers a row for each class, for each second in which any
// request was due.
type secondRows struct {
	deliver func(Second) error
	err     error
	current int64
	filled  bool
}

func (r *secondRows) add(p *point, classes *classTable) {
	if second := int64(p.due / time.Second); second != r.current {
		r.flush(classes)
		r.current = second
	}
	row := &classes.all[p.class].second
	row.counts.Add(p.outcome)
	if p.sampled() {
		row.latency.Record(p.latency)
	}
	r.filled = true
}

func (r *secondRows) flush(classes *classTable) {
	if !r.filled {
		return
	}
	r.filled = false
	for _, class := range classes.listed() {
		if r.deliver != nil {
			if r.err = r.deliver(Second{r.current, class.name, class.second.counts, &class.second.latency}); r.err != nil {
				r.deliver = nil
			}
		}
		class.second.reset()
	}
}

// takeError returns, once, the error that ended the delivery of rows.
func (r *secondRows) takeError() (err error) {
	err, r.err = r.err, nil
	return err
}
