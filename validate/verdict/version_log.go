package verdict

import (
	"math/big"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	maxVersions = 100
	// Only the first versions get figures, since each takes a histogram.
	maxVersionFigures = 20
	maxVersionSpans   = 500

	// A version has come back if it was gone for this long and this many
	// sightings, and for goneFactor times more than ever before. The last
	// replica of a rollout answers seldom, but it thins out by degrees.
	goneAtLeast   = 500 * time.Millisecond
	goneSightings = 10
	goneFactor    = 8
)

// sighting is one answer that named a version.
type sighting struct {
	version       string
	due, answered time.Duration
	class         *class
	onNewConn     bool
	request       *request // nil for a poll
}

// version is all that is known of one version.
type version struct {
	name   string
	rank   int // in order of first appearance
	seen   sightings
	group  *group // nil if it has no figures
	polled bool

	firstAnswer time.Duration
	position    int64 // of its latest sighting, among all sightings
	widestGap   int64 // the most sightings between two of its own
	span        *result.VersionSpan
	spanGap     int64 // likewise, within that span

	replaced *version      // the version that it first took over from
	tookOver time.Duration // when it did
	cameBack *comeback     // its first, if it had one
}

type comeback struct{ gone, back time.Duration }

// classVersions is what one class has shown. Classes may reach different
// services, so a class's version is compared only with its own last.
type classVersions struct {
	latest     string
	lastChange sightings
	shown      big.Int // a bit for the rank of each version
}

// versionLog follows which versions answer.
type versionLog struct {
	list     []*version
	byName   map[string]*version
	overflow bool // some versions are not listed
	seen     sightings
	spans    []*result.VersionSpan
	classes  byClass[classVersions]

	previous  string    // the version of the latest sighting
	changedTo string    // the version that the latest change led to
	changes   sightings // of any class
}

// add takes the next sighting, and reports whether it shows a change of version.
// A version that must be listed is, even if the list is full.
func (l *versionLog) add(s sighting, mustList bool) (changed bool) {
	own := l.classes.of(s.class)
	switched := own.latest != "" && own.latest != s.version
	l.seen.add(s.due)
	if v := l.find(s, mustList); v != nil {
		if switched {
			l.noteSwitch(v, l.byName[own.latest], s.due)
		}
		if switched || own.latest == "" {
			own.shown.SetBit(&own.shown, v.rank, 1)
		}
		l.count(v, s)
	}
	if switched {
		own.lastChange.add(s.due)
	}
	// A rare class learns late of a change that the others have long shown.
	changed = switched && (s.version != l.previous || s.version != l.changedTo)
	if changed {
		l.changedTo = s.version
		l.changes.add(s.due)
	}
	own.latest, l.previous = s.version, s.version
	return changed
}

func (l *versionLog) find(s sighting, mustList bool) *version {
	if n := len(l.list); n > 0 && l.list[n-1].name == s.version {
		return l.list[n-1]
	}
	if v := l.byName[s.version]; v != nil {
		return v
	}
	if len(l.list) >= maxVersions && (!mustList || len(l.list) >= 2*maxVersions) {
		l.overflow = true
		return nil
	}
	v := &version{name: s.version, rank: len(l.list), firstAnswer: s.answered, widestGap: 1, polled: s.request == nil}
	if s.request != nil && v.rank < maxVersionFigures {
		v.group = &group{}
	}
	l.list = append(l.list, v)
	l.byName[v.name] = v
	return v
}

func (l *versionLog) noteSwitch(to, from *version, at time.Duration) {
	switch {
	case from == nil:
	case to.rank > from.rank:
		if to.replaced == nil {
			to.replaced, to.tookOver = from, at
		}
	case to.cameBack == nil && l.wasGone(to, at, to.widestGap):
		to.cameBack = &comeback{gone: to.seen.last, back: at}
	}
}

func (l *versionLog) wasGone(v *version, at time.Duration, usualGap int64) bool {
	return at-v.seen.last >= goneAtLeast && l.seen.count-v.position > max(goneSightings, goneFactor*usualGap)
}

func (l *versionLog) count(v *version, s sighting) {
	l.extendSpan(v, s)
	if v.seen.count > 0 {
		v.widestGap = max(v.widestGap, l.seen.count-v.position)
	}
	v.position = l.seen.count
	v.firstAnswer = min(v.firstAnswer, s.answered)
	v.seen.add(s.due)
	if v.group != nil {
		v.group.add(s.request)
	}
}

// extendSpan dates spans by answers, since a request that was held may be due
// long before the version that answers it exists.
func (l *versionLog) extendSpan(v *version, s sighting) {
	answered := result.Millis(s.answered)
	if v.span == nil || len(l.spans) < maxVersionSpans && l.wasGone(v, s.due, v.spanGap) {
		v.span = &result.VersionSpan{Version: v.name, Span: result.Span{Start: answered, End: answered}}
		v.spanGap = 1
		l.spans = append(l.spans, v.span)
		return
	}
	v.spanGap = max(v.spanGap, l.seen.count-v.position)
	v.span.Start = min(v.span.Start, answered)
	v.span.End = max(v.span.End, answered)
}

// disjoint reports whether two classes never showed the same version.
func (c *classVersions) disjoint(other *classVersions) bool {
	return new(big.Int).And(&c.shown, &other.shown).Sign() == 0
}
