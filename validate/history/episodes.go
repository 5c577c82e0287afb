package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// maxRemembered is how many records and marks Episodes keeps, whatever it is told. They take about 400 bytes each.
const maxRemembered = 100_000

// Episodes is a Sink that remembers the recent past of a long history, so that an episode can begin in that past. An
// episode is an ordinary history, whose times and Seq count from its own start. Request ids stay as they were sent.
// It is not safe for concurrent use.
type Episodes struct {
	start  Start
	opened int
	open   *episode

	past []entry // in the order of arrival
	// standing are the forgotten marks that still hold, such as the opening of a stream that is still open.
	standing []Mark
	kept     Horizon
	limit    time.Duration // what began before it is forgotten, even if it is still listed
	latest   time.Duration
}

// Horizon is where the part of a history begins that can still be judged.
type Horizon struct {
	Seq int64         // of the first request
	At  time.Duration // no request from Seq on is due before it
}

// pass moves the horizon beyond a request.
func (h *Horizon) pass(r *Record) {
	if r.Seq >= h.Seq && r.Step == 0 {
		h.Seq, h.At = r.Seq+1, r.Due
	}
}

// entry is a record, or else a mark.
type entry struct {
	record *Record
	mark   *Mark
}

func (e entry) began() time.Duration {
	if e.record != nil {
		return e.record.Due
	}
	return e.mark.At
}

func (e entry) ended() time.Duration {
	if e.record != nil {
		return e.record.Due + e.record.Latency
	}
	return e.mark.At
}

// Start implements Sink.
func (e *Episodes) Start(start Start) error {
	e.start = start
	return nil
}

// Records implements Sink.
func (e *Episodes) Records(records []Record) error {
	from := len(e.past)
	for _, r := range records {
		e.past = append(e.past, entry{record: &r})
	}
	return e.deliver(e.past[from:])
}

// Mark implements Sink.
func (e *Episodes) Mark(m Mark) error {
	e.past = append(e.past, entry{mark: &m})
	return e.deliver(e.past[len(e.past)-1:])
}

// End implements Sink. It ends the open episode.
func (e *Episodes) End(end End) error {
	p := e.open
	if p == nil {
		return nil
	}
	e.open = nil
	return p.sink.End(End{At: max(0, end.At-p.At), Scheduled: p.records, Interrupted: end.Interrupted})
}

// Abandon ends the open episode at once, as one that cannot pass.
func (e *Episodes) Abandon(why string) error {
	if e.open == nil {
		return nil
	}
	err := e.open.mark(Mark{At: e.latest, Kind: Incomplete, Text: why})
	return cmp.Or(err, e.End(End{At: e.latest + time.Microsecond, Interrupted: true}))
}

func (e *Episodes) deliver(entries []entry) (err error) {
	for _, next := range entries {
		e.latest = max(e.latest, next.began())
	}
	if e.open != nil {
		err = e.open.deliver(entries)
	}
	for len(e.past) > maxRemembered {
		e.forgetOldest()
	}
	return err
}

// Forget gives up what began before a time. It has no effect on the open episode.
func (e *Episodes) Forget(before time.Duration) Horizon {
	e.limit = max(e.limit, before)
	for len(e.past) > 0 && e.past[0].began() < before {
		e.forgetOldest()
	}
	return e.kept
}

func (e *Episodes) forgetOldest() {
	old := e.past[0]
	e.past[0], e.past = entry{}, e.past[1:]
	if old.record != nil {
		e.kept.pass(old.record)
		return
	}
	e.standing = stillStanding(e.standing, *old.mark)
	if len(e.start.Load.Classes) == 0 { // there are only streams
		e.kept.At = max(e.kept.At, old.mark.At)
	}
}

// stillStanding returns the marks that hold after one more.
func stillStanding(standing []Mark, next Mark) []Mark {
	switch event := next.Event.(type) {
	case *StreamOpened, *LoginProbe:
		return append(standing, next)
	case *StreamEnded:
		return slices.DeleteFunc(standing, func(m Mark) bool {
			opened, isOpening := m.Event.(*StreamOpened)
			return isOpening && opened.StreamID == event.StreamID
		})
	}
	if next.Kind == Incomplete {
		return append(standing, next)
	}
	return standing
}

// Open begins an episode with all that is remembered, and returns where it begins. The marks join it at their times,
// which may be past. The episode before it must have ended.
func (e *Episodes) Open(sink Sink, marks ...Mark) (Horizon, error) {
	for _, x := range e.past {
		if x.record != nil && x.record.Due < e.limit { // it was slow, and came after later ones
			e.kept.pass(x.record)
		}
	}
	p := &episode{Horizon: e.kept, sink: sink}
	isFirst := func(x entry) bool { return x.record != nil && x.record.Seq == p.Seq && x.record.Step == 0 }
	if i := slices.IndexFunc(e.past, isFirst); i >= 0 && p.Seq > 0 {
		p.At = e.past[i].record.Due
	}
	e.opened++
	start := e.start
	start.RunID = fmt.Sprint(start.RunID, "-", e.opened)
	start.Time = start.Time.Add(p.At)
	start.Load.Warmup = max(0, start.Load.Warmup-p.At)
	if err := sink.Start(start); err != nil {
		return p.Horizon, err
	}
	e.open = p
	return p.Horizon, p.deliver(e.since(p.At, marks))
}

// since returns the past from a time on, after the marks that stood then, and with some more.
func (e *Episodes) since(origin time.Duration, added []Mark) []entry {
	standing := slices.Clone(e.standing)
	var entries []entry
	for _, x := range e.past {
		if x.mark != nil && x.mark.At < origin {
			standing = stillStanding(standing, *x.mark)
			continue
		}
		for ; len(added) > 0 && added[0].At <= x.ended(); added = added[1:] {
			entries = append(entries, entry{mark: &added[0]})
		}
		entries = append(entries, x)
	}
	return slices.Concat(entriesOf(standing), entries, entriesOf(added))
}

func entriesOf(marks []Mark) (entries []entry) {
	for i := range marks {
		entries = append(entries, entry{mark: &marks[i]})
	}
	return entries
}

// episode is the part of a history from a Horizon on.
type episode struct {
	Horizon
	sink    Sink
	records int64
}

func (p *episode) deliver(entries []entry) error {
	var batch []Record
	for i, next := range entries {
		if r := next.record; r != nil && r.Seq >= p.Seq {
			batch = append(batch, *r)
			batch[len(batch)-1].Seq -= p.Seq
			batch[len(batch)-1].Due -= p.At
		}
		if len(batch) > 0 && (next.mark != nil || i == len(entries)-1) {
			p.records += int64(len(batch))
			if err := p.sink.Records(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
		if next.mark != nil {
			if err := p.mark(*next.mark); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *episode) mark(m Mark) error {
	m.At = max(0, m.At-p.At)
	if event, ok := m.Event.(datedEvent); ok {
		m.Event = event.since(Micros(p.At))
	}
	return p.sink.Mark(m)
}
