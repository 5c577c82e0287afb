// Package executions counts the lines of backend logs that hold each request's
// id. Two lines are proof that the request ran twice.
package executions

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	// MaxListed is where Result.IDs stops.
	MaxListed = 1000
	// A longer id is not looked for.
	maxID = 1024
	// If this share of the requests is on several lines, the lines are not
	// executions.
	nearlyAll = 0.9
)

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
	// Partial says that answered requests are missing from the logs, so that
	// Total is only a lower bound.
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
	e := entry{id: []byte(id), kind: failedRequest, number: c.added, class: class}
	if answered {
		e.kind = answeredRequest
	}
	return c.spool.add(e)
}

// Count reads the logs. Call it once, after the last Add.
func (c *Counter) Count(logs Logs) (Result, error) {
	if c.added == 0 {
		return Result{Note: "no request with an id was started, so there is nothing to look for in the backend logs"}, nil
	}
	s := newScanner(&c.shape, &c.spool, logs.Matches)
	for _, name := range logs.Names {
		if err := s.scanFile(logs, name); err != nil {
			return Result{}, fmt.Errorf("backend log %s: %w", name, err)
		}
	}
	t := tally{byClass: map[int]int64{}, index: map[string]int{}}
	for part := range parts {
		if err := c.spool.each(part, t.join); err != nil {
			return Result{}, err
		}
		t.endPart()
	}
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
		return Result{Note: "no line of the backend logs holds the --backend-log-match text: the log or the match is wrong"}
	case t.found == 0:
		return Result{Note: "no request id was found in the backend logs: the log or the match is wrong, " +
			"or the backend does not log the id header"}
	case float64(twice) >= nearlyAll*float64(found):
		return Result{Note: fmt.Sprintf("nearly all ids (%s of %s) are on several lines of the backend logs: "+
			"the log or the "+
			"match is wrong; give --backend-log-match a text that only one line per execution holds",
			human.Count(twice), human.Count(found))}
	}
	r := Result{Known: true, Partial: t.answeredFound < c.answered, Total: t.twice, ByClass: t.byClass}
	for _, named := range t.named {
		r.IDs = append(r.IDs, named.id)
	}
	if r.Partial {
		r.Note = fmt.Sprintf("the backend logs hold only %s of the %s, so more may have run twice: "+
			"is a replica's log missing, or not yet flushed?", human.Count(t.answeredFound), human.Plural(c.answered,
			"answered request"))
	} else if r.Total > 0 && c.shape.numeric() {
		r.Note = "the request ids are short numbers, which a line of the backend logs may hold by chance"
	}
	return r
}

// request is an id and the log lines that hold it.
type request struct {
	id       string
	number   uint64
	class    int
	answered int64
	uses     int64 // a CSV may give several requests one id
	lines    int64
	lastLine uint64
}

// tally joins one part of the spool at a time.
type tally struct {
	index    map[string]int
	requests []request

	found, twice                 int64
	answeredFound, answeredTwice int64
	byClass                      map[int]int64
	named                        []request
}

func (t *tally) join(e entry) {
	i, known := t.index[string(e.id)]
	if e.kind == sighting {
		if known && t.requests[i].lastLine != e.number {
			t.requests[i].lastLine = e.number
			t.requests[i].lines++
		}
		return
	}
	if !known {
		i = len(t.requests)
		t.requests = append(t.requests, request{id: string(e.id), number: e.number, class: e.class})
		t.index[t.requests[i].id] = i
	}
	t.requests[i].uses++
	if e.kind == answeredRequest {
		t.requests[i].answered++
	}
}

func (t *tally) endPart() {
	for _, r := range t.requests {
		t.found += min(r.lines, r.uses)
		t.answeredFound += min(r.lines, r.answered)
		if r.lines > r.uses {
			t.twice++
			t.answeredTwice += r.answered
			t.byClass[r.class]++
			t.named = append(t.named, r)
		}
	}
	slices.SortFunc(t.named, func(a, b request) int { return cmp.Compare(a.number, b.number) })
	t.named = t.named[:min(len(t.named), MaxListed)]
	t.requests = t.requests[:0]
	clear(t.index)
}
