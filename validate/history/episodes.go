package history

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// Episodes is a Sink that cuts one long history into episodes. Each is an ordinary history, whose times and Seq count
// from its own start. Request ids stay as they were sent. Its methods may be called from any goroutine.
type Episodes struct {
	// Baseline is how much of the past an episode begins with. It has none from before an earlier episode's close.
	Baseline time.Duration

	mu     sync.Mutex
	start  Start
	opened int
	open   []*Episode
	faults []Mark // of kind Incomplete, which hold for every later episode

	past   []entry       // the baseline, in the order of arrival
	latest time.Duration // of all entries
	closed time.Duration // the latest close of an episode
	// Every request from firstSeq on is in past or is still to come, and none of them is due before floor.
	firstSeq int64
	floor    time.Duration
}

// entry is a record, or else a mark.
type entry struct {
	at     time.Duration
	record Record
	mark   *Mark
}

// Start implements Sink.
func (e *Episodes) Start(start Start) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	// The evidence on these spans the whole run, so a part of it would be misjudged.
	users := start.Load.Users
	if len(start.Load.Streams) > 0 || users != nil && (users.Users > 0 || len(users.Writes) > 0 || users.Assets) {
		return errors.New("a run with streams, logins, read-backs or assets cannot be cut into episodes")
	}
	if start.Shard.Count > 1 {
		return errors.New("a shard cannot be cut into episodes")
	}
	e.start = start
	return nil
}

// Records implements Sink.
func (e *Episodes) Records(records []Record) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	from := len(e.past)
	for _, r := range records {
		e.past = append(e.past, entry{at: r.Due, record: r})
	}
	return e.deliver(e.past[from:])
}

// Mark implements Sink.
func (e *Episodes) Mark(m Mark) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.past = append(e.past, entry{at: m.At, mark: &m})
	return e.deliver(e.past[len(e.past)-1:])
}

// End implements Sink. It ends the episodes that have not ended.
func (e *Episodes) End(end End) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, episode := range e.open {
		episode.closeAt = min(episode.closeAt, end.At)
		err = errors.Join(err, episode.end(end.Interrupted))
	}
	e.open = nil
	return err
}

func (e *Episodes) deliver(entries []entry) (err error) {
	for _, episode := range e.open {
		err = errors.Join(err, episode.deliver(entries))
	}
	e.open = slices.DeleteFunc(e.open, func(episode *Episode) bool { return episode.ended })
	for i := range entries {
		e.latest = max(e.latest, entries[i].at)
	}
	e.forgetBefore(max(e.latest-e.Baseline, e.closed))
	return err
}

func (e *Episodes) forgetBefore(limit time.Duration) {
	for ; len(e.past) > 0 && e.past[0].at < limit; e.past = e.past[1:] {
		switch old := &e.past[0]; {
		case old.mark == nil && old.record.Seq >= e.firstSeq:
			e.firstSeq, e.floor = old.record.Seq+1, old.at
		case old.mark != nil && old.mark.Kind == Incomplete:
			e.faults = append(e.faults, *old.mark)
		}
	}
}

// Open begins an episode that is to be judged by criteria, and gives sink its start and its baseline.
// Call it after Start.
func (e *Episodes) Open(sink Sink, criteria Criteria) (*Episode, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	episode := &Episode{
		parent:   e,
		sink:     sink,
		origin:   e.floor,
		closeAt:  math.MaxInt64,
		firstSeq: e.firstSeq,
		endSeq:   math.MaxInt64,
		journeys: map[int64]bool{},
	}
	if i := slices.IndexFunc(e.past, func(x entry) bool { return x.mark == nil && x.record.Seq == e.firstSeq }); i >= 0 {
		episode.origin = e.past[i].at
	}
	e.opened++
	start := e.start
	start.RunID = fmt.Sprint(start.RunID, "-", e.opened)
	start.Time = start.Time.Add(episode.origin)
	start.Load.Duration = 0
	start.Load.Warmup = max(0, start.Load.Warmup-episode.origin)
	start.Criteria = criteria
	if err := sink.Start(start); err != nil {
		return nil, err
	}
	var faults []entry
	for _, fault := range e.faults {
		faults = append(faults, entry{at: fault.At, mark: &fault})
	}
	if err := episode.deliver(slices.Concat(faults, e.past)); err != nil {
		return nil, err
	}
	e.open = append(e.open, episode)
	return episode, nil
}

// Episode is a part of a history. Its fields count from the start of the whole.
type Episode struct {
	parent *Episodes
	sink   Sink

	origin, closeAt time.Duration
	// endSeq is the lowest Seq yet seen to be due after the close.
	firstSeq, endSeq int64
	arrived          int64          // of the requests from firstSeq up to the close; a journey is one
	journeys         map[int64]bool // those that have a step to come
	records          int64
	ended            bool
}

// Close leaves out what is due from at on, which counts from the start of the whole history. It cannot take back what
// the sink has got. The sink gets its End later, once all requests that were due before at have ended.
func (p *Episode) Close(at time.Duration) {
	e := p.parent
	e.mu.Lock()
	defer e.mu.Unlock()
	p.closeAt = min(p.closeAt, max(at, e.latest+time.Microsecond))
	e.closed = max(e.closed, p.closeAt)
	e.forgetBefore(e.closed)
}

func (p *Episode) deliver(entries []entry) error {
	var batch []Record
	for i := range entries {
		r, m := entries[i].record, entries[i].mark
		if m == nil && p.admit(&r) {
			r.Seq -= p.firstSeq
			r.Due -= p.origin
			batch = append(batch, r)
		}
		if len(batch) > 0 && (m != nil || i == len(entries)-1) {
			if err := p.sink.Records(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
		if m != nil {
			if err := p.mark(*m); err != nil {
				return err
			}
		}
	}
	if p.firstSeq+p.arrived == p.endSeq && len(p.journeys) == 0 {
		return p.end(false)
	}
	return nil
}

// admit counts a record, and reports whether it belongs to the episode.
func (p *Episode) admit(r *Record) bool {
	switch {
	case r.Seq < p.firstSeq, r.Step > 0 && !p.journeys[r.Seq]:
		return false
	case r.Step == 0 && r.Due >= p.closeAt:
		p.endSeq = min(p.endSeq, r.Seq)
		return false
	case r.Step == 0:
		p.arrived++
	}
	if r.Continues {
		p.journeys[r.Seq] = true
	} else {
		delete(p.journeys, r.Seq)
	}
	p.records++
	return true
}

func (p *Episode) mark(m Mark) error {
	if m.At > p.closeAt || m.At < p.origin && m.Kind != Incomplete {
		return nil
	}
	m.At = max(0, m.At-p.origin)
	if event, ok := m.Event.(datedEvent); ok {
		m.Event = event.since(Micros(p.origin))
	}
	return p.sink.Mark(m)
}

func (p *Episode) end(interrupted bool) error {
	p.ended = true
	return p.sink.End(End{At: p.closeAt - p.origin, Scheduled: p.records, Interrupted: interrupted})
}
