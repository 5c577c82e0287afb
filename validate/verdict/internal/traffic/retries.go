package traffic

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic/executions"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic/suspect"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxListedIDs = 1000

// LogOpener opens one of the backend logs.
type LogOpener func(name string) (io.ReadCloser, error)

// retryChecker weighs the three grades of evidence that a proxy ran requests
// again: the proxy's own header, their latency, and the backends' logs.
type retryChecker struct {
	check.Base
	*timeline.Timeline
	retries      timeline.ByClass[classRetries]
	confirmedIDs []string
	detector     suspect.Detector
	suspects     func() suspect.Findings // what the detector found; ask only at the end
	executions   executions.Counter
	openLog      LogOpener

	// These say why a grade has no count, and are nil once it has one.
	noSuspected, noExecutions *result.Finding
	logsDoubt                 *result.Finding // why the backend logs may hide an execution, if they may
}

type classRetries struct {
	withHeader, confirmed    int64
	suspected, executedTwice int64
	undetectable             *result.Finding // why its latency shows no retries, if it does not
	// tooNoisy says that the class is slow enough for a retry to show, and yet
	// its latency cannot tell.
	tooNoisy bool
}

// NewDelayCheckers returns the checkers of requests that succeeded late: one for hidden retries, and
// one for stalls. The backend logs are read with openLog, which may be nil.
func NewDelayCheckers(t *timeline.Timeline, openLog LogOpener) (retries, stalls check.Checker) {
	c := &retryChecker{
		Timeline: t, openLog: openLog, noSuspected: check.EndedTooEarly, noExecutions: check.EndedTooEarly,
	}
	c.suspects = sync.OnceValue(func() suspect.Findings { return c.detector.Finish(len(t.Classes.All)) })
	return c, &stallChecker{Timeline: t, retries: c}
}

func (c *retryChecker) AddRecord(r *history.Record, class *timeline.Class) error {
	if r.Retries >= 0 {
		own := c.retries.Of(class)
		own.withHeader++
		if r.Retries > 0 {
			own.confirmed++
		}
	}
	if len(c.Criteria.BackendLogs) == 0 {
		return nil
	}
	return c.executions.Add(r.ID, int(class.Index), r.Outcome == history.OK)
}

func (c *retryChecker) AddRequest(r *timeline.Request) {
	if r.Retried && len(c.confirmedIDs) < maxListedIDs {
		c.confirmedIDs = append(c.confirmedIDs, r.ID)
	}
	if !r.Warmup {
		c.detector.Add(suspect.Request{
			ID: r.ID, Class: int(r.Class.Index), Due: r.Due, Lag: r.Lag, Latency: r.Latency,
			OK: r.Outcome == history.OK,
		})
	}
}

func (c *retryChecker) ImpliedGates() []gate.Gate {
	if len(c.Criteria.BackendLogs) == 0 {
		return nil
	}
	return []gate.Gate{gate.Zero(gate.ExecutedTwice)}
}

// Close removes the temporary files.
func (c *retryChecker) Close() error { return c.executions.Close() }

func (c *retryChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	switch subject.Metric {
	case gate.Retries:
		m = c.measureConfirmed(subject)
	case gate.Suspected:
		m = c.measureSuspected(subject)
	case gate.ExecutedTwice:
		m.Unknown, m.Doubt = c.noExecutions, c.logsDoubt
		for _, class := range c.ClassesOf(subject) {
			m.Value += c.retries.Of(class).executedTwice
		}
	default:
		return m, false
	}
	m.Total = c.CountsOf(subject).Started()
	return m, true
}

func (c *retryChecker) withHeader(subject gate.Subject) (responses int64) {
	for _, class := range c.ClassesOf(subject) {
		responses += c.retries.Of(class).withHeader
	}
	return responses
}

func (c *retryChecker) measureConfirmed(subject gate.Subject) (m check.Measurement) {
	for _, class := range c.ClassesOf(subject) {
		own := c.retries.Of(class)
		m.Value += own.confirmed
		if own.withHeader < class.Counts.OK {
			m.Doubt = check.Findingf("attempts_partial", "some responses lacked the attempts header")
		}
	}
	switch header := c.Load.AttemptsHeader; {
	case c.withHeader(subject) > 0:
	case c.withHeader(gate.Subject{}) > 0:
		m.Unknown = check.Findingf("attempts_unseen", "not checked: no response of this class had the attempts header")
	case header == "":
		m.Unknown = check.Findingf("attempts_unseen", "not checked: needs --attempts-header")
	default:
		m.Unknown = check.Findingf("attempts_unseen", "not checked: no response had a readable %v header", header)
	}
	return m
}

