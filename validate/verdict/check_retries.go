package verdict

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/executions"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/suspect"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxListedIDs = 1000

// retryChecker weighs the three grades of evidence that a proxy ran requests
// again: the proxy's own header, their latency, and the backends' logs.
type retryChecker struct {
	noChecks
	*run
	retries      byClass[classRetries]
	confirmedIDs []string
	detector     suspect.Detector
	suspects     func() suspect.Findings // what the detector found; ask only at the end
	executions   executions.Counter
	openLog      func(name string) (io.ReadCloser, error)

	// These say why a grade has no count, and are nil once it has one.
	noSuspected, noExecutions *result.Finding
	logsDoubt                 *result.Finding // why the backend logs may hide an execution, if they may
}

type classRetries struct {
	withHeader, confirmed    int64
	suspected, executedTwice int64
	cannotTell               *result.Finding // why its latency shows no retries, if it does not
	// tooNoisy says that the class is slow enough for a retry to show, and yet
	// its latency cannot tell.
	tooNoisy bool
}

// newRetryChecker returns a checker that reads the backend logs with openLog, which may be nil.
func newRetryChecker(t *run, openLog func(name string) (io.ReadCloser, error)) *retryChecker {
	c := &retryChecker{run: t, openLog: openLog, noSuspected: endedTooEarly, noExecutions: endedTooEarly}
	c.suspects = sync.OnceValue(func() suspect.Findings { return c.detector.Finish(len(t.classes.all)) })
	return c
}

func (c *retryChecker) record(r *history.Record, class *class) error {
	if r.Retries >= 0 {
		own := c.retries.of(class)
		own.withHeader++
		if r.Retries > 0 {
			own.confirmed++
		}
	}
	if len(c.Criteria.BackendLogs) == 0 {
		return nil
	}
	return c.executions.Add(r.ID, int(class.index), r.Outcome == history.OK)
}

func (c *retryChecker) request(r *request) {
	if r.retried && len(c.confirmedIDs) < maxListedIDs {
		c.confirmedIDs = append(c.confirmedIDs, r.id)
	}
	if !r.warmup {
		c.detector.Add(suspect.Request{
			ID: r.id, Class: int(r.class.index), Due: r.due, Lag: r.lag, Latency: r.latency, OK: r.outcome == history.OK,
		})
	}
}

func (c *retryChecker) implies() []gate.Gate {
	if len(c.Criteria.BackendLogs) == 0 {
		return nil
	}
	return []gate.Gate{gate.Zero(gate.ExecutedTwice)}
}

// Close removes the temporary files.
func (c *retryChecker) Close() error { return c.executions.Close() }

func (c *retryChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	switch subject.Metric {
	case gate.Retries:
		m = c.measureConfirmed(subject)
	case gate.Suspected:
		m = c.measureSuspected(subject)
	case gate.ExecutedTwice:
		m.unknown, m.doubt = c.noExecutions, c.logsDoubt
		for _, class := range c.classesOf(subject) {
			m.value += c.retries.of(class).executedTwice
		}
	default:
		return m, false
	}
	m.total = c.countsOf(subject).Started()
	return m, true
}

func (c *retryChecker) withHeader(subject gate.Subject) (responses int64) {
	for _, class := range c.classesOf(subject) {
		responses += c.retries.of(class).withHeader
	}
	return responses
}

func (c *retryChecker) measureConfirmed(subject gate.Subject) (m measurement) {
	for _, class := range c.classesOf(subject) {
		own := c.retries.of(class)
		m.value += own.confirmed
		if own.withHeader < class.Counts.OK {
			m.doubt = findingf("attempts_partial", "some responses lacked the attempts header")
		}
	}
	switch header := c.Load.AttemptsHeader; {
	case c.withHeader(subject) > 0:
	case c.withHeader(gate.Subject{}) > 0:
		m.unknown = findingf("attempts_unseen", "not checked: no response of this class had the attempts header")
	case header == "":
		m.unknown = findingf("attempts_unseen", "not checked: needs --attempts-header")
	default:
		m.unknown = findingf("attempts_unseen", "not checked: no response had a readable %v header", header)
	}
	return m
}

