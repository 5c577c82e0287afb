package terminal

import (
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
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
	session *loadgen.Session
	started int64
	errors  int64
	unsent  int64
	latency histogram.Histogram
	news    news
}

// NewProgress returns a Progress that writes to w from the history's start
// until its end, or until Close.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{w: w, stopped: make(chan struct{})}
	p.stop = sync.OnceFunc(func() { close(p.stopped) })
	return p
}

// Attach lets the status line show the session's requests in flight.
func (p *Progress) Attach(session *loadgen.Session) {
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
	p.drawing.Go(p.draw)
	return nil
}

// Records implements history.Sink.
func (p *Progress) Records(records []history.Record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range records {
		r := &records[i]
		p.news.record(r)
		if r.Outcome == validate.Unsent {
			p.unsent++
			continue
		}
		p.started++
		if r.Outcome.Failed() {
			p.errors++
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
	p.news.mark(mark)
	return nil
}

// End implements history.Sink.
func (p *Progress) End(history.End) error {
	p.stop()
	return nil
}

// status is the run at one instant.
type status struct {
	at                   time.Duration
	sent, errors, unsent int64
	inFlight             int
	p99                  time.Duration
}

func (p *Progress) look() (status, []event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := status{at: time.Since(p.start.Time), errors: p.errors, unsent: p.unsent, p99: p.latency.Quantile(0.99)}
	if p.session != nil {
		now.at, now.inFlight = p.session.Now(), p.session.InFlight()
	}
	now.sent = p.started + int64(now.inFlight)
	return now, p.news.take(now.at)
}

func (p *Progress) draw() {
	opening := newScreen(p.w)
	opening.say(label("Running"), plain(report.Load(p.start.Load)))
	opening.list("Warning", report.Cells(report.Warn, p.start.Warnings...))
	_ = opening.flush(p.w) // the run does not depend on its progress being seen

	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	past, lastLine := []status{{}}, time.Duration(0)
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
			s.out.WriteString(s.paint(p.statusLine(now, past[0], s.width-1)...))
		case now.at-lastLine >= plainLineEvery:
			s.line(p.statusLine(now, past[0], maxWidth)...)
			lastLine = now.at.Truncate(plainLineEvery)
		}
		_ = s.flush(p.w)
		if now.at > 0 {
			past = append(past[max(0, len(past)+1-rateWindow):], now)
		}
	}
}

// statusLine leaves out its last parts rather than wrap, which would defeat
// the next redraw.
func (p *Progress) statusLine(now, before status, width int) []report.Cell {
	if now.at < 0 {
		return []report.Cell{quiet("starting in " + human.Duration(-now.at.Round(time.Second)))}
	}
	clock := fmt.Sprintf("%d s", now.at/time.Second)
	if planned := p.start.Load.Duration; planned > 0 {
		clock = fmt.Sprintf("%d/%s", min(now.at, planned)/time.Second, human.Duration(planned))
	}
	parts := []report.Cell{plain(human.Plural(now.errors, "error"))}
	if now.errors > 0 {
		parts[0].Tone = report.Bad
	}
	if now.unsent > 0 {
		parts = append(parts, toned(human.Count(now.unsent)+" unsent", report.Warn))
	}
	rate := float64(max(now.sent-before.sent, 0)) / max(now.at-before.at, redrawEvery).Seconds()
	if rate >= 10 {
		rate = math.Round(rate)
	}
	parts = append(parts, plain(human.Number(rate)+" rps"), plain(human.Count(now.inFlight)+" in flight"))
	if now.p99 > 0 {
		parts = append(parts, plain("p99 "+human.Duration(now.p99)))
	}
	parts = append(parts, quiet(human.Count(now.sent)+" sent"))

	line := []report.Cell{toned(stamp(clock, gutter), strong)}
	width -= widthOf(line[0].Text)
	for _, part := range parts {
		if width -= widthOf(part.Text); width < 0 {
			break
		}
		line, width = append(line, part, quiet(dot)), width-widthOf(dot)
	}
	return line[:max(len(line)-1, 1)]
}
