package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// impliedReconnect is how long a user may be without a stream, unless a gate says.
const impliedReconnect = 5 * time.Second

// streamChecker judges the connections that the run held open.
type streamChecker struct {
	*run
	log *streamLog
	// These count the streams whose loss is not known. They are set by judge.
	lackNumbers, renumbered int64
	servers                 streamServers
}

// newStreamChecker is for a run that holds streams.
func newStreamChecker(t *run) *streamChecker {
	return &streamChecker{run: t, log: newStreamLog(t.Start), servers: newStreamServers()}
}

func (c *streamChecker) request(r *request) { c.servers.answered(r) }

func (c *streamChecker) mark(m *history.Mark) {
	c.log.add(m)
	if opened, ok := m.Event.(*history.StreamOpened); ok {
		c.servers.follow(opened.Instance)
	}
}

func (c *streamChecker) hasSeq() bool {
	return slices.ContainsFunc(c.log.targets, func(t *streamTarget) bool { return t.Seq != "" })
}

// counts adds up the messages of all URLs.
func (c *streamChecker) counts() (sum history.StreamCounts) {
	for _, t := range c.log.targets {
		sum.Numbered += t.counts.Numbered
		sum.Missed += t.counts.Missed
		sum.Repeated += t.counts.Repeated
		sum.Overdue += t.counts.Overdue
	}
	return sum
}

func (c *streamChecker) implies() []gate.Gate {
	gates := []gate.Gate{gate.Zero(gate.StreamsCut)}
	if c.hasSeq() {
		gates = append(gates, gate.Zero(gate.MessagesMissed))
	}
	return append(gates, gate.Within(gate.Reconnect, impliedReconnect))
}

func (c *streamChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	totals := &c.log.totals
	switch subject.Metric {
	case gate.StreamsCut:
		m = c.measureCuts()
	case gate.StreamsClosed:
		m = measurement{value: totals.Closed, total: totals.Opened}
	case gate.MessagesMissed, gate.MessagesRepeated:
		m = c.measureMessages(subject.Metric)
	case gate.Reconnect:
		m.value = int64(c.log.longestWait)
		if c.log.longestEndedAtOnce {
			m.found = findingf("streams_end_at_once", "for %v, the server ended a stream as soon as it had opened",
				c.log.longestWait).
				WithNext("Check the credentials, and whether the server expects a first message (--stream-send).")
		}
		if c.log.down > 0 {
			m.doubt = stillDown(c.log.down)
		} else if totals.Opened == int64(totals.Wanted) && totals.Failed == 0 {
			m.found = findingf("reconnect", "no stream had to be reopened")
		}
	default:
		return m, false
	}
	if totals.Opened == 0 {
		m.unknown = findingf("no_stream_opened", "no stream was ever open")
	}
	return m, true
}

func (c *streamChecker) measureCuts() measurement {
	totals := &c.log.totals
	m := measurement{value: totals.Cut + totals.Silent, total: totals.Opened}
	if m.value == 0 {
		return m
	}
	for _, problem := range c.log.listProblems() {
		if problem.How != result.StreamFailed {
			m.found = streamsLost(totals, problem)
			break
		}
	}
	return m
}

func (c *streamChecker) measureMessages(metric gate.Metric) measurement {
	if !c.hasSeq() {
		return measurement{unknown: findingf("no_sequence", "messages have no sequence number without --stream-seq")}
	}
	counts := c.counts()
	m := measurement{value: counts.Repeated, total: counts.Numbered}
	if metric == gate.MessagesMissed {
		m = measurement{value: counts.Missed, total: counts.Numbered - counts.Repeated + counts.Missed}
	}
	for _, t := range c.log.targets {
		if t.Seq != "" && t.counts.Numbered == 0 {
			m.doubt = noNumbers(t)
		}
	}
	switch {
	case counts.Numbered == 0:
		m.unknown = m.doubt
	case m.doubt != nil:
	case c.renumbered > 0:
		m.doubt = findingf("streams_renumbered", "the numbers of %v started again, so a loss would not show; "+
			"--stream-seq needs a number that goes on across connections and replicas", human.Plural(c.renumbered, "stream"))
	case c.lackNumbers > 0:
		m.doubt = findingf("streams_unnumbered",
			"%v had no numbered message both before and after a reconnect, so a loss would not show",
			human.Plural(c.lackNumbers, "stream"))
	}
	return m
}

