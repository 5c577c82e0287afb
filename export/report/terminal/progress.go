package terminal

import (
	"io"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	redrawEvery    = 500 * time.Millisecond
	plainLineEvery = 5 * time.Second
	// The rate is taken over this many redraws, as records arrive in batches.
	rateWindow = 10
)

// Progress shows a run as it happens: a status line, and events above it. It
// is a history.Sink that only counts; a goroutine of its own does the writing,
// so a terminal that blocks holds up nothing else.
type Progress struct {
	w       io.Writer
	stop    func()
	stopped chan struct{}
	drawing sync.WaitGroup

	mu      sync.Mutex // never held across a write
	start   history.Start
	session Session
	counts  status
	latency histogram.Histogram
	feed    feed
}

// NewProgress returns a Progress that writes to w from the history's start
// until its end, or until Close.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{w: w, stopped: make(chan struct{})}
	p.stop = sync.OnceFunc(func() { close(p.stopped) })
	return p
}

// Session is a run that is under way.
type Session interface {
	Now() time.Duration
	InFlight() int
}

// Watch lets the status line show the session's requests in flight.
func (p *Progress) Watch(session Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.session = session
}

// Close removes the status line, and waits until all is written.
func (p *Progress) Close() {
	p.stop()
	p.drawing.Wait()
}

// Start implements history.Sink.
func (p *Progress) Start(start history.Start) error {
	p.start = start
	p.feed.versionsPolled = start.Load.VersionURL != ""
	p.drawing.Go(p.draw)
	return nil
}

// Records implements history.Sink.
func (p *Progress) Records(records []history.Record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range records {
		r := &records[i]
		p.feed.record(r)
		if r.Outcome == history.Unsent {
			p.counts.unsent++
			continue
		}
		p.counts.sent++
		if r.Outcome.Failed() {
			p.counts.errors++
		}
		if !r.Warmup {
			p.latency.Record(r.Latency)
		}
	}
	return nil
}

// Mark implements history.Sink.
func (p *Progress) Mark(mark history.Mark) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.feed.mark(mark)
	p.counts.count(mark)
	return nil
}

// End implements history.Sink.
func (p *Progress) End(history.End) error {
	p.stop()
	return nil
}

// look returns the run as it is now, and the events since the last look.
func (p *Progress) look() (status, []event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.counts
	now.at = time.Since(p.start.Time)
	now.p99 = p.latency.Quantile(0.99)
	if p.session != nil {
		now.at, now.inFlight = p.session.Now(), p.session.InFlight()
	}
	now.sent += int64(now.inFlight)
	return now, p.feed.take(now.at)
}

func (p *Progress) draw() {
	opening := newScreen(p.w)
	opening.say(label("Running"), plain(report.Load(p.start.Load)))
	opening.list("Warning", report.Cells(report.Warn, p.start.Warnings...))
	_ = opening.flush(p.w) // the run does not depend on its progress being seen

	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	past := []status{{}} // the latest looks, for the rate
	var lastLine time.Duration
	for ended := false; !ended; {
		select {
		case <-ticker.C:
		case <-p.stopped:
			ended = true
		}
		now, events := p.look()
		s := newScreen(p.w) // the window may have been resized
		if s.live {
			s.out.WriteString("\r\x1b[K")
		}
		for _, e := range events {
			s.dated("", p.start.Time.Add(e.at).UTC().Format(report.TimeOfDay), e.Cell)
		}
		switch {
		case ended:
			s.line()
		case s.live:
			s.out.WriteString(s.paint(now.line(p.start.Load, past[0], s.width-1)...))
		case now.at-lastLine >= plainLineEvery:
			s.line(now.line(p.start.Load, past[0], maxWidth)...)
			lastLine = now.at.Truncate(plainLineEvery)
		}
		_ = s.flush(p.w)
		if now.at > 0 {
			past = append(past[max(0, len(past)+1-rateWindow):], now)
		}
	}
}
