package verdict

import (
	"cmp"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const reachTheApp = "Reach the app itself: use its own address or --resolve, add a path that is not cached, " +
	"or put {{id}} in the query."

// cacheChecker judges whether the load reached the application after the deploy,
// or only the caches in front of it.
type cacheChecker struct {
	noChecks
	*run
	uses    byClass[cacheUse]
	changes sightings // of a version or an instance

	notStale sightings
	stale    cacheSighting
}

// cacheUse says who gave a class's successful answers.
type cacheUse struct {
	app    sightings
	cached cacheSighting
}

// cacheSighting is the latest answer of some kind, whatever the order of arrival.
type cacheSighting struct {
	sightings
	header string
}

func (s *cacheSighting) note(record *history.Record) {
	if s.count == 0 || record.Due > s.last || record.Due == s.last && record.Cache > s.header {
		s.header = record.Cache
	}
	s.add(record.Due)
}

func newCacheChecker(t *run) *cacheChecker { return &cacheChecker{run: t} }

func (c *cacheChecker) record(record *history.Record, class *class) error {
	if record.Outcome != history.OK {
		return nil
	}
	if use := c.uses.of(class); record.Cache == "" {
		use.app.add(record.Due)
	} else {
		use.cached.note(record)
	}
	if record.Stale {
		c.stale.note(record)
	} else {
		c.notStale.add(record.Due)
	}
	return nil
}

func (c *cacheChecker) request(r *request) {
	if r.showsChange && r.outcome == history.OK {
		c.changes.add(r.due)
	}
}

func (c *cacheChecker) judge(s *result.Summary, j *judgement) {
	if !c.Criteria.JudgesDeploy() && !c.hasDeploy() {
		return
	}
	end, window := time.Duration(s.Duration), cmp.Or(c.Criteria.StableFor, time.Second)
	var from time.Duration
	when := "after the deploy"
	switch {
	case c.deploy != nil && c.deploy.End != nil:
		from = time.Duration(*c.deploy.End)
	case c.hasDeploy():
		return // the deploy checker says that the command never ended
	case c.changes.count > 0:
		from = c.changes.last
	default:
		// Nothing dates the deploy, and the request that filled the cache says nothing of the end.
		last := min(max(window, end/2), end)
		from, when = end-last, "in the last "+human.Duration(last)
	}

	var cached []string
	var header string

	reachedApp := false
	for _, class := range c.classes.listed() {

		switch use := c.uses.of(class); {
		case use.app.since(from):
			reachedApp = true
		case use.cached.since(from):
			cached = append(cached, class.name)
			header = cmp.Or(header, use.cached.header)
		}
	}
	// A healthy cache gives stale copies too, but only while a request refreshes them.
	staleFor := c.stale.last - c.notStale.last
	switch {
	case len(cached) > 0 && !reachedApp:
		j.addMissingEvidence(findingf("only_cached", "a cache gave every answer %v (%v), so the app may be down behind it",
			when, header).WithNext(reachTheApp))
	case c.stale.count > 0 && staleFor >= time.Second+c.slowest():
		j.addMissingEvidence(findingf("stale_cache",
			"a cache gave only expired copies for the last %v (%v), so the app may be down behind it",
			staleFor, c.stale.header).WithNext(reachTheApp))
	case len(cached) > 0:
		what := human.Sprintf("%v: only a cache answered after the deploy (%v)", human.Abridge(cached, 3), header)
		j.addUnchecked("class_cached", what, "{{id}} in the query")
	}
}