func (c *streamChecker) waitsFor(time.Duration) wait {
	if overdue := c.counts().Overdue; overdue > 0 {
		owed := findingf("streams_overdue", "%v still owed a sign of life", human.Plural(overdue, "stream"))
		return wait{reason: owed, trouble: true}
	}
	if c.log.down > 0 {
		// A stream that only waits for its turn to reconnect is no trouble yet.
		refused := c.log.failing > 0 && c.log.local == 0
		return wait{reason: stillDown(c.log.down), trouble: refused}
	}
	var left int64
	var oldVersion string
	c.log.eachStream(func(_ *streamTarget, stream *heldStream) {
		if stream.state == streamOpen && c.servers.superseded(stream) {
			left++
			oldVersion = max(oldVersion, stream.version)
		}
	})
	if left > 0 {
		return wait{reason: leftBehind(left, int64(c.log.totals.Wanted), oldVersion)}
	}
	return wait{}
}

func (c *streamChecker) judge(s *result.Summary, j *judgement) {
	end := time.Duration(s.Duration)
	unaccounted := c.log.stray
	c.log.eachStream(func(t *streamTarget, stream *heldStream) {
		if stream.isDown() && stream.opened.count > 0 {
			c.log.noteWait(stream, end)
		}
		if t.Seq != "" && stream.lacksNumber {
			c.lackNumbers++
		}
		if stream.renumbered {
			c.renumbered++
		}
		unaccounted = unaccounted || stream.state == streamOpen
	})
	if unaccounted && !c.endedEarly() {
		j.addMissingEvidence(findingf("streams_unreported", "the history does not account for every stream"))
	}
	if c.log.local > 0 {
		j.addMissingEvidence(findingf("streams_local",
			"%v to open a stream failed on this machine, so their gaps say nothing of the server",
			human.Plural(c.log.local, "attempt")).WithNext(problemKind{local: true}.advice()))
	}
	if c.log.pausedStreams > 0 {
		j.addMissingEvidence(findingf("streams_paused", "loadcheck did not run for %v, so what became of %v then says nothing of the server",
			c.log.pausedFor, human.Plural(c.log.pausedStreams, "stream")))
	}

	totals := c.log.totals
	totals.Problems = c.log.listProblems()
	totals.Overview = c.log.bins.overview(end)
	if counts := c.counts(); counts.Numbered > 0 {
		totals.Missed = new(counts.Missed)
		totals.Repeated = new(counts.Repeated)
	}
	s.Streams = &totals

	opening := c.judgeOpening()
	j.addCheck(opening)
	sawDeploy := c.judgeDeploy(s, j)
	lost := totals.Cut + totals.Silent + c.log.down + c.log.pausedStreams
	if opening.result == result.Pass && sawDeploy && lost == 0 && !c.endedEarly() {
		j.addProved(streamsKept(&totals))
	}
	if c.log.unframed {
		j.addUnchecked("streams_unframed", "whether event streams ended in good order: "+
			"their responses are not chunked, so a server that dies looks like one that closes", "")
	}
	c.judgeMessages(j)
	c.tellBursts(j)
}

// judgeOpening asks that every stream was open at some time.
func (c *streamChecker) judgeOpening() check {
	opening := check{name: "streams open", implied: true, result: result.Pass}
	opening.found = findingf("streams_opened", "%v opened", human.Plural(c.log.totals.Wanted, "stream"))
	for _, t := range c.log.targets {
		never := t.wanted
		refused := false
		for _, s := range t.streams {
			if s.opened.count > 0 {
				never--
			}
			refused = refused || s.opened.count == 0 && !s.ourFault
		}
		if never <= 0 {
			continue
		}
		opening.found = neverOpened(t, never)
		opening.result = result.Inconclusive
		if refused {
			opening.result = result.Fail
			opening.headline = opening.found
			break
		}
	}
	return opening
}