func (c *retryChecker) measureSuspected(subject gate.Subject) (m check.Measurement) {
	m.Unknown = c.noSuspected
	for _, class := range c.ClassesOf(subject) {
		own := c.retries.Of(class)
		m.Value += own.suspected
		if own.tooNoisy && m.Doubt == nil {
			m.Doubt = undetectable("latency cannot tell for " + class.Name)
		}
		if subject.Class != "" && own.undetectable != nil {
			m.Unknown = own.undetectable
		}
	}
	return m
}

func (c *retryChecker) Judge(s *result.Summary, j *check.Judgement) {
	s.Retries = result.Retries{
		ConfirmedIDs: append([]string{}, c.confirmedIDs...),
		SuspectedIDs: []string{}, ExecutedTwiceIDs: []string{}, Bursts: []result.RetryBurst{},
	}
	c.judgeExecutions(&s.Retries, j)
	c.judgeConfirmed(s, j)
	c.judgeSuspected(s)
	if n := c.unclearedSuspects(s.Retries.Bursts); n > 0 {
		j.AddMissingEvidence(check.Findingf("retries_suspected",
			"%v may have run twice: their latency fits a hidden retry",
			human.Plural(n, "request")).WithNext(
			"To prove or clear it, give the replicas' logs with --backend-log, or read writes back with verify. " +
				"If running twice is harmless, give --assert 'suspected_retries<=100%'."))
	}

	top, rest := check.MostSevere(s.Retries.Bursts, func(b result.RetryBurst) int64 { return b.Count })
	for _, b := range top {
		retries := human.Count(b.Count) + " retries"
		if b.Count == 1 {
			retries = "1 retry"
		}
		j.AddEvent(time.Duration(b.At), result.EventRetry, "%v suspected in %v: up to %v, usually %v",
			retries, b.Class, b.Longest, b.Usual)
	}
	if len(rest) > 0 {
		j.AddEvent(time.Duration(rest[0].At), result.EventRetry,
			"the first of %v more bursts of suspected retries", human.Count(len(rest)))
	}
}

func (c *retryChecker) judgeConfirmed(s *result.Summary, j *check.Judgement) {
	m := c.measureConfirmed(gate.Subject{})
	note := m.Unknown
	if note == nil {
		s.Retries.Confirmed = &m.Value
		if responses := c.withHeader(gate.Subject{}); responses < s.Counts.OK {
			note = check.Findingf("attempts_partial", "only %v of %v had the attempts header",
				responses, human.Plural(s.Counts.Started(), "request"))
		}
	}
	if note == nil {
		return
	}
	s.Retries.ConfirmedNote = note.Text
	note = check.Findingf(note.Kind, "confirmed retries: %v", note.Text)
	switch {
	case m.Unknown == nil:
		j.AddWarning(note)
	case c.Load.AttemptsHeader != "" && s.Counts.OK > 0:
		j.AddMissingEvidence(note)
	}
}

// unclearedSuspects counts the requests that a deploy seems to have had run again, if no gate
// speaks of that and nothing shows whether they were executed twice.
func (c *retryChecker) unclearedSuspects(bursts []result.RetryBurst) (requests int64) {
	if !c.Criteria.JudgesDeploy() || c.noExecutions == nil {
		return 0
	}
	for _, b := range bursts {
		isBeforeDeploy := c.HasDeploy() && !c.DeployBegun(time.Duration(b.At+b.Usual))
		if !isBeforeDeploy && !c.allowsRetries(b.Class) && !c.countsCopies(b.Class) {
			requests += b.Count
		}
	}
	return requests
}

func (c *retryChecker) allowsRetries(class string) bool {
	return slices.ContainsFunc(c.Gates, func(g gate.Gate) bool {
		isOnRetries := g.Metric == gate.Retries || g.Metric == gate.Suspected || g.Metric == gate.ExecutedTwice
		return isOnRetries && (g.Class == "" || g.Class == class) && !g.AllowsNone()
	})
}

// countsCopies reports whether read-backs would find a second execution in a class.
func (c *retryChecker) countsCopies(class string) bool {
	return c.Load.Users != nil && slices.Contains(c.Load.Users.Writes, history.WriteClass{Class: class, Counted: true})
}

