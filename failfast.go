package loadcheck

import (
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// failFast is a Sink that stops the load once a gate is broken for good. It must
// come after the analyzer among the sinks.
type failFast struct {
	history.Discard
	analyzer *verdict.Analyzer
	duration time.Duration // of the load; zero if it has none
	onBroken func()

	session chan *loadgen.Session // delivers the session, once
	done    bool
}

func newFailFast(analyzer *verdict.Analyzer, duration time.Duration, onBroken func()) *failFast {
	session := make(chan *loadgen.Session, 1)
	return &failFast{analyzer: analyzer, duration: duration, onBroken: onBroken, session: session}
}

// attach gives it the session to stop.
func (f *failFast) attach(session *loadgen.Session) { f.session <- session }

// Records implements history.Sink.
func (f *failFast) Records([]history.Record) error {
	f.check()
	return nil
}

// Mark implements history.Sink. Events, such as a stream's end, can break a gate too.
func (f *failFast) Mark(mark history.Mark) error {
	if mark.Event != nil {
		f.check()
	}
	return nil
}

func (f *failFast) check() {
	if f.done || !f.analyzer.Broken() {
		return
	}
	f.done = true
	session := <-f.session
	// A load that has run its whole course did not end early.
	if f.duration == 0 || session.Now() < f.duration {
		session.Mark(history.Mark{Kind: history.FailFast})
		session.Stop()
	}
	f.onBroken()
}
