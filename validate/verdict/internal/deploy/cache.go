package deploy

import (
	"cmp"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const reachTheApp = "Reach the app itself: use its own address or --resolve, add a path that is not cached, " +
	"or put {{id}} in the query."

type cacheChecker struct {
	check.Base
	*timeline.Timeline
	uses    timeline.ByClass[cacheUse]
	changes timeline.Occurrences // of a version or an instance

	notStale timeline.Occurrences
	stale    cachedAnswers
}

// cacheUse says who gave a class's successful answers.
type cacheUse struct {
	app    timeline.Occurrences
	cached cachedAnswers
}

// cachedAnswers is the latest answer of some kind, whatever the order of arrival.
type cachedAnswers struct {
	timeline.Occurrences
	header string
}

func (s *cachedAnswers) addRecord(record *history.Record) {
	if s.Count == 0 || record.Due > s.Last || record.Due == s.Last && record.Cache > s.header {
		s.header = record.Cache
	}
	s.Add(record.Due)
}

// NewCacheChecker returns a checker that judges whether the load reached the application after the deploy,
// or only the caches in front of it.
func NewCacheChecker(t *timeline.Timeline) check.Checker { return &cacheChecker{Timeline: t} }

func (c *cacheChecker) AddRecord(record *history.Record, class *timeline.Class) error {
	if record.Outcome != history.OK {
		return nil
	}
	if use := c.uses.Of(class); record.Cache == "" {
		use.app.Add(record.Due)
	} else {
		use.cached.addRecord(record)
	}
	if record.Stale {
		c.stale.addRecord(record)
	} else {
		c.notStale.Add(record.Due)
	}
	return nil
}

func (c *cacheChecker) AddRequest(r *timeline.Request) {
	if r.ShowsChange && r.Outcome == history.OK {
		c.changes.Add(r.Due)
	}
}

func (c *cacheChecker) Judge(s *result.Summary, j *check.Judgement) {
	if !c.Criteria.JudgesDeploy() && !c.HasDeploy() {
		return
	}
	end, window := time.Duration(s.Duration), cmp.Or(c.Criteria.StableFor, time.Second)
	var from time.Duration
	when := "after the deploy"
	switch {
	case c.Deploy != nil && c.Deploy.End != nil:
		from = time.Duration(*c.Deploy.End)
	case c.HasDeploy():
		return // the deploy checker says that the command never ended
	case c.changes.Count > 0:
		from = c.changes.Last
	default:
		// Nothing dates the deploy, and the request that filled the cache says nothing of the end.
		last := min(max(window, end/2), end)
		from, when = end-last, "in the last "+human.Duration(last)
	}

	var cached []string
	var header string

	reachedApp := false
	for _, class := range c.Classes.Listed() {

		switch use := c.uses.Of(class); {
		case use.app.Since(from):
			reachedApp = true
		case use.cached.Since(from):
			cached = append(cached, class.Name)
			header = cmp.Or(header, use.cached.header)
		}
	}
	// A healthy cache gives stale copies too, but only while a request refreshes them.
	staleFor := c.stale.Last - c.notStale.Last
	switch {
	case len(cached) > 0 && !reachedApp:
		j.AddMissingEvidence(check.Findingf("only_cached",
			"a cache gave every answer %v (%v), so the app may be down behind it",
			when, header).WithNext(reachTheApp))
	case c.stale.Count > 0 && staleFor >= time.Second+c.Slowest():
		j.AddMissingEvidence(check.Findingf("stale_cache",
			"a cache gave only expired copies for the last %v (%v), so the app may be down behind it",
			staleFor, c.stale.header).WithNext(reachTheApp))
	case len(cached) > 0:
		what := human.Sprintf("%v: only a cache answered after the deploy (%v)", human.Abridge(cached, 3), header)
		j.AddUnchecked("class_cached", what, "{{id}} in the query")
	}
}
