package verdict

import (
	"math/big"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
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
	group  *sample.Sample // nil if it has no figures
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

	// polled says that only the polls name the version, and polls stands for their class.
	polled bool
	polls  class
	// polledChange is when a poll last saw a change, until the requests pass that time.
	polledChange time.Duration
	// The expected version, as it is cut to a label, and as logs of version 1 cut it.
	expectedLabel, expectedClipped string
}

func newVersionLog(start history.Start) versionLog {
	return versionLog{
		byName:          map[string]*version{},
		polled:          start.Load.VersionURL != "",
		polls:           class{index: pollClass},
		expectedLabel:   safetext.Label(start.Criteria.ExpectVersion),
		expectedClipped: safetext.Clip(start.Criteria.ExpectVersion, 200),
	}
}

// isExpected reports whether a name is that of the expected version.
func (l *versionLog) isExpected(name string) bool {
	return sameVersion(name, l.expectedLabel) || name == l.expectedClipped
}

// versionAnswer returns a request as an answer, whose version may be empty.
func (r *request) versionAnswer() sighting {
	return sighting{r.version, r.due, r.ended(), r.class, r.conn == history.NewConn, r}
}

// pollAnswer returns a poll as an answer. Polls come in order of their answers, so a slow one may
// have been due before the last.
func (l *versionLog) pollAnswer(poll history.VersionPoll, answered time.Duration) sighting {
	due := max(time.Duration(poll.Due), l.seen.last)
	return sighting{version: poll.Version, due: due, answered: answered, class: &l.polls, onNewConn: true}
}

// addRequest reports whether a request shows a change of version.
func (l *versionLog) addRequest(r *request) (changed bool) {
	if !l.polled {
		return r.version != "" && l.add(r.versionAnswer())
	}
	// The requests around a change that a poll saw belong to that change.
	changed = l.polledChange > 0 && r.ended() >= l.polledChange
	if r.due >= l.polledChange {
		l.polledChange = 0
	}
	return changed
}

func (l *versionLog) addPoll(poll history.VersionPoll, answered time.Duration) {
	if poll.Version != "" && l.add(l.pollAnswer(poll, answered)) {
		l.polledChange = answered
	}
}

// add takes the next sighting, and reports whether it shows a change of version.
func (l *versionLog) add(s sighting) (changed bool) {
	own := l.classes.of(s.class)
	switched := own.latest != "" && own.latest != s.version
	l.seen.add(s.due)
	if v := l.find(s); v != nil {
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

// find returns nil if the list is full, but it keeps room for the expected version.
func (l *versionLog) find(s sighting) *version {
	if n := len(l.list); n > 0 && l.list[n-1].name == s.version {
		return l.list[n-1]
	}
	if v := l.byName[s.version]; v != nil {
		return v
	}
	if len(l.list) >= maxVersions && (!l.isExpected(s.version) || len(l.list) >= 2*maxVersions) {
		l.overflow = true
		return nil
	}
	v := &version{name: s.version, rank: len(l.list), firstAnswer: s.answered, widestGap: 1, polled: s.request == nil}
	if s.request != nil && v.rank < maxVersionFigures {
		v.group = &sample.Sample{}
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
		s.request.addTo(v.group)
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

// sameVersion reports whether two names mean one version. A commit's hash may be
// written at any length from seven digits up.
func sameVersion(a, b string) bool {
	const shortestHash = 7
	if a == b {
		return true
	}
	if len(a) > len(b) {
		a, b = b, a
	}
	if len(a) < shortestHash || !strings.EqualFold(a, b[:len(a)]) {
		return false
	}
	// Digits alone are a build number or a date, of which a prefix is another one.
	isHex := strings.Trim(b, "0123456789abcdefABCDEF") == ""
	return isHex && strings.ContainsAny(b, "abcdefABCDEF")
}
