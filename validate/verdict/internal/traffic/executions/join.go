package executions

import (
	"cmp"
	"maps"
	"slices"
)

// A class with fewer requests than this in the logs is taken to log as the whole run does.
const enoughToLearn = 5

// request is an id and the log lines that hold it.
type request struct {
	id       string
	number   uint64
	class    int
	answered int
	uses     int   // a CSV may give several requests one id
	formats  []int // of its lines, sorted
	lastLine uint64
}

// eachRequest joins requests with their lines, one part of the spool at a time.
func (s *spool) eachRequest(visit func(*request)) error {
	index := map[string]int{}
	var requests []request
	join := func(e entry) {
		i, known := index[string(e.id)]
		if e.kind == occurrence {
			if known && requests[i].lastLine != e.number {
				requests[i].lastLine = e.number
				requests[i].formats = append(requests[i].formats, e.group)
			}
			return
		}
		if !known {
			i = len(requests)
			requests = append(requests, request{id: string(e.id), number: e.number, class: e.group})
			index[requests[i].id] = i
		}
		requests[i].uses++
		if e.kind == answeredRequest {
			requests[i].answered++
		}
	}
	for part := range parts {
		if err := s.each(part, join); err != nil {
			return err
		}
		for i := range requests {
			slices.Sort(requests[i].formats)
			visit(&requests[i])
		}
		requests = requests[:0]
		clear(index)
	}
	return nil
}

// isDoubled reports whether every line of the request stands twice.
func (r *request) isDoubled() bool {
	for pair := range slices.Chunk(r.formats, 2) {
		if len(pair) < 2 || pair[0] != pair[1] {
			return false
		}
	}
	return true
}

// lineCounts groups answered requests by their number of lines.
type lineCounts map[int]*lineGroup

type lineGroup struct {
	requests, doubled int64
	words             wordSet
}

func (c lineCounts) add(r *request, sets []wordSet) {
	lines := len(r.formats) / r.uses
	if c[lines] == nil {
		c[lines] = &lineGroup{}
	}
	group := c[lines]
	group.requests++
	if r.uses == 1 && r.isDoubled() {
		group.doubled++
	}
	for _, format := range r.formats {
		group.words.add(sets[format])
	}
}

func (c lineCounts) total() (requests int64) {
	for _, group := range c {
		requests += group.requests
	}
	return requests
}

// perExecution returns how many lines one execution writes, and their words. That is the
// commonest number, or half of it if those lines come in pairs.
func (c lineCounts) perExecution() (lines int, words wordSet) {
	if len(c) == 0 {
		return 1, words
	}
	lines = slices.MaxFunc(slices.Sorted(maps.Keys(c)), func(a, b int) int {
		return cmp.Compare(c[a].requests, c[b].requests)
	})
	group := c[lines]
	if 2*group.doubled > group.requests {
		lines /= 2
	}
	return max(1, lines), group.words
}

// logStyle is what the logs hold for a request that ran once.
type logStyle struct {
	lines      map[int]int // by class
	usualLines int         // for any other class
	vocabulary wordSet
}

func learnStyle(s *spool, sets []wordSet) (logStyle, error) {
	all, byClass := lineCounts{}, map[int]lineCounts{}
	err := s.eachRequest(func(r *request) {
		if r.answered == 0 || len(r.formats) == 0 {
			return
		}
		if byClass[r.class] == nil {
			byClass[r.class] = lineCounts{}
		}
		all.add(r, sets)
		byClass[r.class].add(r, sets)
	})
	style := logStyle{lines: map[int]int{}}
	style.usualLines, style.vocabulary = all.perExecution()
	for class, counts := range byClass {
		if counts.total() >= enoughToLearn {
			lines, words := counts.perExecution()
			style.lines[class] = lines
			style.vocabulary.add(words)
		}
	}
	return style, err
}

// tally counts the requests that have more lines than one execution writes.
type tally struct {
	style logStyle
	sets  []wordSet

	found, twice                 int64
	answeredFound, answeredTwice int64
	// These have other lines than usual, and yet show no second execution: further lines of
	// another kind, or too few.
	withForeignLines, withFewLines int64

	byClass map[int]int64
	named   []request
}

func (t *tally) add(r *request) {
	lines := len(r.formats)
	usual := r.uses * cmp.Or(t.style.lines[r.class], t.style.usualLines)
	t.found += int64(min(lines, r.uses))
	t.answeredFound += int64(min(lines, r.answered))
	ordinary := 0
	for _, format := range r.formats {
		if !t.sets[format].isForeignTo(t.style.vocabulary) {
			ordinary++
		}
	}
	switch {
	case cmp.Or(ordinary, lines) > usual:
		t.twice++
		t.answeredTwice += int64(r.answered)
		t.byClass[r.class]++
		t.named = append(t.named, *r)
		if len(t.named) == 2*MaxListed {
			t.trimNamed()
		}
	case r.answered == 0 || lines == 0: // a failure is often logged once more
	case lines > usual:
		t.withForeignLines++
	case lines < usual:
		t.withFewLines++
	}
}

func (t *tally) trimNamed() {
	slices.SortFunc(t.named, func(a, b request) int { return cmp.Compare(a.number, b.number) })
	t.named = t.named[:min(len(t.named), MaxListed)]
}
