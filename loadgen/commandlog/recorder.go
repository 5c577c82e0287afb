// Package commandlog is the source that runs the followed commands, and dates the lines that they and the deploy
// print. Of a flood it keeps a sample, the lines near incidents, and those that hold a failed request's id.
package commandlog

import (
	"context"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	maxLine   = 1000 // bytes of a line that are kept
	maxQuoted = 200  // bytes of a command or a line in a warning
	// A failure is logged a little after we see it. So if the run ends this soon after one, the followed commands
	// get the rest of this time.
	logDelay = 500 * time.Millisecond
)

// session is what a Recorder needs of a loadgen.Session.
type session interface {
	Now() time.Duration
	Mark(history.Mark)
	Redact(text string) string
}

// A followed command that fails this early in the run never followed anything.
const followStartup = time.Second

// Recorder adds the lines that commands print to a run's history.
type Recorder struct {
	commands []string // to follow
	dir      string

	session       session
	stopFollowing func()
	following     sync.WaitGroup

	mu        sync.Mutex
	holdFor   time.Duration // how long a flood's lines wait to become interesting
	incidents incidentFinder
	failed    failedIDs
	filters   []*filter // one for each command
}

// New returns a Recorder for a run, whose followed commands it runs in dir.
func New(cfg loadgen.Config, dir string) *Recorder {
	// A server may log a request's id when it begins, and we learn that it failed only when it has timed out.
	holdFor := cfg.Timeout + time.Second
	return &Recorder{commands: cfg.Criteria.Follows, dir: dir, holdFor: holdFor, stopFollowing: func() {}}
}

// Source returns the source to add to the run.
func (r *Recorder) Source() loadgen.Source {
	return loadgen.Source{
		Before: func(ctx context.Context, s *loadgen.Session) error {
			r.begin(ctx, s)
			return nil
		},
		Watch: watcher{Recorder: r},
		After: func(ctx context.Context, _ *loadgen.Session) { r.end(ctx) },
		Close: r.stop,
	}
}

// begin starts the followed commands.
func (r *Recorder) begin(ctx context.Context, session session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = session
	ctx, r.stopFollowing = context.WithCancel(ctx)
	for i, command := range r.commands {
		lines := r.newSplitter(i + 1)
		r.following.Go(func() {
			if warning := follow(ctx, command, r.dir, lines, session.Now); warning != nil {
				r.warn(warning)
			}
		})
	}
}

// newSplitter returns what takes one command's output. follow is as in history.OutputLine. Hold r.mu.
func (r *Recorder) newSplitter(follow int) *splitter {
	f := newFilter(&r.failed, func(text string, printed time.Duration, dropped int64) {
		r.session.Mark(history.Mark{
			Text:      safetext.Clip(r.session.Redact(plainText(text)), maxLine),
			Event:     &history.OutputLine{Follow: follow, Printed: history.Micros(printed), Dropped: dropped},
			Ignorable: true,
		})
	})
	r.filters = append(r.filters, f)
	return &splitter{deliver: func(lines string, printed time.Duration) {
		r.mu.Lock()
		defer r.mu.Unlock()
		f.add(lines, printed)
		f.release(printed - r.holdFor)
	}}
}

func (r *Recorder) warn(failure *followFailure) {
	clean := func(text string) string { return safetext.Clip(r.session.Redact(plainText(text)), maxQuoted) }
	text := "--follow " + clean(failure.command) + " failed (" + failure.err.Error() + "), so its lines may be missing"
	if failure.lastLine != "" {
		text += ": " + clean(failure.lastLine)
	}
	// One that ends later may only have lost the process that it followed, as a deploy would have it.
	kind := history.Warning
	if r.session.Now() < followStartup {
		kind = history.Incomplete
	}
	r.session.Mark(history.Mark{Kind: kind, Text: text})
}

// watcher is the history.Sink by which a Recorder learns which lines matter.
type watcher struct {
	history.Discard
	*Recorder
}

func (w watcher) Records(records []history.Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range records {
		w.failed.note(&records[i])
		w.incidents.noteRecord(&records[i])
	}
	w.keepLinesNearIncidents()
	return nil
}

func (w watcher) Mark(mark history.Mark) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.incidents.noteMark(&mark)
	w.keepLinesNearIncidents()
	return nil
}

func (r *Recorder) keepLinesNearIncidents() {
	moments := r.incidents.take()
	for _, f := range r.filters {
		for _, at := range moments {
			f.keepAround(at)
		}
		f.release(r.session.Now() - r.holdFor)
	}
}

// end ends the followed commands, and decides on the lines that are still held.
func (r *Recorder) end(ctx context.Context) {
	r.mu.Lock()
	var wait time.Duration
	if len(r.filters) > 0 && r.failed.count > 0 && ctx.Err() == nil {
		wait = r.failed.latest + logDelay - r.session.Now()
	}
	r.mu.Unlock()
	time.Sleep(wait)
	r.stop()

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.filters {
		f.close()
	}
}

func (r *Recorder) stop() {
	r.stopFollowing()
	r.following.Wait()
}