func (c *retryChecker) measureSuspected(subject gate.Subject) (m measurement) {
	m.unknown = c.noSuspected
	for _, class := range c.classesOf(subject) {
		own := c.retries.of(class)
		m.value += own.suspected
		if own.tooNoisy && m.doubt == nil {
			m.doubt = latencyCannotTell("latency cannot tell for " + class.name)
		}
		if subject.Class != "" && own.cannotTell != nil {
			m.unknown = own.cannotTell
		}
	}
	return m
}

func (c *retryChecker) judge(s *result.Summary, j *judgement) {
	s.Retries = result.Retries{
		ConfirmedIDs: append([]string{}, c.confirmedIDs...),
		SuspectedIDs: []string{}, ExecutedTwiceIDs: []string{}, Bursts: []result.RetryBurst{},
	}
	c.judgeExecutions(&s.Retries, j)
	c.judgeConfirmed(s, j)
	c.judgeSuspected(s)
	if n := c.unclearedSuspects(s.Retries.Bursts); n > 0 {
		j.addMissingEvidence(findingf("retries_suspected", "%v may have run twice: their latency fits a hidden retry",
			human.Plural(n, "request")).WithNext(
			"To prove or clear it, give the replicas' logs with --backend-log, or read writes back with verify. " +
				"If running twice is harmless, give --assert 'suspected_retries<=100%'."))
	}

	told, rest := gravest(s.Retries.Bursts, func(b result.RetryBurst) int64 { return b.Count })
	for _, b := range told {
		retries := human.Count(b.Count) + " retries"
		if b.Count == 1 {
			retries = "1 retry"
		}
		j.addEvent(time.Duration(b.At), result.EventRetry, "%v suspected in %v: up to %v, usually %v",
			retries, b.Class, b.Longest, b.Usual)
	}
	if len(rest) > 0 {
		j.addEvent(time.Duration(rest[0].At), result.EventRetry,
			"the first of %v more bursts of suspected retries", human.Count(len(rest)))
	}
}

func (c *retryChecker) judgeConfirmed(s *result.Summary, j *judgement) {
	m := c.measureConfirmed(gate.Subject{})
	note := m.unknown
	if note == nil {
		s.Retries.Confirmed = &m.value
		if responses := c.withHeader(gate.Subject{}); responses < s.Counts.OK {
			note = findingf("attempts_partial", "only %v of %v had the attempts header",
				responses, human.Plural(s.Counts.Started(), "request"))
		}
	}
	if note == nil {
		return
	}
	s.Retries.ConfirmedNote = note.Text
	note = findingf(note.Kind, "confirmed retries: %v", note.Text)
	switch {
	case m.unknown == nil:
		j.addWarning(note)
	case c.Load.AttemptsHeader != "" && s.Counts.OK > 0:
		j.addMissingEvidence(note)
	}
}

// unclearedSuspects counts the requests that a deploy seems to have had run again, if no gate
// speaks of that and nothing shows whether they were executed twice.
func (c *retryChecker) unclearedSuspects(bursts []result.RetryBurst) (requests int64) {
	if !c.Criteria.JudgesDeploy() || c.noExecutions == nil {
		return 0
	}
	for _, b := range bursts {
		isBeforeDeploy := c.hasDeploy() && !c.deployBegun(time.Duration(b.At+b.Usual))
		if !isBeforeDeploy && !c.allowsRetries(b.Class) && !c.countsCopies(b.Class) {
			requests += b.Count
		}
	}
	return requests
}

func (c *retryChecker) allowsRetries(class string) bool {
	return slices.ContainsFunc(c.gates, func(g gate.Gate) bool {
		isOnRetries := g.Metric == gate.Retries || g.Metric == gate.Suspected || g.Metric == gate.ExecutedTwice
		return isOnRetries && (g.Class == "" || g.Class == class) && !g.AllowsNone()
	})
}

// countsCopies reports whether read-backs would find a second execution in a class.
func (c *retryChecker) countsCopies(class string) bool {
	return c.Load.Users != nil && slices.Contains(c.Load.Users.Writes, history.WriteClass{Class: class, Counted: true})
}

