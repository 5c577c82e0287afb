package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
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

func streamCheckers(r *run) []checker {
	if len(r.Load.Streams) == 0 {
		return nil
	}
	return []checker{&streamChecker{run: r, log: newStreamLog(r.Start), servers: newStreamServers()}}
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
			m.found = finding.StreamsEndAtOnce{Wait: c.log.longestWait}
		}
		if c.log.down > 0 {
			m.doubt = finding.StreamsStillDown{Streams: c.log.down}
		} else if totals.Opened == int64(totals.Wanted) && totals.Failed == 0 {
			m.found = finding.NoStreamEnded
		}
	default:
		return m, false
	}
	if totals.Opened == 0 {
		m.unknown = finding.NoStreamOpened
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
		if problem.How != finding.StreamFailed {
			m.found = finding.StreamsLost{
				Cut: totals.Cut, Silent: totals.Silent, Detail: problem.Detail, Advice: problem.Advice,
			}
			break
		}
	}
	return m
}

func (c *streamChecker) measureMessages(metric gate.Metric) measurement {
	if !c.hasSeq() {
		return measurement{unknown: finding.NoSequence}
	}
	counts := c.counts()
	m := measurement{value: counts.Repeated, total: counts.Numbered}
	if metric == gate.MessagesMissed {
		m = measurement{value: counts.Missed, total: counts.Numbered - counts.Repeated + counts.Missed}
	}
	for _, t := range c.log.targets {
		if t.Seq != "" && t.counts.Numbered == 0 {
			m.doubt = finding.NoNumbers{URL: t.URL, Seq: t.Seq, Messages: t.counts.Messages}
		}
	}
	switch {
	case counts.Numbered == 0:
		m.unknown = m.doubt
	case m.doubt != nil:
	case c.renumbered > 0:
		m.doubt = finding.StreamsRenumbered{Streams: c.renumbered}
	case c.lackNumbers > 0:
		m.doubt = finding.SomeUnnumbered{Streams: c.lackNumbers}
	}
	return m
}

func (c *streamChecker) waitsFor(time.Duration) wait {
	if overdue := c.counts().Overdue; overdue > 0 {
		return wait{reason: finding.StreamsOverdue{Streams: int64(overdue)}, trouble: true}
	}
	if c.log.down > 0 {
		// A stream that only waits for its turn to reconnect is no trouble yet.
		refused := c.log.failing > 0 && c.log.local == 0
		return wait{reason: finding.StreamsStillDown{Streams: c.log.down}, trouble: refused}
	}
	left := finding.StreamsOutlived{Of: int64(c.log.totals.Wanted)}
	c.log.eachStream(func(_ *streamTarget, stream *heldStream) {
		if stream.state == streamOpen && c.servers.superseded(stream) {
			left.Streams++
			left.OldVersion = max(left.OldVersion, stream.version)
		}
	})
	if left.Streams > 0 {
		return wait{reason: left}
	}
	return wait{}
}

