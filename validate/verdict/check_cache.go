package verdict

import (
	"cmp"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// cacheChecker judges whether the load reached the application after the deploy,
// or only the caches in front of it.
type cacheChecker struct {
	noChecks
	*run
	classes byClass[cacheUse]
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

func newCacheChecker(r *run) *cacheChecker { return &cacheChecker{run: r} }

func (c *cacheChecker) record(record *history.Record, class *class) error {
	if record.Outcome != history.OK {
		return nil
	}
	if use := c.classes.of(class); record.Cache == "" {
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

func (c *cacheChecker) judge(s *result.Summary) (j judgement) {
	if !c.Criteria.JudgesDeploy() && !c.hasDeploy() {
		return j
	}
	end, window := time.Duration(s.Duration), cmp.Or(c.Criteria.StableFor, time.Second)
	var from time.Duration
	var onlyCached finding.OnlyCached
	switch {
	case c.deploy != nil && c.deploy.End != nil:
		from = time.Duration(*c.deploy.End)
	case c.hasDeploy():
		return j // the deploy checker says that the command never ended
	case c.changes.count > 0:
		from = c.changes.last
	default:
		// Nothing dates the deploy, and the request that filled the cache says nothing of the end.
		onlyCached.Last = min(max(window, end/2), end)
		from = end - onlyCached.Last
	}

	var cached finding.CachedClasses
	var slowest time.Duration
	reachedApp := false
	for _, class := range c.tally.classes.listed() {
		slowest = max(slowest, class.latency.Max())
		switch use := c.classes.of(class); {
		case use.app.since(from):
			reachedApp = true
		case use.cached.since(from):
			cached.Classes = append(cached.Classes, class.name)
			cached.Header = cmp.Or(cached.Header, use.cached.header)
		}
	}
	// A healthy cache gives stale copies too, but only while a request refreshes them.
	staleFor := c.stale.last - c.notStale.last
	switch {
	case len(cached.Classes) > 0 && !reachedApp:
		onlyCached.Header = cached.Header
		j.lack(onlyCached)
	case c.stale.count > 0 && staleFor >= time.Second+slowest:
		j.lack(finding.StaleToTheEnd{For: staleFor, Header: c.stale.header})
	case len(cached.Classes) > 0:
		j.skip(cached)
	}
	return j
}
