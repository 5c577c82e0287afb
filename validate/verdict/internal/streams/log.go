package streams

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// burstJoin is how close together ends must be to count as one. It is longer
	// than any wait between two attempts.
	burstJoin = 1500 * time.Millisecond
	maxBursts = 1000
)

// eventLog keeps what the events of a run's streams add up to.
type eventLog struct {
	totals  result.Streams
	targets []*target

	down        int64         // streams that wait for a connection
	failing     int64         // those of them whose latest attempt failed
	longestWait time.Duration // like the longest gap, but without the delays that servers asked for
	local       int64         // attempts that failed on this machine
	unframed    bool          // a stream was closed whose cut would have looked the same
	stray       bool          // an event fitted no stream

	longestEndedAtOnce bool // the longest wait was for streams that opened and ended at once

	pausedFor     time.Duration // the latest time for which this process did not run
	pausedStreams int64         // the streams that any such pause has affected

	bursts     []*burst
	moreBursts int
	problems   []*problem
	bins       bins
}

// target is one URL's part of a eventLog.
type target struct {
	history.StreamTarget
	wanted        int64 // in this history, which may be one shard's
	streams       map[int]*heldStream
	counts        history.StreamCounts // added up, but for Overdue, which is the latest
	latestBurst   map[history.StreamEnd]*burst
	lastFailure   history.StreamFailed
	latestVersion string // of the stream that opened last
}

type streamState int

const (
	streamUntried streamState = iota
	streamOpen
	streamEnded   // and not tried again yet
	streamFailing // the latest attempt failed
	streamHeld    // to the run's end
)

// heldStream is one user's stream, across its connections.
type heldStream struct {
	state             streamState
	opened            timeline.Occurrences
	version, instance string
	renumbered        bool
	abandonedAt       string // the answer to a reconnect after which a browser would have given up
	lastAlive         time.Duration
	hadNumber         bool
	lacksNumber       bool // it has reconnected, and no number has shown what that cost

	// These describe its present or latest wait for a connection.
	waitingSince time.Duration
	askedDelay   time.Duration
	ourFault     bool
	endedAtOnce  bool   // its latest attempt opened, but was of no use
	endedIn      *burst // nil once it is back

	countedIn map[history.StreamEnd]*burst
}

// burst is streams that ended in the same way, or attempts to open one that failed, close
// together in time.
type burst struct {
	url           string // empty if the run has only one
	how           history.StreamEnd
	detail        string // of the first
	start, lasted time.Duration
	streams, of   int64 // how many different ones, of the URL's
	times         int64
	// reopened counts the streams that came back, and gap is the longest that took.
	reopened int64
	gap      time.Duration
}

type problem struct {
	result.StreamProblem
	kind problemKind
}

// problemKind is what the advice about a problem depends on.
type problemKind struct {
	how       history.StreamEnd
	local     bool // the attempt failed on this machine
	reopening bool // it was for a stream that had been open
	erred     bool // as in history.StreamEnded
}

func newEventLog(start history.Start) *eventLog {
	l := &eventLog{bins: bins{width: firstStreamBin}}
	shards := max(start.Shard.Count, 1)
	for _, described := range start.Load.Streams {
		t := &target{
			StreamTarget: described,
			wanted:       int64((described.Count - start.Shard.Index + shards - 1) / shards),
			streams:      map[int]*heldStream{},
			latestBurst:  map[history.StreamEnd]*burst{},
		}
		l.targets = append(l.targets, t)
		l.totals.Wanted += int(t.wanted)
	}
	return l
}

