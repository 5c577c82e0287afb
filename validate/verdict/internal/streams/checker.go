// Package streams judges WebSockets, event streams and gRPC streams.
package streams

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// impliedReconnect is how long a user may be without a stream, unless a gate says.
const impliedReconnect = 5 * time.Second

type checker struct {
	*timeline.Timeline
	log *eventLog
	// These count the streams whose loss is not known. They are set by Judge.
	unnumbered, renumbered int64
	servers                servers
}

// NewChecker returns a checker that judges the connections that the run held open.
func NewChecker(t *timeline.Timeline) check.Checker {
	return &checker{Timeline: t, log: newEventLog(t.Start), servers: newServers()}
}

func (c *checker) AddRequest(r *timeline.Request) { c.servers.answered(r) }

func (c *checker) AddMark(m *history.Mark) {
	c.log.add(m)
	if opened, ok := m.Event.(*history.StreamOpened); ok {
		c.servers.follow(opened.Instance)
	}
}

func (c *checker) hasSeq() bool {
	return slices.ContainsFunc(c.log.targets, func(t *target) bool { return t.Seq != "" })
}

// counts adds up the messages of all URLs.
func (c *checker) counts() (sum history.StreamCounts) {
	for _, t := range c.log.targets {
		sum.Numbered += t.counts.Numbered
		sum.Missed += t.counts.Missed
		sum.Repeated += t.counts.Repeated
		sum.Overdue += t.counts.Overdue
	}
	return sum
}

func (c *checker) ImpliedGates() []gate.Gate {
	gates := []gate.Gate{gate.Zero(gate.StreamsCut)}
	if c.hasSeq() {
		gates = append(gates, gate.Zero(gate.MessagesMissed))
	}
	return append(gates, gate.Within(gate.Reconnect, impliedReconnect))
}

func (c *checker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	totals := &c.log.totals
	switch subject.Metric {
	case gate.StreamsCut:
		m = c.measureCuts()
	case gate.StreamsClosed:
		m = check.Measurement{Value: totals.Closed, Total: totals.Opened}
	case gate.MessagesMissed, gate.MessagesRepeated:
		m = c.measureMessages(subject.Metric)
	case gate.Reconnect:
		m.Value = int64(c.log.longestWait)
		if c.log.longestEndedAtOnce {
			m.Finding = check.Findingf("streams_end_at_once",
				"for %v, the server ended a stream as soon as it had opened",
				c.log.longestWait).
				WithNext("Check the credentials, and whether the server expects a first message (--stream-send).")
		}
		if c.log.down > 0 {
			m.Doubt = stillDown(c.log.down)
		} else if totals.Opened == int64(totals.Wanted) && totals.Failed == 0 {
			m.Finding = check.Findingf("reconnect", "no stream had to be reopened")
		}
	default:
		return m, false
	}
	if totals.Opened == 0 {
		m.Unknown = check.Findingf("no_stream_opened", "no stream was ever open")
	}
	return m, true
}

func (c *checker) measureCuts() check.Measurement {
	totals := &c.log.totals
	m := check.Measurement{Value: totals.Cut + totals.Silent, Total: totals.Opened}
	if m.Value == 0 {
		return m
	}
	for _, problem := range c.log.listProblems() {
		if problem.How != result.StreamFailed {
			m.Finding = streamsLost(totals, problem)
			break
		}
	}
	return m
}

func (c *checker) measureMessages(metric gate.Metric) check.Measurement {
	if !c.hasSeq() {
		return check.Measurement{
			Unknown: check.Findingf("no_sequence", "messages have no sequence number without --stream-seq"),
		}
	}
	counts := c.counts()
	m := check.Measurement{Value: counts.Repeated, Total: counts.Numbered}
	if metric == gate.MessagesMissed {
		m = check.Measurement{Value: counts.Missed, Total: counts.Numbered - counts.Repeated + counts.Missed}
	}
	for _, t := range c.log.targets {
		if t.Seq != "" && t.counts.Numbered == 0 {
			m.Doubt = noNumbers(t)
		}
	}
	switch {
	case counts.Numbered == 0:
		m.Unknown = m.Doubt
	case m.Doubt != nil:
	case c.renumbered > 0:
		m.Doubt = check.Findingf("streams_renumbered", "the numbers of %v started again, so a loss would not show; "+
			"--stream-seq needs a number that goes on across connections and replicas",
			human.Plural(c.renumbered, "stream"))
	case c.unnumbered > 0:
		m.Doubt = check.Findingf("streams_unnumbered",
			"%v had no numbered message both before and after a reconnect, so a loss would not show",
			human.Plural(c.unnumbered, "stream"))
	}
	return m
}

