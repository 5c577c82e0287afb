package verdict

import (
	"fmt"
	"io"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/executions"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/suspect"
)

const maxListedIDs = 1000

// retryEvidence gathers the three grades of evidence, each apart.
type retryEvidence struct {
	confirmedIDs []string
	detector     suspect.Detector
	executions   executions.Counter
	openLog      func(name string) (io.ReadCloser, error)
	logsPartial  bool // answered requests are missing from the backend logs
}

// follow takes a started request, in order of due time.
func (e *retryEvidence) follow(p *point) {
	if p.retried && len(e.confirmedIDs) < maxListedIDs {
		e.confirmedIDs = append(e.confirmedIDs, p.id)
	}
	if !p.warmup {
		e.detector.Add(suspect.Request{
			ID: p.id, Class: int(p.class), Due: p.due, Lag: p.lag, Latency: p.latency, OK: p.outcome == validate.OK,
		})
	}
}

func (e *retryEvidence) finish(s *Summary, t *tally) {
	s.Retries = Retries{
		ConfirmedIDs: append([]string{}, e.confirmedIDs...),
		SuspectedIDs: []string{}, ExecutedTwiceIDs: []string{}, Bursts: []RetryBurst{},
	}
	confirm(s, t.classes.all)
	e.suspect(s, &t.classes)
	e.countExecutions(s, t.classes.all)
}

func confirm(s *Summary, classes []*classState) {
	var known, retried int64
	for _, class := range classes {
		known, retried = known+class.attemptsKnown, retried+class.retried
	}
	r, header := &s.Retries, s.Start.Load.AttemptsHeader
	switch {
	case known == 0 && header == "":
		r.ConfirmedNote = "not checked: needs --attempts-header"
	case known == 0:
		r.ConfirmedNote = fmt.Sprintf("not checked: no response had a readable %s header", header)
	case known < s.Counts.OK:
		r.ConfirmedNote = fmt.Sprintf("only %s of %s had the attempts header", human.Count(known), human.Plural(s.Counts.Started(), "request"))
		fallthrough
	default:
		r.Confirmed = &retried
	}
}

func (e *retryEvidence) suspect(s *Summary, classes *classTable) {
	r, found := &s.Retries, e.detector.Finish(len(classes.all))
	var total int64
	var untold, notes []string
	for _, class := range classes.listed() {
		finding, figures := found.Classes[class.index], s.Classes[class.name]
		if figures.SuspectedNote = finding.Note; finding.Note != "" {
			class.inscrutable = !finding.Fast && class.counts.OK > 0
			untold, notes = append(untold, class.name), append(notes, finding.Note)
			continue
		}
		class.suspected, figures.Suspected = finding.Count, &finding.Count
		total, r.Suspected = total+finding.Count, &total
	}
	switch {
	case len(s.Classes) == 0:
		r.SuspectedNote = "no requests"
	case len(s.Classes) == 1 && len(untold) == 1:
		r.SuspectedNote = notes[0]
	case len(untold) == 1:
		r.SuspectedNote = untold[0] + ": " + notes[0]
	case len(untold) > 1:
		r.SuspectedNote = "latency cannot tell for " + abridge(untold, 3)
	}
	for _, b := range found.Bursts {
		r.Bursts = append(r.Bursts, RetryBurst{classes.all[b.Class].name, Millis(b.At), b.Count, Millis(b.Usual), Millis(b.Longest)})
	}
	for _, request := range found.Suspects {
		r.SuspectedIDs = append(r.SuspectedIDs, request.ID)
		r.Suspects = append(r.Suspects, Suspect{request.ID, classes.all[request.Class].name, Millis(request.Due), Millis(request.Latency)})
	}
}

// countExecutions turns a log that cannot be read into a note, because the
// rest of the run is still worth its summary.
func (e *retryEvidence) countExecutions(s *Summary, classes []*classState) {
	r, criteria := &s.Retries, s.Start.Criteria
	if len(criteria.BackendLogs) == 0 {
		r.ExecutedTwiceNote = "not checked: needs --backend-log"
		return
	}
	if e.openLog == nil {
		r.ExecutedTwiceNote = "not checked: the backend logs were not read"
		return
	}
	found, err := e.executions.Count(executions.Logs{Names: criteria.BackendLogs, Matches: criteria.BackendLogMatches, Open: e.openLog})
	if err != nil {
		r.ExecutedTwiceNote = "not checked: " + err.Error()
		return
	}
	if r.ExecutedTwiceNote, e.logsPartial = found.Note, found.Partial; found.Known {
		r.ExecutedTwice, r.ExecutedTwiceIDs = &found.Total, append(r.ExecutedTwiceIDs, found.IDs...)
		for index, n := range found.ByClass {
			classes[index].executedTwice = n
		}
	}
}
