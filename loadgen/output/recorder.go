// Package output dates the lines that the deploy command and the followed commands print, and adds them to the
// history. Of a flood it keeps a sample, the lines near trouble, and those that hold a failed request's id.
package output

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	maxLine = 1000 // bytes of a line that are kept
	// A failure is logged a little after we see it. So if the run ends this soon after trouble, the followed commands
	// get the rest of this time.
	lastWords = 500 * time.Millisecond
)

// Session is what a Recorder needs of a loadgen.Session.
type Session interface {
	Now() time.Duration
	Blank(text string) string
}

// A followed command that fails this early in the run never followed anything.
const followStartup = time.Second

// Recorder is a history.Sink that passes a history on, and adds lines of output to it.
type Recorder struct {
	session       Session
	stopFollowing func()
	following     sync.WaitGroup

	mu      sync.Mutex // also keeps calls to next from overlapping
	next    history.Sink
	err     error // of next, for a line
	holdFor time.Duration
	trouble troubleFinder
	failed  failedIDs
	filters []*filter // one for each command
}

// NewRecorder returns a Recorder that writes to next.
func NewRecorder(next history.Sink) *Recorder { return &Recorder{next: next, stopFollowing: func() {}} }

// Begin starts the followed commands in dir. Call it after the history's start, and before OpenSpool. The commands
// are ended when the history ends, or when ctx does.
func (r *Recorder) Begin(ctx context.Context, session Session, commands []string, dir string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = session
	ctx, r.stopFollowing = context.WithCancel(ctx)
	for i, command := range commands {
		lines := r.newSplitter(i + 1)
		r.following.Go(func() {
			if warning := follow(ctx, command, dir, lines, session.Now); warning != nil {
				r.warn(warning)
			}
		})
	}
}

// newSplitter returns what takes one command's output. follow is as in history.OutputLine. Hold r.mu.
func (r *Recorder) newSplitter(follow int) *splitter {
	f := newFilter(&r.failed, func(text string, printed time.Duration, dropped int64) {
		r.add(history.Mark{
			Text:      safetext.Clip(r.session.Blank(plainText(text)), maxLine),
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
	r.mu.Lock()
	defer r.mu.Unlock()
	clean := func(text string) string { return safetext.Clip(r.session.Blank(plainText(text)), 200) }
	text := "--follow " + clean(failure.command) + " failed (" + failure.err.Error() + "), so its lines may be missing"
	if failure.lastLine != "" {
		text += ": " + clean(failure.lastLine)
	}
	// One that ends later may only have lost the process that it followed, as a deploy would have it.
	kind := history.Warning
	if r.session.Now() < followStartup {
		kind = history.Incomplete
	}
	r.add(history.Mark{Kind: kind, Text: text})
}

// add passes on a mark of our own. Hold r.mu.
func (r *Recorder) add(mark history.Mark) {
	mark.At = r.session.Now()
	if mark.Event != nil {
		mark.Kind = mark.Event.Kind()
	}
	if r.err == nil {
		r.err = r.next.Mark(mark)
	}
}

// terminalCodes matches the sequences that set colours, move the cursor or name the window.
var terminalCodes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\))`)

// plainText returns what a terminal would leave of a line. A progress bar redraws itself after a carriage return.
func plainText(line string) string {
	line = strings.TrimRight(terminalCodes.ReplaceAllString(line, ""), " \t\r\n")
	return strings.ToValidUTF8(line[strings.LastIndexByte(line, '\r')+1:], "\uFFFD")
}

// Start implements history.Sink.
func (r *Recorder) Start(start history.Start) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A server may log a request's id when it begins, and we learn that it failed only when it has timed out.
	r.holdFor = start.Load.Timeout + time.Second
	r.trouble.active = start.Criteria.Deploy || len(start.Criteria.Follows) > 0
	return r.next.Start(start)
}

// Records implements history.Sink.
func (r *Recorder) Records(records []history.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trouble.active {
		for i := range records {
			r.failed.note(&records[i])
			r.trouble.noteRecord(&records[i])
		}
		r.keepLinesNearTrouble()
	}
	return cmp.Or(r.next.Records(records), r.err)
}

// Mark implements history.Sink.
func (r *Recorder) Mark(mark history.Mark) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trouble.noteMark(&mark)
	r.keepLinesNearTrouble()
	return cmp.Or(r.next.Mark(mark), r.err)
}

func (r *Recorder) keepLinesNearTrouble() {
	moments := r.trouble.take()
	for _, f := range r.filters {
		for _, at := range moments {
			f.keepAround(at)
		}
		f.release(r.session.Now() - r.holdFor)
	}
}

// End implements history.Sink. It ends the followed commands first.
func (r *Recorder) End(end history.End) error {
	r.mu.Lock()
	var wait time.Duration
	if len(r.filters) > 0 && r.failed.count > 0 && !end.Interrupted {
		wait = r.failed.latest + lastWords - r.session.Now()
	}
	r.mu.Unlock()
	time.Sleep(wait)
	r.stopFollowing()
	r.following.Wait()

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.filters {
		f.close()
	}
	return cmp.Or(r.next.End(end), r.err)
}