// add takes a mark, if it is about streams.
func (l *eventLog) add(m *history.Mark) {
	switch event := m.Event.(type) {
	case *history.StreamOpened:
		if t, s := l.find(event.StreamID, false); s != nil {
			t.latestVersion = event.Version
			l.opened(s, m.At)
			s.version, s.instance = event.Version, event.Instance
		}
	case *history.StreamFailed:
		if t, s := l.find(event.StreamID, false); s != nil {
			l.failed(t, s, event, m.At)
		}
	case *history.StreamEnded:
		if t, s := l.find(event.StreamID, true); s != nil {
			l.ended(t, s, event, m.At)
		}
	case *history.StreamCounts:
		if t := l.target(event.Target); t != nil {
			l.counted(t, event, m.At)
		}
	case *history.StreamsPaused:
		l.paused(time.Duration(event.For))
	}
}

// eachStream calls visit for every stream that has an event.
func (l *eventLog) eachStream(visit func(*target, *heldStream)) {
	for _, t := range l.targets {
		for _, s := range t.streams {
			visit(t, s)
		}
	}
}

// paused excuses the waits that a pause of our own has lengthened.
func (l *eventLog) paused(length time.Duration) {
	l.pausedFor = length
	l.eachStream(func(_ *target, s *heldStream) {
		if s.isDown() {
			s.ourFault = true
			l.pausedStreams++
		}
	})
}

func (l *eventLog) target(index int) *target {
	if index < 0 || index >= len(l.targets) {
		l.stray = true
		return nil
	}
	return l.targets[index]
}

// find returns nothing if there is no such stream. It notes one that is not open
// or shut as the event implies.
func (l *eventLog) find(id history.StreamID, wantOpen bool) (*target, *heldStream) {
	t := l.target(id.Target)
	if t == nil || id.Stream < 0 || id.Stream >= t.Count {
		l.stray = true
		return nil, nil
	}
	s := t.streams[id.Stream]
	if s == nil {
		s = &heldStream{}
		t.streams[id.Stream] = s
	}
	if (s.state == streamOpen) != wantOpen {
		l.stray = true
	}
	return t, s
}

func (s *heldStream) isDown() bool { return s.state == streamEnded || s.state == streamFailing }

func (l *eventLog) setState(s *heldStream, state streamState) {
	l.count(s, -1)
	s.state = state
	l.count(s, +1)
}

// count adds a stream to the counts of its state, or takes it from them.
func (l *eventLog) count(s *heldStream, n int64) {
	if s.isDown() {
		l.down += n
	}
	if s.state == streamFailing {
		l.failing += n
	}
}

// noteWait takes a stream's wait up to a time.
func (l *eventLog) noteWait(s *heldStream, until time.Duration) {
	if s.ourFault {
		return
	}
	gap := until - s.waitingSince
	l.totals.LongestGap = max(l.totals.LongestGap, result.Millis(gap))
	if wait := gap - s.askedDelay; wait > l.longestWait {
		l.longestWait = wait
		l.longestEndedAtOnce = s.endedAtOnce
	}
}

func (l *eventLog) opened(s *heldStream, at time.Duration) {
	l.totals.Opened++
	l.bins.at(at).Open++
	if s.isDown() {
		l.noteWait(s, at)
	}
	if burst := s.endedIn; burst != nil {
		burst.reopened++
		burst.gap = max(burst.gap, at-s.waitingSince)
		s.endedIn = nil
	}
	s.opened.Add(at)
	l.setState(s, streamOpen)
}

func (l *eventLog) failed(t *target, s *heldStream, event *history.StreamFailed, at time.Duration) {
	l.totals.Failed++
	l.bins.at(at).Failed++
	t.lastFailure = *event
	s.endedAtOnce = false
	if event.Local {
		l.local++
		s.ourFault = true
	}
	if s.opened.Count > 0 {
		l.noteWait(s, at)
	}
	if s.opened.Count > 0 && event.BrowserGivesUp {
		s.abandonedAt = cmp.Or(s.abandonedAt, event.Detail)
	}
	l.setState(s, streamFailing)
	l.addToBurst(t, s, result.StreamFailed, event.Detail, at)
	kind := problemKind{how: result.StreamFailed, local: event.Local, reopening: s.opened.Count > 0}
	l.addProblem(t, kind, event.Detail, at)
}

