package answers

import (
	"maps"
	"slices"
	"sort"
	"time"
	"unique"

	"github.com/loadcheck/loadcheck/validate/history"
)

// maxAnswers is how many of a series' answers are kept. Beyond that, an even sample is.
const maxAnswers = 1 << 15

type label = unique.Handle[string]

// form is what an answer is as a whole.
type form struct {
	body history.BodyKind
	page int
}

type answer struct {
	at                time.Duration
	form              unique.Handle[form]
	fields            unique.Handle[history.Fields]
	version, instance label
}

// answerLog holds answers in order of time.
type answerLog struct {
	kept     []answer
	offered  int
	halvings int
}

func (l *answerLog) add(a answer) {
	if l.offered++; (l.offered-1)%(1<<l.halvings) != 0 {
		return
	}
	if len(l.kept) == maxAnswers {
		l.kept = everyNth(l.kept, 2)
		l.halvings++
	}
	l.kept = append(l.kept, a)
}

// split returns the answers that came before a time, and the others.
func (l *answerLog) split(at time.Duration) (before, since []answer) {
	i := sort.Search(len(l.kept), func(i int) bool { return l.kept[i].at >= at })
	return l.kept[:i], l.kept[i:]
}

func everyNth(answers []answer, n int) []answer {
	if n == 1 {
		return answers
	}
	var picked []answer
	for group := range slices.Chunk(answers, n) {
		picked = append(picked, group[0])
	}
	return picked
}

// series holds the answers of one history.Series.
type series struct {
	class        string
	target, live answerLog
	paths        map[int]string
	// added says when a path first came, in answers that had been without it.
	added   map[int]time.Duration
	partial bool
}

func newSeries(class string) *series {
	return &series{class: class, paths: map[int]string{}, added: map[int]time.Duration{}}
}

func (s *series) add(at time.Duration, e *history.AnswerShape, ofBaseline bool) {
	log := &s.target
	if e.Live {
		log = &s.live
	}
	log.add(answer{
		at: at, form: unique.Make(form{e.Body, e.Page}), fields: unique.Make(e.Fields),
		version: unique.Make(e.Version), instance: unique.Make(e.Instance),
	})
	maps.Copy(s.paths, e.Paths)
	s.partial = s.partial || e.Partial
	if ofBaseline {
		for _, position := range e.Added {
			s.added[position] = at
		}
	}
}
