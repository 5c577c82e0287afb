package terminal

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/report"
	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// Trouble is over once a request that was due this long after it is ok.
	quietFor = time.Second
	// What a server causes is told in a burst of so many events, and after
	// that in one each eventEvery.
	eventBurst = 12
	eventEvery = 2 * time.Second
	// Versions and kinds of failure are remembered up to this many.
	maxRemembered = 32
	maxDetail     = 120
)

type event struct {
	at time.Duration
	report.Cell
}

type failureKind struct {
	outcome validate.Outcome
	reason  validate.Reason
	status  int
}

// news picks from a history what is worth telling while it happens.
type news struct {
	pending []event
	skipped int
	// spent is the run time up to which the allowance of events is used up.
	spent time.Duration

	deployBegan time.Duration

	versions    []string
	lastVersion string

	// The present spell of trouble, if kinds is not empty.
	kinds       []failureKind
	failed      int64
	lastFailure time.Duration
}

func (n *news) record(r *history.Record) {
	if r.Version != n.lastVersion && r.Version != "" {
		n.version(r)
	}
	switch {
	case r.Outcome != validate.OK && r.Reason != validate.Interrupted:
		n.failure(r)
	case r.Outcome == validate.OK && n.failed > 0 && r.Due >= n.lastFailure+quietFor:
		if n.allow(r.Due) {
			text := "ok again for " + human.Duration(quietFor) + ", after " + human.Plural(n.failed, "request") + " went wrong"
			n.tell(r.Due+r.Latency, report.Good, text)
		}
		n.kinds, n.failed = n.kinds[:0], 0
	}
}

func (n *news) version(r *history.Record) {
	n.lastVersion = r.Version
	if len(n.versions) == maxRemembered || slices.Contains(n.versions, r.Version) {
		return
	}
	n.versions = append(n.versions, r.Version)
	if len(n.versions) > 1 && n.allow(r.Due) {
		n.tell(r.Due+r.Latency, report.Plain, "new version "+r.Version)
	}
}

func (n *news) failure(r *history.Record) {
	n.failed++
	n.lastFailure = max(n.lastFailure, r.Due)
	kind := failureKind{outcome: r.Outcome, reason: r.Reason}
	if r.Outcome == validate.HTTP {
		kind.status = r.Status
	}
	if len(n.kinds) == maxRemembered || slices.Contains(n.kinds, kind) {
		return
	}
	n.kinds = append(n.kinds, kind)
	if !n.allow(r.Due) {
		return
	}
	text := report.Kind(r.Outcome, r.Reason, r.Status)
	if r.Detail != "" {
		text += ": " + safetext.Clip(r.Detail, maxDetail)
	}
	n.tell(r.Due+r.Latency, report.Bad, text)
}

func (n *news) mark(m history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		n.deployBegan = m.At
		n.tell(m.At, strong, finding.DeployBegan.String())
	case history.DeployEnd:
		tone := strong
		if m.TimedOut || m.ExitCode != 0 {
			tone = report.Bad
		}
		ended := finding.DeployEnded{Took: m.At - n.deployBegan, ExitCode: m.ExitCode, TimedOut: m.TimedOut}
		n.tell(m.At, tone, ended.String())
	case history.GaveUp:
		n.tell(m.At, report.Bad, finding.NeverSettled{}.String())
	case history.FailFast:
		n.tell(m.At, report.Bad, finding.FailedFast.String())
	case history.Warning:
		n.tell(m.At, report.Warn, m.Text)
	case history.Note:
		n.tell(m.At, report.Plain, m.Text)
	}
}

// allow spends some of the allowance. It also bounds what piles up behind a
// blocked terminal.
func (n *news) allow(at time.Duration) bool {
	if n.spent >= at+eventBurst*eventEvery || len(n.pending) >= 4*eventBurst {
		n.skipped++
		return false
	}
	n.spent = max(n.spent, at) + eventEvery
	return true
}

func (n *news) tell(at time.Duration, tone report.Tone, text string) {
	n.pending = append(n.pending, event{at, toned(text, tone)})
}

// take returns the events not yet shown, in order of time.
func (n *news) take(now time.Duration) []event {
	slices.SortStableFunc(n.pending, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	if n.skipped > 0 && len(n.pending) > 0 {
		n.tell(now, report.Quiet, human.Plural(n.skipped, "more event")+" not shown")
		n.skipped = 0
	}
	events := n.pending
	n.pending = nil
	return events
}