func (c *retryChecker) judgeSuspected(s *result.Summary) {
	classes := &c.classes
	found := c.suspects()
	var total int64
	var untold []*class
	for _, class := range classes.listed() {
		own, outcome := c.retries.of(class), found.Classes[class.index]
		if outcome.Note != "" {
			own.cannotTell = latencyCannotTell(outcome.Note)
			own.tooNoisy = !outcome.Fast && class.Counts.OK > 0
			s.Classes[class.name].SuspectedNote = outcome.Note
			untold = append(untold, class)
			continue
		}
		own.suspected = outcome.Count
		total += outcome.Count
		s.Classes[class.name].Suspected = &outcome.Count
		s.Retries.Suspected = &total
	}
	c.noSuspected = c.suspectedNote(untold, len(s.Classes))
	if c.noSuspected != nil {
		s.Retries.SuspectedNote = c.noSuspected.Text
	}
	if s.Retries.Suspected != nil {
		c.noSuspected = nil
	}
	for _, b := range found.Bursts {
		burst := result.RetryBurst{
			Class: classes.all[b.Class].name, At: result.Millis(b.At), Count: b.Count,
			Usual: result.Millis(b.Usual), Longest: result.Millis(b.Longest),
		}
		s.Retries.Bursts = append(s.Retries.Bursts, burst)
	}
	for _, r := range found.Suspects {
		s.Retries.SuspectedIDs = append(s.Retries.SuspectedIDs, r.ID)
		s.Retries.Suspects = append(s.Retries.Suspects, result.Suspect{
			ID: r.ID, Class: classes.all[r.Class].name, Due: result.Millis(r.Due), Latency: result.Millis(r.Latency),
		})
	}
}

// suspectedNote speaks of the classes whose latency cannot tell, if there are any.
func (c *retryChecker) suspectedNote(untold []*class, classes int) *result.Finding {
	switch {
	case classes == 0:
		return latencyCannotTell("no requests")
	case len(untold) == 0:
		return nil
	case classes == 1:
		return c.retries.of(untold[0]).cannotTell
	case len(untold) == 1:
		return latencyCannotTell(untold[0].name + ": " + c.retries.of(untold[0]).cannotTell.Text)
	}
	var names []string
	for _, class := range untold {
		names = append(names, class.name)
	}
	return latencyCannotTell("latency cannot tell for " + human.Abridge(names, 3))
}

func latencyCannotTell(why string) *result.Finding {
	return &result.Finding{Kind: "latency_cannot_tell", Text: why}
}

// judgeExecutions turns a log that cannot be read into a note, because the rest
// of the run is still worth its summary.
func (c *retryChecker) judgeExecutions(r *result.Retries, j *judgement) {
	note := c.countExecutions(r)
	if r.ExecutedTwice == nil {
		c.noExecutions = note
	} else {
		c.noExecutions = nil
	}
	r.ExecutedTwiceNote = note.Text
	if r.ExecutedTwiceNote != "" && c.noExecutions == nil && c.logsDoubt == nil { // otherwise the gate says it
		j.addWarning(findingf("backend_log", "backend log: %v", note.Text))
	}
}

func (c *retryChecker) countExecutions(r *result.Retries) (note *result.Finding) {
	if len(c.Criteria.BackendLogs) == 0 {
		return findingf("backend_log", "not checked: needs --backend-log")
	}
	if c.openLog == nil {
		return findingf("backend_log", "not checked: the backend logs were not read")
	}
	logs := executions.Logs{Names: c.Criteria.BackendLogs, Matches: c.Criteria.BackendLogMatches, Open: c.openLog}
	found, err := c.executions.Count(logs)
	if err != nil {
		return findingf("backend_log", "not checked: %v", err)
	}
	if found.Partial {
		c.logsDoubt = findingf("backend_log", "%v", found.Note)
	}
	if found.Known {
		r.ExecutedTwice = &found.Total
		r.ExecutedTwiceIDs = append(r.ExecutedTwiceIDs, found.IDs...)
		for index, n := range found.ByClass {
			c.retries.of(c.classes.all[index]).executedTwice = n
		}
	}
	return findingf("backend_log", "%v", found.Note)
}
