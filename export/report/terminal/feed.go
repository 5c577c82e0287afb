package terminal

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// A run of failures is over once a request that was due this long after the last is ok.
	recoveryTime = time.Second
	// Of the events that a server causes, so many are shown at once, and after
	// that one every eventEvery.
	eventBurst = 12
	eventEvery = 2 * time.Second
	// An event is shown again only after this long with none on its topic.
	repeatAfter = 5 * time.Second
	// Versions and kinds of failure are remembered up to this many.
	maxRemembered = 32
	maxDetail     = 120
)

type event struct {
	at time.Duration
	report.Cell
}

type failureKind struct {
	outcome history.Outcome
	reason  history.Reason
	status  int
}

// topic is what the events of one series share.
type topic struct {
	kind     history.MarkKind
	severity history.Severity
}

// feed picks from a history what is worth showing while it happens.
type feed struct {
	pending []event
	skipped int
	// allowanceUsed is the run time up to which the allowance of events is used up.
	allowanceUsed time.Duration

	deployBegan time.Duration
	lastSeen    map[topic]time.Duration

	versionsPolled bool // only polls say which version answers
	versions       []string
	lastVersion    string

	// These describe the present run of failures, if failed is not zero.
	kinds       []failureKind
	failed      int64
	lastFailure time.Duration
}

func (f *feed) record(r *history.Record) {
	ended := r.Due + r.Latency
	if !f.versionsPolled {
		f.version(ended, r.Version)
	}
	switch {
	case r.Outcome != history.OK && r.Reason != history.Interrupted:
		f.failure(r)
	case r.Outcome == history.OK && f.failed > 0 && r.Due >= f.lastFailure+recoveryTime:
		if f.failed > 1 && f.allow(ended) { // a lone failure needs no second line
			failed := human.Plural(f.failed, "request")
			f.show(ended, report.Good, "ok again for "+human.Duration(recoveryTime)+", after "+failed+" went wrong")
		}
		f.kinds, f.failed = f.kinds[:0], 0
	}
}

func (f *feed) version(at time.Duration, version string) {
	if version == f.lastVersion || version == "" {
		return
	}
	f.lastVersion = version
	if len(f.versions) == maxRemembered || slices.Contains(f.versions, version) {
		return
	}
	f.versions = append(f.versions, version)
	if len(f.versions) > 1 && f.allow(at) {
		f.show(at, report.Plain, "new version "+version)
	}
}

// failure shows the first of each kind in a run of failures.
func (f *feed) failure(r *history.Record) {
	f.failed++
	f.lastFailure = max(f.lastFailure, r.Due)
	kind := failureKind{outcome: r.Outcome, reason: r.Reason}
	if r.Outcome == history.HTTP {
		kind.status = r.Status
	}
	if len(f.kinds) == maxRemembered || slices.Contains(f.kinds, kind) {
		return
	}
	f.kinds = append(f.kinds, kind)
	if at := r.Due + r.Latency; f.allow(at) {
		f.show(at, report.Bad, withDetail(report.Kind(r.Outcome, r.Reason, r.Status), r.Detail))
	}
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + safetext.Clip(detail, maxDetail)
}

func (f *feed) mark(m history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		f.deployBegan = m.At
		f.show(m.At, strong, "the deploy began")
	case history.DeployEnd:
		tone := strong
		if m.TimedOut || m.ExitCode != 0 {
			tone = report.Bad
		}
		ended := history.DeployEnding(m.At-f.deployBegan, m.ExitCode, m.TimedOut)
		f.show(m.At, tone, ended)
	case history.GaveUp:
		f.show(m.At, report.Bad, "it never settled")
	case history.FailFast:
		f.show(m.At, report.Bad, "a gate was broken, so --fail-fast ended the load")
	case history.Warning:
		f.show(m.At, report.Warn, m.Text)
	case history.Note:
		f.show(m.At, report.Plain, m.Text)
	}
	if poll, ok := m.Event.(*history.VersionPoll); ok {
		f.version(m.At, poll.Version)
	}
	f.describe(m)
}

// describe shows what an event says of itself. Unless it is part of the story, only the first of a series is shown.
func (f *feed) describe(m history.Mark) {
	d := m.Describe()
	if d.Severity < history.Info {
		return
	}
	series := topic{m.Kind, d.Severity}
	last, seen := f.lastSeen[series]
	if (d.InStory || !seen || m.At-last >= repeatAfter) && f.allow(m.At) {
		tone := report.Plain
		if d.Severity == history.Harmful {
			tone = report.Bad
		}
		f.show(m.At, tone, withDetail(d.Text, d.Detail))
	}
	if f.lastSeen == nil {
		f.lastSeen = map[topic]time.Duration{}
	}
	f.lastSeen[series] = m.At
}

// allow reports whether there is room for one more event, and takes that room.
// It also bounds what piles up behind a blocked terminal.
func (f *feed) allow(at time.Duration) bool {
	if f.allowanceUsed >= at+eventBurst*eventEvery || len(f.pending) >= 4*eventBurst {
		f.skipped++
		return false
	}
	f.allowanceUsed = max(f.allowanceUsed, at) + eventEvery
	return true
}

func (f *feed) show(at time.Duration, tone report.Tone, text string) {
	f.pending = append(f.pending, event{at, toned(text, tone)})
}

// take returns the events not yet shown, in order of time.
func (f *feed) take(now time.Duration) []event {
	slices.SortStableFunc(f.pending, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	if f.skipped > 0 && len(f.pending) > 0 {
		f.show(now, report.Quiet, human.Plural(f.skipped, "more event")+" not shown")
		f.skipped = 0
	}
	events := f.pending
	f.pending = nil
	return events
}