func (c *retryChecker) judgeSuspected(s *result.Summary) {
	classes := &c.Classes
	found := c.suspects()
	var total int64
	var unclear []*timeline.Class
	for _, class := range classes.Listed() {
		own, outcome := c.retries.Of(class), found.Classes[class.Index]
		if outcome.Note != "" {
			own.undetectable = undetectable(outcome.Note)
			own.tooNoisy = !outcome.Fast && class.Counts.OK > 0
			s.Classes[class.Name].SuspectedNote = outcome.Note
			unclear = append(unclear, class)
			continue
		}
		own.suspected = outcome.Count
		total += outcome.Count
		s.Classes[class.Name].Suspected = &outcome.Count
		s.Retries.Suspected = &total
	}
	c.noSuspected = c.suspectedNote(unclear, len(s.Classes))
	if c.noSuspected != nil {
		s.Retries.SuspectedNote = c.noSuspected.Text
	}
	if s.Retries.Suspected != nil {
		c.noSuspected = nil
	}
	for _, b := range found.Bursts {
		burst := result.RetryBurst{
			Class: classes.All[b.Class].Name, At: result.Millis(b.At), Count: b.Count,
			Usual: result.Millis(b.Usual), Longest: result.Millis(b.Longest),
		}
		s.Retries.Bursts = append(s.Retries.Bursts, burst)
	}
	for _, r := range found.Suspects {
		s.Retries.SuspectedIDs = append(s.Retries.SuspectedIDs, r.ID)
		s.Retries.Suspects = append(s.Retries.Suspects, result.Suspect{
			ID: r.ID, Class: classes.All[r.Class].Name, Due: result.Millis(r.Due), Latency: result.Millis(r.Latency),
		})
	}
}

// suspectedNote speaks of the classes whose latency cannot tell, if there are any.
func (c *retryChecker) suspectedNote(unclear []*timeline.Class, classes int) *result.Finding {
	switch {
	case classes == 0:
		return undetectable("no requests")
	case len(unclear) == 0:
		return nil
	case classes == 1:
		return c.retries.Of(unclear[0]).undetectable
	case len(unclear) == 1:
		return undetectable(unclear[0].Name + ": " + c.retries.Of(unclear[0]).undetectable.Text)
	}
	var names []string
	for _, class := range unclear {
		names = append(names, class.Name)
	}
	return undetectable("latency cannot tell for " + human.Abridge(names, 3))
}

func undetectable(why string) *result.Finding {
	return &result.Finding{Kind: "latency_cannot_tell", Text: why}
}

// judgeExecutions turns a log that cannot be read into a note, because the rest
// of the run is still worth its summary.
func (c *retryChecker) judgeExecutions(r *result.Retries, j *check.Judgement) {
	note := c.countExecutions(r)
	if r.ExecutedTwice == nil {
		c.noExecutions = note
	} else {
		c.noExecutions = nil
	}
	r.ExecutedTwiceNote = note.Text
	if r.ExecutedTwiceNote != "" && c.noExecutions == nil && c.logsDoubt == nil { // otherwise the gate says it
		j.AddWarning(check.Findingf("backend_log", "backend log: %v", note.Text))
	}
}

func (c *retryChecker) countExecutions(r *result.Retries) (note *result.Finding) {
	if len(c.Criteria.BackendLogs) == 0 {
		return check.Findingf("backend_log", "not checked: needs --backend-log")
	}
	if c.openLog == nil {
		return check.Findingf("backend_log", "not checked: the backend logs were not read")
	}
	logs := executions.Logs{Names: c.Criteria.BackendLogs, Matches: c.Criteria.BackendLogMatches, Open: c.openLog}
	found, err := c.executions.Count(logs)
	if err != nil {
		return check.Findingf("backend_log", "not checked: %v", err)
	}
	if found.Partial {
		c.logsDoubt = check.Findingf("backend_log", "%v", found.Note)
	}
	if found.Known {
		r.ExecutedTwice = &found.Total
		r.ExecutedTwiceIDs = append(r.ExecutedTwiceIDs, found.IDs...)
		for index, n := range found.ByClass {
			c.retries.Of(c.Classes.All[index]).executedTwice = n
		}
	}
	return check.Findingf("backend_log", "%v", found.Note)
}
