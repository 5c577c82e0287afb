package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Trouble is over once a request that was due this long after it is ok.
	quietFor = time.Second
	// Of the events that a server causes, so many are shown at once, and after
	// that one every eventEvery.
	eventBurst = 12
	eventEvery = 2 * time.Second
	// News of streams and users is shown again only after this long without its like.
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

// news picks from a history what is worth showing while it happens.
type news struct {
	pending []event
	skipped int
	// allowanceUsed is the run time up to which the allowance of events is used up.
	allowanceUsed time.Duration

	deployBegan time.Duration
	lastSeen    map[string]time.Duration // by topic

	versionsPolled bool // only polls say which version answers
	versions       []string
	lastVersion    string

	// These describe the present stretch of trouble, if failed is not zero.
	kinds       []failureKind
	failed      int64
	lastFailure time.Duration
}

func (n *news) record(r *history.Record) {
	ended := r.Due + r.Latency
	if !n.versionsPolled {
		n.version(ended, r.Version)
	}
	switch {
	case r.Outcome != history.OK && r.Reason != history.Interrupted:
		n.failure(r)
	case r.Outcome == history.OK && n.failed > 0 && r.Due >= n.lastFailure+quietFor:
		if n.allow(ended) {
			failed := human.Plural(n.failed, "request")
			n.show(ended, report.Good, "ok again for "+human.Duration(quietFor)+", after "+failed+" went wrong")
		}
		n.kinds, n.failed = n.kinds[:0], 0
	}
}

func (n *news) version(at time.Duration, version string) {
	if version == n.lastVersion || version == "" {
		return
	}
	n.lastVersion = version
	if len(n.versions) == maxRemembered || slices.Contains(n.versions, version) {
		return
	}
	n.versions = append(n.versions, version)
	if len(n.versions) > 1 && n.allow(at) {
		n.show(at, report.Plain, "new version "+version)
	}
}

// failure shows the first of each kind in a stretch of trouble.
func (n *news) failure(r *history.Record) {
	n.failed++
	n.lastFailure = max(n.lastFailure, r.Due)
	kind := failureKind{outcome: r.Outcome, reason: r.Reason}
	if r.Outcome == history.HTTP {
		kind.status = r.Status
	}
	if len(n.kinds) == maxRemembered || slices.Contains(n.kinds, kind) {
		return
	}
	n.kinds = append(n.kinds, kind)
	if at := r.Due + r.Latency; n.allow(at) {
		n.show(at, report.Bad, withDetail(report.Kind(r.Outcome, r.Reason, r.Status), r.Detail))
	}
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + safetext.Clip(detail, maxDetail)
}

func (n *news) mark(m history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		n.deployBegan = m.At
		n.show(m.At, strong, "the deploy began")
	case history.DeployEnd:
		tone := strong
		if m.TimedOut || m.ExitCode != 0 {
			tone = report.Bad
		}
		ended := history.DeployEnding(m.At-n.deployBegan, m.ExitCode, m.TimedOut)
		n.show(m.At, tone, ended)
	case history.GaveUp:
		n.show(m.At, report.Bad, "it never settled")
	case history.FailFast:
		n.show(m.At, report.Bad, "a gate was broken, so --fail-fast ended the load")
	case history.Warning:
		n.show(m.At, report.Warn, m.Text)
	case history.Note:
		n.show(m.At, report.Plain, m.Text)
	}
	if poll, ok := m.Event.(*history.VersionPoll); ok {
		n.version(m.At, poll.Version)
	}
	if ended, ok := m.Event.(*history.StreamEnded); ok && ended.How == history.StreamClosed {
		n.showFirst(m.At, "stream closed", report.Plain, "the server closed a stream in good order")
	}
	if text := harmOf(m.Event); text != "" {
		n.showFirst(m.At, string(m.Kind), report.Bad, text)
	}
}

// harmOf says what an event did to a stream or a user, if it did any harm.
func harmOf(event history.Event) string {
	switch e := event.(type) {
	case *history.StreamFailed:
		return withDetail("a stream did not open", e.Detail)
	case *history.StreamEnded:
		if e.How == history.StreamCut || e.How == history.StreamSilent {
			return withDetail("a stream was "+string(e.How), e.Detail)
		}
	case *history.SessionEnd:
		if e.Ending == history.SessionLost {
			return fmt.Sprintf("a user was turned away: %s got %d", e.Class, e.Status)
		}
	case *history.Login:
		if e.Problem != "" {
			return withDetail("a login failed", e.Problem)
		}
	case *history.Asset:
		if !e.Final {
			return withDetail("the asset "+e.URL+" broke", e.Problem)
		}
	}
	return ""
}

// showFirst shows the first of a series of events on one topic.
func (n *news) showFirst(at time.Duration, topic string, tone report.Tone, text string) {
	last, seen := n.lastSeen[topic]
	if (!seen || at-last >= repeatAfter) && n.allow(at) {
		n.show(at, tone, text)
	}
	if n.lastSeen == nil {
		n.lastSeen = map[string]time.Duration{}
	}
	n.lastSeen[topic] = at
}

// allow reports whether there is room for one more event, and takes that room.
// It also bounds what piles up behind a blocked terminal.
func (n *news) allow(at time.Duration) bool {
	if n.allowanceUsed >= at+eventBurst*eventEvery || len(n.pending) >= 4*eventBurst {
		n.skipped++
		return false
	}
	n.allowanceUsed = max(n.allowanceUsed, at) + eventEvery
	return true
}

func (n *news) show(at time.Duration, tone report.Tone, text string) {
	n.pending = append(n.pending, event{at, toned(text, tone)})
}

// take returns the events not yet shown, in order of time.
func (n *news) take(now time.Duration) []event {
	slices.SortStableFunc(n.pending, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	if n.skipped > 0 && len(n.pending) > 0 {
		n.show(now, report.Quiet, human.Plural(n.skipped, "more event")+" not shown")
		n.skipped = 0
	}
	events := n.pending
	n.pending = nil
	return events
}
