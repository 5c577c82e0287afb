package timeline

import (
	"math/big"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Limits on versions.
const (
	// MaxVersions is how many versions are listed.
	MaxVersions = 100
	// Only the first versions get figures, since each takes a histogram.
	maxVersionFigures = 20
	maxVersionSpans   = 500
	switchTakes       = 2 * time.Second

	// GoneAtLeast is how long a version must be absent to count as gone. It must also have missed
	// GoneAnswers answers, and GoneFactor times more than ever before: the last replica of a rollout
	// answers seldom, but it thins out by degrees.
	GoneAtLeast = 500 * time.Millisecond
	GoneAnswers = 10
	GoneFactor  = 8
)

// VersionAnswer is one answer that named a version.
type VersionAnswer struct {
	Version         string
	Due, AnsweredAt time.Duration
	Class           *Class
	OnNewConn       bool
	Request         *Request // nil for a poll
}

// Version is all that is known of one version.
type Version struct {
	Name   string
	Rank   int // in order of first appearance
	Seen   Occurrences
	sample *sample.Sample // nil if it has no figures
	// settled leaves out its first seconds, in which the switch to it may do harm of its own.
	settled sample.Sample
	polled  bool

	FirstAnswer time.Duration
	position    int64 // of its latest answer, among all answers
	widestGap   int64 // the most answers between two of its own
	span        *result.VersionSpan
	spanGap     int64 // likewise, within that span

	Replaced *Version      // the version that it first took over from
	TookOver time.Duration // when it did
	CameBack *comeback     // its first, if it had one
}

type comeback struct{ Gone, Back time.Duration }

// ClassVersions is what one class has shown. Classes may reach different
// services, so a class's version is compared only with its own last.
type ClassVersions struct {
	Latest     string
	LastChange Occurrences
	Shown      big.Int // a bit for the rank of each version
}

// versionLog follows which versions answer.
type versionLog struct {
	List     []*Version
	byName   map[string]*Version
	Overflow bool // some versions are not listed
	Seen     Occurrences
	spans    []*result.VersionSpan
	Classes  ByClass[ClassVersions]

	previous  string      // the version of the latest answer
	changedTo string      // the version that the latest change led to
	Changes   Occurrences // of any class

	// polled says that only the polls name the version, and polls stands for their class.
	polled bool
	Polls  Class
	// polledChange is when a poll last saw a change, until the requests pass that time.
	polledChange time.Duration
	// The expected version, as it is cut to a label, and as logs of version 1 cut it.
	expectedLabel, expectedClipped string
}

func newVersionLog(start history.Start) versionLog {
	return versionLog{
		byName:          map[string]*Version{},
		polled:          start.Load.VersionURL != "",
		Polls:           Class{Index: pollClass},
		expectedLabel:   safetext.Label(start.Criteria.ExpectVersion),
		expectedClipped: safetext.Clip(start.Criteria.ExpectVersion, 200),
	}
}

// IsExpected reports whether a name is that of the expected version.
func (l *versionLog) IsExpected(name string) bool {
	return SameVersion(name, l.expectedLabel) || name == l.expectedClipped
}

// VersionAnswer returns a request as an answer, whose version may be empty.
func (r *Request) VersionAnswer() VersionAnswer {
	return VersionAnswer{r.Version, r.Due, r.Ended(), r.Class, r.Conn == history.NewConn, r}
}

// PollAnswer returns a poll as an answer. Polls come in order of their answers, so a slow one may
// have been due before the last.
func (l *versionLog) PollAnswer(poll history.VersionPoll, answered time.Duration) VersionAnswer {
	due := max(time.Duration(poll.Due), l.Seen.Last)
	return VersionAnswer{Version: poll.Version, Due: due, AnsweredAt: answered, Class: &l.Polls, OnNewConn: true}
}

// addRequest reports whether a request shows a change of version.
func (l *versionLog) addRequest(r *Request) (changed bool) {
	if !l.polled {
		return r.Version != "" && l.add(r.VersionAnswer())
	}
	// The requests around a change that a poll saw belong to that change.
	changed = l.polledChange > 0 && r.Ended() >= l.polledChange
	if r.Due >= l.polledChange {
		l.polledChange = 0
	}
	return changed
}

func (l *versionLog) addPoll(poll history.VersionPoll, answered time.Duration) {
	if poll.Version != "" && l.add(l.PollAnswer(poll, answered)) {
		l.polledChange = answered
	}
}

// add takes the next answer, and reports whether it shows a change of version.
func (l *versionLog) add(s VersionAnswer) (changed bool) {
	own := l.Classes.Of(s.Class)
	switched := own.Latest != "" && own.Latest != s.Version
	l.Seen.Add(s.Due)
	if v := l.find(s); v != nil {
		if switched {
			l.noteSwitch(v, l.byName[own.Latest], s.Due)
		}
		if switched || own.Latest == "" {
			own.Shown.SetBit(&own.Shown, v.Rank, 1)
		}
		l.count(v, s)
	}
	if switched {
		own.LastChange.Add(s.Due)
	}
	// A rare class learns late of a change that the others have long shown.
	changed = switched && (s.Version != l.previous || s.Version != l.changedTo)
	if changed {
		l.changedTo = s.Version
		l.Changes.Add(s.Due)
	}
	own.Latest, l.previous = s.Version, s.Version
	return changed
}

// find returns nil if the list is full, but it keeps room for the expected version.
func (l *versionLog) find(s VersionAnswer) *Version {
	if n := len(l.List); n > 0 && l.List[n-1].Name == s.Version {
		return l.List[n-1]
	}
	if v := l.byName[s.Version]; v != nil {
		return v
	}
	if len(l.List) >= MaxVersions && (!l.IsExpected(s.Version) || len(l.List) >= 2*MaxVersions) {
		l.Overflow = true
		return nil
	}
	v := &Version{Name: s.Version, Rank: len(l.List), FirstAnswer: s.AnsweredAt, widestGap: 1, polled: s.Request == nil}
	if s.Request != nil && v.Rank < maxVersionFigures {
		v.sample = &sample.Sample{}
	}
	l.List = append(l.List, v)
	l.byName[v.Name] = v
	return v
}

func (l *versionLog) noteSwitch(to, from *Version, at time.Duration) {
	switch {
	case from == nil:
	case to.Rank > from.Rank:
		if to.Replaced == nil {
			to.Replaced, to.TookOver = from, at
		}
	case to.CameBack == nil && l.wasGone(to, at, to.widestGap):
		to.CameBack = &comeback{Gone: to.Seen.Last, Back: at}
	}
}

func (l *versionLog) wasGone(v *Version, at time.Duration, usualGap int64) bool {
	return at-v.Seen.Last >= GoneAtLeast && l.Seen.Count-v.position > max(GoneAnswers, GoneFactor*usualGap)
}

func (l *versionLog) count(v *Version, s VersionAnswer) {
	l.extendSpan(v, s)
	if v.Seen.Count > 0 {
		v.widestGap = max(v.widestGap, l.Seen.Count-v.position)
	}
	v.position = l.Seen.Count
	v.FirstAnswer = min(v.FirstAnswer, s.AnsweredAt)
	v.Seen.Add(s.Due)
	if v.sample != nil {
		s.Request.AddTo(v.sample)
		if v.Rank == 0 || s.Due >= v.Seen.First+switchTakes {
			s.Request.AddTo(&v.settled)
		}
	}
}

// extendSpan dates spans by answers, since a request that was held may be due
// long before the version that answers it exists.
func (l *versionLog) extendSpan(v *Version, s VersionAnswer) {
	answered := result.Millis(s.AnsweredAt)
	if v.span == nil || len(l.spans) < maxVersionSpans && l.wasGone(v, s.Due, v.spanGap) {
		v.span = &result.VersionSpan{Version: v.Name, Span: result.Span{Start: answered, End: answered}}
		v.spanGap = 1
		l.spans = append(l.spans, v.span)
		return
	}
	v.spanGap = max(v.spanGap, l.Seen.Count-v.position)
	v.span.Start = min(v.span.Start, answered)
	v.span.End = max(v.span.End, answered)
}

// Disjoint reports whether two classes never showed the same version.
func (c *ClassVersions) Disjoint(other *ClassVersions) bool {
	return new(big.Int).And(&c.Shown, &other.Shown).Sign() == 0
}

// SameVersion reports whether two names mean one version. A commit's hash may be
// written at any length from seven digits up.
func SameVersion(a, b string) bool {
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