func (l *eventLog) ended(t *target, s *heldStream, event *history.StreamEnded, at time.Duration) {
	s.version = event.Version
	s.renumbered = s.renumbered || event.Renumbered
	s.lastAlive = at - time.Duration(event.Quiet)
	if event.Numbered > 0 && s.hadNumber {
		s.lacksNumber = false
	}
	s.hadNumber = s.hadNumber || event.Numbered > 0
	if event.How == history.StreamHeld {
		l.setState(s, streamHeld)
		return
	}

	l.setState(s, streamEnded)
	s.lacksNumber = true
	s.endedAtOnce = event.Useless()
	if !s.endedAtOnce {
		s.waitingSince = at
		s.askedDelay = time.Duration(event.Delay)
		s.ourFault = false
	}
	bin := l.bins.at(at)
	bin.Open--
	if event.How == history.StreamPaused {
		l.pausedStreams++
		return
	}
	how := event.How
	switch how {
	case history.StreamClosed:
		l.totals.Closed++
		bin.Closed++
		l.unframed = l.unframed || event.Unframed
	case history.StreamSilent:
		l.totals.Silent++
	default:
		l.totals.Cut++
		how = history.StreamCut
	}
	if how != history.StreamClosed {
		bin.Cut++
		l.addProblem(t, problemKind{how: how, erred: event.Erred}, event.Detail, at)
	}
	s.endedIn = l.addToBurst(t, s, how, event.Detail, at)
}

func (l *eventLog) counted(t *target, event *history.StreamCounts, at time.Duration) {
	l.totals.Messages += event.Messages
	l.bins.at(at).Messages += event.Messages
	t.counts.Messages += event.Messages
	t.counts.Numbered += event.Numbered
	t.counts.Missed += event.Missed
	t.counts.Repeated += event.Repeated
	t.counts.Overdue = event.Overdue
	t.counts.Above = max(t.counts.Above, event.Above)
}

func (l *eventLog) addToBurst(
	t *target, s *heldStream, how history.StreamEnd, detail string, at time.Duration,
) *burst {
	b := t.latestBurst[how]
	if b == nil || at > b.start+b.lasted+burstJoin {
		b = &burst{start: at, how: how, detail: detail, of: t.wanted}
		if len(l.targets) > 1 {
			b.url = t.URL
		}
		t.latestBurst[how] = b
		if len(l.bursts) < maxBursts {
			l.bursts = append(l.bursts, b)
		} else {
			l.moreBursts++
		}
	}
	b.times++
	b.lasted = max(b.lasted, at-b.start)
	if s.countedIn == nil {
		s.countedIn = map[history.StreamEnd]*burst{}
	}
	if s.countedIn[how] != b {
		s.countedIn[how] = b
		b.streams++
	}
	return b
}

// addProblem groups problems by their detail, until a URL has too many kinds.
// Further ones join its first group of the same sort.
func (l *eventLog) addProblem(t *target, kind problemKind, detail string, at time.Duration) {
	const maxKinds = 3
	var alike []*problem
	for _, p := range l.problems {
		if p.URL == t.URL && p.kind == kind {
			alike = append(alike, p)
		}
	}
	i := slices.IndexFunc(alike, func(p *problem) bool { return p.Detail == detail })
	if i >= 0 || len(alike) == maxKinds {
		alike[max(i, 0)].Count++
		return
	}
	listed := result.StreamProblem{
		URL: t.URL, How: kind.how, Count: 1, First: result.Millis(at), Detail: detail, Advice: kind.advice(),
		Erred: kind.erred,
	}
	l.problems = append(l.problems, &problem{StreamProblem: listed, kind: kind})
}

// listProblems returns the most frequent first.
func (l *eventLog) listProblems() []result.StreamProblem {
	list := []result.StreamProblem{}
	for _, p := range l.problems {
		list = append(list, p.StreamProblem)
	}
	slices.SortStableFunc(list, func(a, b result.StreamProblem) int { return cmp.Compare(b.Count, a.Count) })
	return list
}