// judgeDeploy says which streams did not show what the deploy does to them. It
// reports whether all of them did, or there was no deploy.
func (c *streamChecker) judgeDeploy(s *result.Summary, j *judgement) bool {
	var began, ended time.Duration
	switch {
	case c.deploy != nil && c.deploy.End != nil:
		began, ended = time.Duration(c.deploy.Start), time.Duration(*c.deploy.End)
	case c.Criteria.JudgesDeploy() && s.Change != nil && len(s.Versions) > 1:
		began, ended = time.Duration(s.Change.Start), time.Duration(s.Change.Start)
	default:
		return true
	}
	wanted := int64(c.log.totals.Wanted)
	var late, outlived, left, quiet int64
	var oldVersion string
	c.log.eachStream(func(t *streamTarget, stream *heldStream) {
		if c.deploy != nil && stream.opened.count > 0 && stream.opened.first > began {
			late++
		}
		if stream.state != streamHeld {
			return
		}
		if c.isLeftBehind(s, t, stream, began) {
			left++
			oldVersion = max(oldVersion, stream.version) // the same one every time
		} else if stream.opened.last <= began {
			outlived++
		}
		if stream.lastAlive < ended && stream.opened.last <= began {
			quiet++
		}
	})
	if late > 0 {
		j.addMissingEvidence(findingf("streams_opened_late", "%v first opened after the deploy had begun", streamsOf(late, wanted)))
	}
	if c.endedEarly() {
		return false
	}
	if left > 0 {
		j.addMissingEvidence(leftBehind(left, wanted, oldVersion))
	}
	if outlived > 0 {
		j.addWarning(leftBehind(outlived, wanted, ""))
	}
	if quiet > 0 {
		what := "whether " + human.Plural(quiet, "quiet stream") + " outlived the deploy: " +
			"nothing came after it, and without a regular beat nothing was due"
		j.addUnchecked("streams_quiet", what, "")
	}
	return late+left+outlived == 0
}

// isLeftBehind reports whether a stream's version has given way to one that came with the deploy.
func (c *streamChecker) isLeftBehind(s *result.Summary, t *streamTarget, stream *heldStream, began time.Duration) bool {
	// Where only streams name versions, another URL's may be those of another service.
	if c.onlyStreams() && c.Load.VersionURL == "" && t.latestVersion == stream.version {
		return false
	}
	i := slices.IndexFunc(s.Versions, func(v result.Version) bool { return v.Version == stream.version })
	return i >= 0 && !c.servers.isCurrent(stream) && slices.ContainsFunc(s.Versions, func(v result.Version) bool {
		return v.First > s.Versions[i].First && v.Last > max(s.Versions[i].Last, result.Millis(began))
	})
}

func (c *streamChecker) judgeMessages(j *judgement) {
	totals := &c.log.totals
	if !c.hasSeq() {
		if totals.Messages > 0 && totals.Closed+totals.Cut+totals.Silent > 0 {
			j.addUnchecked("messages_unchecked", "whether messages were lost while streams reconnected", "--stream-seq PATH")
		}
		return
	}
	counts := c.counts()
	missed := c.measureMessages(gate.MessagesMissed)
	known := missed.unknown == nil && missed.doubt == nil
	switch {
	case counts.Repeated > 0 && c.renumbered == 0:
		j.addWarning(findingf("messages_repeated", "%v had a number that had come before; "+
			"if clients do not drop those, add the gate 'messages_repeated==0'", human.Plural(counts.Repeated, "message")))
	case known && missed.value == 0:
		j.addProved(findingf("messages_kept", "none of %v was missed", human.Plural(counts.Numbered, "numbered message")))
	}
}

func (c *streamChecker) tellBursts(j *judgement) {
	harm := func(b *streamBurst) bool { return b.how != history.StreamClosed }
	told, rest := gravest(c.log.bursts, func(b *streamBurst) int64 {
		if harm(b) {
			return b.streams + int64(c.log.totals.Wanted)
		}
		return b.streams
	})
	for _, b := range told {
		if harm(b) {
			j.addHarm(b.start, b.start+b.lasted, result.EventStream, b.String())
		} else {
			j.addEvent(b.start, result.EventStream, "%v", b)
		}
	}
	if len(rest) > 0 {
		j.addEvent(rest[0].start, result.EventStream, "the first of %v more times that streams ended or did not open",
			human.Count(len(rest)+c.log.moreBursts))
	}
}