func (c *checker) WaitsFor(time.Duration) check.Wait {
	if overdue := c.counts().Overdue; overdue > 0 {
		owed := check.Findingf("streams_overdue", "%v still owed a sign of life", human.Plural(overdue, "stream"))
		return check.Wait{Reason: owed, Trouble: true}
	}
	if c.log.down > 0 {
		// A stream that only waits for its turn to reconnect is no trouble yet.
		refused := c.log.failing > 0 && c.log.local == 0
		return check.Wait{Reason: stillDown(c.log.down), Trouble: refused}
	}
	var left int64
	var oldVersion string
	c.log.eachStream(func(_ *target, stream *heldStream) {
		if stream.state == streamOpen && c.servers.superseded(stream) {
			left++
			oldVersion = max(oldVersion, stream.version)
		}
	})
	if left > 0 {
		return check.Wait{Reason: leftBehind(left, int64(c.log.totals.Wanted), oldVersion)}
	}
	return check.Wait{}
}

func (c *checker) Judge(s *result.Summary, j *check.Judgement) {
	end := time.Duration(s.Duration)
	unaccounted := c.log.stray
	c.log.eachStream(func(t *target, stream *heldStream) {
		if stream.isDown() && stream.opened.Count > 0 {
			c.log.noteWait(stream, end)
		}
		if t.Seq != "" && stream.lacksNumber {
			c.unnumbered++
		}
		if stream.renumbered {
			c.renumbered++
		}
		unaccounted = unaccounted || stream.state == streamOpen
	})
	if unaccounted && !c.EndedEarly() {
		j.AddMissingEvidence(check.Findingf("streams_unreported", "the history does not account for every stream"))
	}
	if c.log.local > 0 {
		j.AddMissingEvidence(check.Findingf("streams_local",
			"%v to open a stream failed on this machine, so their gaps say nothing of the server",
			human.Plural(c.log.local, "attempt")).WithNext(problemKind{local: true}.advice()))
	}
	if c.log.pausedStreams > 0 {
		j.AddMissingEvidence(check.Findingf("streams_paused",
			"loadcheck did not run for %v, so what became of %v then says nothing of the server",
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
	j.AddCheck(opening)
	sawDeploy := c.judgeDeploy(s, j)
	lost := totals.Cut + totals.Silent + c.log.down + c.log.pausedStreams + c.judgeAbandoned(j)
	if opening.Verdict == result.Pass && sawDeploy && lost == 0 && !c.EndedEarly() {
		j.AddProved(streamsKept(&totals))
	}
	if c.log.unframed {
		j.AddUnchecked("streams_unframed", "whether event streams ended in good order: "+
			"their responses are not chunked, so a server that dies looks like one that closes", "")
	}
	c.judgeMessages(j)
	c.addEvents(j)
}

// judgeAbandoned fails the run for event streams that came back only because we try harder than
// a browser. A written gate that allows as many cuts says that the real clients do too.
func (c *checker) judgeAbandoned(j *check.Judgement) (streams int64) {
	var answer string
	c.log.eachStream(func(_ *target, stream *heldStream) {
		if stream.abandonedAt != "" {
			streams++
			answer = max(answer, stream.abandonedAt) // the same one every time
		}
	})
	if streams == 0 {
		return 0
	}
	allowsThem := func(g gate.Gate) bool {
		lost := float64(streams)
		if g.Percent {
			lost *= 100 / float64(c.log.totals.Opened)
		}
		return g.Metric == gate.StreamsCut && g.Holds(lost)
	}
	isUsual := c.Failures().Allows(c.log.totals.Failed, c.log.totals.Failed+c.log.totals.Opened)
	if found := abandoned(streams, answer); isUsual || slices.ContainsFunc(c.Gates, allowsThem) {
		j.AddWarning(found)
	} else {
		j.AddCheck(check.Condition{
			Name: "event streams reconnect", Implied: true, Verdict: result.Fail, Finding: found, Headline: found,
		})
	}
	return streams
}

// judgeOpening asks that every stream was open at some time.
func (c *checker) judgeOpening() check.Condition {
	opening := check.Condition{Name: "streams open", Implied: true, Verdict: result.Pass}
	opening.Finding = check.Findingf("streams_opened", "%v opened", human.Plural(c.log.totals.Wanted, "stream"))
	for _, t := range c.log.targets {
		never := t.wanted
		refused := false
		for _, s := range t.streams {
			if s.opened.Count > 0 {
				never--
			}
			refused = refused || s.opened.Count == 0 && !s.ourFault
		}
		if never <= 0 {
			continue
		}
		opening.Finding = neverOpened(t, never)
		opening.Verdict = result.Inconclusive
		if refused {
			opening.Verdict = result.Fail
			opening.Headline = opening.Finding
			break
		}
	}
	return opening
}

// judgeDeploy says which streams did not show what the deploy does to them. It
// reports whether all of them did, or there was no deploy.
func (c *checker) judgeDeploy(s *result.Summary, j *check.Judgement) bool {
	var began, ended time.Duration
	switch {
	case c.Deploy != nil && c.Deploy.End != nil:
		began, ended = time.Duration(c.Deploy.Start), time.Duration(*c.Deploy.End)
	case c.Criteria.JudgesDeploy() && s.Change != nil && len(s.Versions) > 1:
		began, ended = time.Duration(s.Change.Start), time.Duration(s.Change.Start)
	default:
		return true
	}
	wanted := int64(c.log.totals.Wanted)
	var late, outlived, left, quiet int64
	var oldVersion string
	c.log.eachStream(func(t *target, stream *heldStream) {
		if c.Deploy != nil && stream.opened.Count > 0 && stream.opened.First > began {
			late++
		}
		if stream.state != streamHeld {
			return
		}
		if c.isLeftBehind(s, t, stream, began) {
			left++
			oldVersion = max(oldVersion, stream.version) // the same one every time
		} else if stream.opened.Last <= began {
			outlived++
		}
		if stream.lastAlive < ended && stream.opened.Last <= began {
			quiet++
		}
	})
	if late > 0 {
		j.AddMissingEvidence(check.Findingf("streams_opened_late",
			"%v first opened after the deploy had begun", streamsOf(late, wanted)))
	}
	if c.EndedEarly() {
		return false
	}
	if left > 0 {
		j.AddMissingEvidence(leftBehind(left, wanted, oldVersion))
	}
	if outlived > 0 {
		j.AddWarning(leftBehind(outlived, wanted, ""))
	}
	if quiet > 0 {
		what := "whether " + human.Plural(quiet, "quiet stream") + " outlived the deploy: " +
			"nothing came after it, and without a regular beat nothing was due"
		j.AddUnchecked("streams_quiet", what, "")
	}
	return late+left+outlived == 0
}

// isLeftBehind reports whether a stream's version has given way to one that came with the deploy.
func (c *checker) isLeftBehind(s *result.Summary, t *target, stream *heldStream, began time.Duration) bool {
	// Where only streams name versions, another URL's may be those of another service.
	if c.OnlyStreams() && c.Load.VersionURL == "" && t.latestVersion == stream.version {
		return false
	}
	i := slices.IndexFunc(s.Versions, func(v result.Version) bool { return v.Version == stream.version })
	return i >= 0 && !c.servers.isCurrent(stream) && slices.ContainsFunc(s.Versions, func(v result.Version) bool {
		return v.First > s.Versions[i].First && v.Last > max(s.Versions[i].Last, result.Millis(began))
	})
}

func (c *checker) judgeMessages(j *check.Judgement) {
	totals := &c.log.totals
	if !c.hasSeq() {
		if totals.Messages > 0 && totals.Closed+totals.Cut+totals.Silent > 0 {
			j.AddUnchecked("messages_unchecked",
				"whether messages were lost while streams reconnected", "--stream-seq PATH")
		}
		return
	}
	counts := c.counts()
	missed := c.measureMessages(gate.MessagesMissed)
	known := missed.Unknown == nil && missed.Doubt == nil
	switch {
	case counts.Repeated > 0 && c.renumbered == 0:
		j.AddWarning(check.Findingf("messages_repeated", "%v had a number that had come before; "+
			"if clients do not drop those, add the gate 'messages_repeated==0'",
			human.Plural(counts.Repeated, "message")))
	case known && missed.Value == 0:
		j.AddProved(check.Findingf("messages_kept",
			"none of %v was missed", human.Plural(counts.Numbered, "numbered message")))
	}
}

func (c *checker) addEvents(j *check.Judgement) {
	harm := func(b *burst) bool { return b.how != history.StreamClosed }
	top, rest := check.MostSevere(c.log.bursts, func(b *burst) int64 {
		if harm(b) {
			return b.streams + int64(c.log.totals.Wanted)
		}
		return b.streams
	})
	for _, b := range top {
		if harm(b) {
			j.AddHarm(b.start, b.start+b.lasted, result.EventStream, b.String())
		} else {
			j.AddEvent(b.start, result.EventStream, "%v", b)
		}
	}
	if len(rest) > 0 {
		j.AddEvent(rest[0].start, result.EventStream, "the first of %v more times that streams ended or did not open",
			human.Count(len(rest)+c.log.moreBursts))
	}
}
