package commandlog

import (
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Symptoms that are closer than this are one incident.
	incidentGap = 250 * time.Millisecond
	// A request has stalled if it took this much longer than twice what is usual for its class.
	stallMargin = 250 * time.Millisecond
	// What is usual is an exponential moving average, in which the newest latency has a weight of one in so many.
	smoothing = 64
	maxNames  = 10_000 // of versions and instances that are remembered
)

// incidentFinder finds the moments around which a flood's lines are worth keeping. It judges nothing, and errs towards
// finding too many: which lines are shown is decided later, from the verdict's findings.
type incidentFinder struct {
	usual   map[string]time.Duration
	seen    map[string]bool // versions and instances
	latest  map[symptom]time.Duration
	moments []time.Duration
}

// symptom is a kind of evidence of an incident. Only the first of a series of each kind counts.
type symptom int

const (
	failure symptom = iota
	stall
	newReplica
	otherEvent
)

func (t *incidentFinder) note(kind symptom, at time.Duration) {
	if t.latest == nil {
		t.latest = map[symptom]time.Duration{}
	}
	latest, before := t.latest[kind]
	if !before || (at-latest).Abs() > incidentGap {
		t.moments = append(t.moments, at)
	}
	t.latest[kind] = at
}

// take returns the moments that were found since it was last called.
func (t *incidentFinder) take() []time.Duration {
	moments := t.moments
	t.moments = nil
	return moments
}

func (t *incidentFinder) noteRecord(r *history.Record) {
	if r.Outcome == history.Unsent {
		return
	}
	if t.usual == nil {
		t.usual = map[string]time.Duration{}
	}
	usual, known := t.usual[r.Class]
	if known && r.Latency > 2*usual+stallMargin {
		t.note(stall, r.Due)
	}
	if r.Outcome != history.OK {
		t.note(failure, r.Due+r.Latency)
		return
	}
	if !known {
		usual = r.Latency
	}
	t.usual[r.Class] = usual + (r.Latency-usual)/smoothing
	t.noteReplica(r.Version, r.Instance, r.Due+r.Latency)
}

func (t *incidentFinder) noteReplica(version, instance string, at time.Duration) {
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

func (t *incidentFinder) noteMark(m *history.Mark) {
	if poll, ok := m.Event.(*history.VersionPoll); ok {
		t.noteReplica(poll.Version, poll.Instance, m.At)
	}
	if m.Kind == history.DeployEnd || m.Describe().Severity >= history.Minor {
		t.note(otherEvent, m.At)
	}
}

const (
	// Reports show the first requests that failed in each way, so those are the ids worth looking for.
	idsPerKind = 1000
	maxKinds   = 64
	linesPerID = 5

	// An id is a UUID, whose first dash comes after eight digits.
	idLength  = 36
	firstDash = 8
)

// failedIDs recognises the lines that hold the id of a failed request.
type failedIDs struct {
	count  int64
	latest time.Duration // when the last one failed

	perKind   map[failureKind]int
	linesLeft map[string]int // by id
}

type failureKind struct {
	reason history.Reason
	cause  history.Cause
	status int
}

func (f *failedIDs) note(r *history.Record) {
	if r.Outcome == history.OK || r.Outcome == history.Unsent {
		return
	}
	if f.count == 0 {
		f.perKind, f.linesLeft = map[failureKind]int{}, map[string]int{}
	}
	f.count++
	f.latest = max(f.latest, r.Due+r.Latency)
	kind := failureKind{r.Reason, r.Cause, r.Status}
	if seen := f.perKind[kind]; seen < idsPerKind && (seen > 0 || len(f.perKind) < maxKinds) {
		f.perKind[kind]++
		f.linesLeft[strings.Clone(r.ID)] = linesPerID
	}
}

// find returns the first id in text of a failed request that has lines left, or "".
func (f *failedIDs) find(text string) string {
	for from := firstDash; f.count > 0 && from < len(text); {
		dash := strings.IndexByte(text[from:], '-')
		start := from + dash - firstDash
		if dash < 0 || start+idLength > len(text) {
			break
		}
		if id := text[start : start+idLength]; id[13] == '-' && id[23] == '-' && f.linesLeft[id] > 0 {
			return id
		}
		from += dash + 1
	}
	return ""
}

// claim reports whether a line is to be kept for the id that it holds.
func (f *failedIDs) claim(line string) bool {
	id := f.find(line)
	if id != "" {
		f.linesLeft[strings.Clone(id)]-- // a map keeps the key that it is given, and this one is part of a chunk
	}
	return id != ""
}