func (c *streamChecker) judge(s *result.Summary) (j judgement) {
	end := time.Duration(s.Duration)
	unaccounted := c.log.stray
	c.log.eachStream(func(t *streamTarget, stream *heldStream) {
		if stream.isDown() && stream.opened.count > 0 {
			c.log.noteWait(stream, end)
		}
		if t.Seq != "" && stream.lacksNumber {
			c.lackNumbers++
		}
		c.renumbered += int64(bit(stream.renumbered))
		unaccounted = unaccounted || stream.state == streamOpen
	})
	if unaccounted && !c.endedEarly() {
		j.lack(finding.StreamsUnaccounted)
	}
	if c.log.local > 0 {
		j.lack(finding.StreamsLocalTrouble{Attempts: c.log.local})
	}
	if c.log.pause.Streams > 0 {
		j.lack(c.log.pause)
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
	j.checks = []check{opening}
	sawDeploy := c.judgeDeploy(s, &j)
	lost := totals.Cut + totals.Silent + c.log.down + c.log.pause.Streams
	if opening.result == result.Pass && sawDeploy && lost == 0 && !c.endedEarly() {
		j.proved = append(j.proved, finding.StreamsKept{
			Streams: int64(totals.Wanted), Closed: totals.Closed, Gap: time.Duration(totals.LongestGap),
		})
	}
	if c.log.unframed {
		j.skip(finding.SkippedUnframed)
	}
	c.judgeMessages(&j)
	c.tellBursts(&j)
	return j
}

// judgeOpening asks that every stream was open at some time.
func (c *streamChecker) judgeOpening() check {
	opening := check{name: "streams open", implied: true, result: result.Pass}
	opening.found = finding.StreamsOpened{Streams: int64(c.log.totals.Wanted)}
	for _, t := range c.log.targets {
		never := finding.StreamsNeverOpened{URL: t.URL, Streams: t.wanted, Of: t.wanted}
		refused := false
		for _, s := range t.streams {
			if s.opened.count > 0 {
				never.Streams--
			}
			refused = refused || s.opened.count == 0 && !s.ourFault
		}
		if never.Streams <= 0 {
			continue
		}
		never.Detail = t.lastFailure.Detail
		never.Local = t.lastFailure.Local
		opening.found = never
		opening.result = result.Inconclusive
		if refused {
			opening.result = result.Fail
			opening.headline = never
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
	late := finding.StreamsOpenedLate{Of: wanted}
	outlived, left := finding.StreamsOutlived{Of: wanted}, finding.StreamsOutlived{Of: wanted}
	var quiet finding.StreamsQuiet
	c.log.eachStream(func(t *streamTarget, stream *heldStream) {
		if c.deploy != nil && stream.opened.count > 0 && stream.opened.first > began {
			late.Streams++
		}
		if stream.state != streamHeld {
			return
		}
		if c.isLeftBehind(s, t, stream, began) {
			left.Streams++
			left.OldVersion = max(left.OldVersion, stream.version) // the same one every time
		} else if stream.opened.last <= began {
			outlived.Streams++
		}
		if stream.lastAlive < ended && stream.opened.last <= began {
			quiet.Streams++
		}
	})
	if late.Streams > 0 {
		j.lack(late)
	}
	if c.endedEarly() {
		return false
	}
	if left.Streams > 0 {
		j.lack(left)
	}
	if outlived.Streams > 0 {
		j.warn(outlived)
	}
	if quiet.Streams > 0 {
		j.skip(quiet)
	}
	return late.Streams+left.Streams+outlived.Streams == 0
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
			j.skip(finding.SkippedSequence)
		}
		return
	}
	counts := c.counts()
	missed := c.measureMessages(gate.MessagesMissed)
	known := missed.unknown == nil && missed.doubt == nil
	switch {
	case counts.Repeated > 0 && c.renumbered == 0:
		j.warn(finding.MessagesRepeated{Messages: counts.Repeated})
	case known && missed.value == 0:
		j.proved = append(j.proved, finding.MessagesKept{Messages: counts.Numbered})
	}
}

func (c *streamChecker) tellBursts(j *judgement) {
	harm := func(b *streamBurst) bool { return b.How != history.StreamClosed }
	told, rest := gravest(c.log.bursts, func(b *streamBurst) int64 {
		if harm(b) {
			return b.Streams + int64(c.log.totals.Wanted)
		}
		return b.Streams
	})
	for _, b := range told {
		if harm(b) {
			j.tellHarm(b.start, b.start+b.Lasted, result.EventStream, b.StreamBurst)
		} else {
			j.tell(b.start, result.EventStream, b.StreamBurst)
		}
	}
	if len(rest) > 0 {
		more := finding.More{Count: len(rest) + c.log.moreBursts, Kind: "times that streams ended or did not open"}
		j.tell(rest[0].start, result.EventStream, more)
	}
}

// maxServerVersions bounds a service that names a new version or instance in every answer.
const maxServerVersions = 1000

// streamServers knows what the requests say of the servers that hold streams.
type streamServers struct {
	seen       map[string]bool   // versions
	byClass    map[*class]string // the latest version
	byInstance map[uint64]string // likewise, for the instances that have held a stream
}

func newStreamServers() streamServers {
	return streamServers{seen: map[string]bool{}, byClass: map[*class]string{}, byInstance: map[uint64]string{}}
}

func (s streamServers) follow(instance string) {
	hash := instanceHash(instance)
	if _, known := s.byInstance[hash]; !known && instance != "" && len(s.byInstance) < maxServerVersions {
		s.byInstance[hash] = ""
	}
}

func (s streamServers) answered(r *request) {
	if r.version == "" {
		return
	}
	if len(s.seen) < maxServerVersions {
		s.seen[r.version] = true
	}
	s.byClass[r.class] = r.version
	if _, followed := s.byInstance[r.instance]; followed {
		s.byInstance[r.instance] = r.version
	}
}

// isCurrent reports whether a stream's server is still in service: some class gets its
// version, or the same process has taken on another.
func (s streamServers) isCurrent(stream *heldStream) bool {
	for _, version := range s.byClass {
		if version == stream.version {
			return true
		}
	}
	latest := s.byInstance[instanceHash(stream.instance)]
	return latest != "" && latest != stream.version
}

// superseded reports whether requests used to get a stream's version, and no longer do.
func (s streamServers) superseded(stream *heldStream) bool {
	return s.seen[stream.version] && !s.isCurrent(stream)
}
