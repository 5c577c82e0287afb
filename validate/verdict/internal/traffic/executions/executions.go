// Package executions counts the lines of backend logs that hold each request's
// id. More lines than one execution writes are proof that the request ran twice.
package executions

import (
	"fmt"
	"io"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	// MaxListed is where Result.IDs stops.
	MaxListed = 1000
	// A longer id is not looked for.
	maxID = 1024
	// If this share of the requests stands twice, the logs may just repeat each other.
	nearlyAll = 0.9
	// If over this share has fewer lines than usual, it may be the rest that ran twice.
	fewLinesShare = 0.1
)

const oneLineEach = "give --backend-log-match a text that only one line per execution holds"

// Logs are files of lines in any format, plain or gzipped.
type Logs struct {
	Names []string
	// Matches, if any, limit the count to lines that hold one of them.
	Matches []string
	Open    func(name string) (io.ReadCloser, error)
}

// Result is what the logs show.
type Result struct {
	// Known is false if the logs support no number, and Note then says why. A
	// Note beside a known number says why that may be wrong.
	Known bool
	Note  string
	// Partial says that Total is only a lower bound: answered requests are missing
	// from the logs, or have lines that cannot be told from a second execution.
	Partial bool

	Total   int64 // requests that ran more than once
	ByClass map[int]int64
	IDs     []string // the first of them, in the order that they were added
}

// Counter joins a run's requests with logs, through a temporary file once they
// outgrow a few megabytes. The zero value is ready.
type Counter struct {
	spool    spool
	shape    shape
	added    uint64
	answered int64
}

// Add notes a request that was started. An answered one must be in some log.
func (c *Counter) Add(id string, class int, answered bool) error {
	if answered {
		c.answered++
	}
	if id == "" || len(id) > maxID {
		return nil
	}
	c.shape.learn(id)
	c.added++
	e := entry{id: []byte(id), kind: failedRequest, number: c.added, group: class}
	if answered {
		e.kind = answeredRequest
	}
	return c.spool.add(e)
}

// Count reads the logs. Call it once, after the last Add.
func (c *Counter) Count(logs Logs) (Result, error) {
	if c.added == 0 {
		return Result{
			Note: "no request with an id was started, so there is nothing to look for in the backend logs",
		}, nil
	}
	s := newScanner(&c.shape, &c.spool, logs.Matches)
	for _, name := range logs.Names {
		if err := s.scanFile(logs, name); err != nil {
			return Result{}, fmt.Errorf("backend log %s: %w", name, err)
		}
	}
	style, err := learnStyle(&c.spool, s.formats.sets)
	if err != nil {
		return Result{}, err
	}
	t := tally{style: style, sets: s.formats.sets, byClass: map[int]int64{}}
	if err := c.spool.eachRequest(t.add); err != nil {
		return Result{}, err
	}
	t.trimNamed()
	return c.judge(&t, s), nil
}

// Close removes the temporary file.
func (c *Counter) Close() error { return c.spool.close() }

func (c *Counter) judge(t *tally, s *scanner) Result {
	// Rejected requests may be logged once where served ones are logged twice.
	twice, found := t.answeredTwice, t.answeredFound
	if found == 0 {
		twice, found = t.twice, t.found
	}
	switch {
	case t.found == 0 && len(s.matches) > 0 && !s.everMatched:
		return Result{
			Note: "no line of the backend logs holds the --backend-log-match text: the log or the match is wrong",
		}
	case t.found == 0:
		return Result{Note: "no request id was found in the backend logs: the log or the match is wrong, " +
			"or the backend does not log the id header"}
	case float64(twice) >= nearlyAll*float64(found):
		return Result{Note: fmt.Sprintf("nearly all ids (%s of %s) are on the same line twice in the backend logs: "+
			"either all ran twice or the logs repeat each other; "+oneLineEach,
			human.Count(twice), human.Count(found))}
	}
	r := Result{Known: true, Total: t.twice, ByClass: t.byClass}
	for _, named := range t.named {
		r.IDs = append(r.IDs, named.id)
	}
	manyHaveFewLines := t.withFewLines > 1 && float64(t.withFewLines) > fewLinesShare*float64(found)
	switch {
	case t.answeredFound < c.answered:
		r.Partial = true
		r.Note = fmt.Sprintf("the backend logs hold only %s of the %s, so more may have run twice: "+
			"is a replica's log missing, or not yet flushed?",
			human.Count(t.answeredFound), human.Plural(c.answered, "answered request"))
	case t.withForeignLines > 0 || manyHaveFewLines:
		r.Partial = true
		r.Note = fmt.Sprintf("the backend logs have other lines for %s than for the rest, which may hide a second "+
			"execution: "+oneLineEach, human.Plural(t.withForeignLines+t.withFewLines, "request"))
	case r.Total > 0 && c.shape.numeric():
		r.Note = "the request ids are short numbers, which a line of the backend logs may hold by chance"
	}
	return r
}
