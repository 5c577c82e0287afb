package commandlog

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Signs of trouble that are closer than this are one moment.
	troubleGap = 250 * time.Millisecond
	// A request was held up if it took this much longer than twice what is usual for its class.
	heldUpBy = 250 * time.Millisecond
	maxNames = 10_000 // of versions and instances that are remembered
)

// troubleFinder finds the moments around which a flood's lines are worth keeping. It judges nothing, and errs towards
// finding too many: which lines are shown is decided later, from the verdict's findings.
type troubleFinder struct {
	usual   map[string]time.Duration
	seen    map[string]bool // versions and instances
	latest  map[sign]time.Duration
	moments []time.Duration
}

// sign is a kind of trouble. Only the first of a string of each kind makes a moment.
type sign int

const (
	failure sign = iota
	holdUp
	newReplica
	otherEvent
)

func (t *troubleFinder) note(kind sign, at time.Duration) {
	if t.latest == nil {
		t.latest = map[sign]time.Duration{}
	}
	latest, before := t.latest[kind]
	if !before || (at-latest).Abs() > troubleGap {
		t.moments = append(t.moments, at)
	}
	t.latest[kind] = at
}

// take returns the moments that were found since it was last called.
func (t *troubleFinder) take() []time.Duration {
	moments := t.moments
	t.moments = nil
	return moments
}

func (t *troubleFinder) noteRecord(r *history.Record) {
	if r.Outcome == history.Unsent {
		return
	}
	if t.usual == nil {
		t.usual = map[string]time.Duration{}
	}
	usual, known := t.usual[r.Class]
	if known && r.Latency > 2*usual+heldUpBy {
		t.note(holdUp, r.Due)
	}
	if r.Outcome != history.OK {
		t.note(failure, r.Due+r.Latency)
		return
	}
	if !known {
		usual = r.Latency
	}
	t.usual[r.Class] = usual + (r.Latency-usual)/64
	t.noteReplica(r.Version, r.Instance, r.Due+r.Latency)
}

func (t *troubleFinder) noteReplica(version, instance string, at time.Duration) {
	if t.seen == nil {
		t.seen = map[string]bool{}
	}
	for _, name := range [...]string{version, instance} {
		if name != "" && !t.seen[name] && len(t.seen) < maxNames {
			t.seen[name] = true
			t.note(newReplica, at)
		}
	}
}

func (t *troubleFinder) noteMark(m *history.Mark) {
	if poll, ok := m.Event.(*history.VersionPoll); ok {
		t.noteReplica(poll.Version, poll.Instance, m.At)
	}
	if m.Kind == history.DeployEnd || m.Describe().Severity >= history.Minor {
		t.note(otherEvent, m.At)
	}
}
