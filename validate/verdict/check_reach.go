package verdict

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// reachChecker says what the run's settings and the service's silence left
// unchecked. It never changes the verdict, and comes last, since it reads the
// other checkers' figures.
type reachChecker struct {
	noChecks
	*run
	addresses map[string]history.Address // by name and address, over all shards
}

func newReachChecker(r *run) *reachChecker {
	return &reachChecker{run: r, addresses: map[string]history.Address{}}
}

func (c *reachChecker) mark(m *history.Mark) {
	use, ok := m.Event.(*history.Address)
	if !ok {
		return
	}
	key := use.Name + " " + use.Address
	if total, known := c.addresses[key]; known || len(c.addresses) < maxMarks {
		c.addresses[key] = history.Address{
			Name: use.Name, Address: use.Address, Connected: total.Connected + use.Connected, Skipped: total.Skipped +
				use.Skipped,
		}
	}
}

func (c *reachChecker) judge(s *result.Summary) (j judgement) {
	c.judgeAddresses(&j)
	if c.Shard.Count > 1 {
		c.judgeShard(&j)
	}
	if !c.Criteria.JudgesDeploy() || s.Counts.Started() == 0 {
		return j
	}
	c.judgeChange(s, &j)
	if c.Criteria.StableFor == 0 {
		j.skip(finding.SkippedStability)
	}
	switch c.Load.Conn {
	case history.Reuse:
		j.skip(finding.SkippedNewConns)
	case history.Fresh:
		j.skip(finding.SkippedKeptConns)
	}
	if c.Load.Stale == history.StaleRedial && c.Load.Conn != history.Fresh {
		j.skip(finding.SkippedSimpleClients)
	}
	if !c.sendsSlowRequests() {
		j.furtherChecks = append(j.furtherChecks, finding.SkippedDraining)
	}
	if unused := c.unusedFeatures(); unused != (finding.SkippedFeatures{}) {
		j.furtherChecks = append(j.furtherChecks, unused)
	}
	return j
}

// sendsSlowRequests reports whether requests were slow or many enough for some
// to be in flight whenever a replica stopped.
func (c *reachChecker) sendsSlowRequests() bool {
	var busy time.Duration
	for _, class := range c.tally.classes.all {
		busy += time.Duration(class.latency.Count()) * class.latency.Quantile(0.5)
	}
	return 2*busy >= c.started.last-c.started.first
}

func (c *reachChecker) unusedFeatures() finding.SkippedFeatures {
	var users history.UserLoad
	if c.Load.Users != nil {
		users = *c.Load.Users
	}
	return finding.SkippedFeatures{
		Logins: users.Users == 0, Writes: len(users.Writes) == 0, Assets: !users.Assets, Streams: len(c.Load.Streams) == 0,
	}
}

func (c *reachChecker) judgeShard(j *judgement) {
	var unsent []string
	for _, class := range c.tally.classes.listed() {
		if class.counts.Started() == 0 {
			unsent = append(unsent, class.name)
		}
	}
	if len(unsent) > 0 {
		j.skip(finding.SkippedClasses{Classes: unsent})
	}
}

func (c *reachChecker) judgeAddresses(j *judgement) {
	var untried, unanswered []string
	for _, key := range slices.Sorted(maps.Keys(c.addresses)) {
		switch use := c.addresses[key]; {
		case use.Connected == 0 && strings.HasPrefix(use.Name, "localhost:"): // both are this machine
		case use.Connected == 0 && use.Skipped == 0:
			untried = append(untried, use.Address)
		case use.Connected == 0:
			unanswered = append(unanswered, use.Address)
		case use.Skipped > 0:
			j.warn(finding.AddressSkipped{Address: use.Address, Times: use.Skipped})
		}
	}
	if len(untried) > 0 {
		j.skip(finding.AddressesUntried{Addresses: untried})
	}
	if len(unanswered) > 0 {
		j.skip(finding.AddressesUnanswered{Addresses: unanswered})
	}
}

// judgeChange speaks when nothing was asked of the version.
func (c *reachChecker) judgeChange(s *result.Summary, j *judgement) {
	if c.Criteria.ExpectVersion != "" || c.Criteria.ExpectChange || !c.hasDeploy() {
		return
	}
	changed := len(s.Versions) > 1 || len(s.Restarts) > 0
	j.skip(finding.SkippedVersion{Changed: changed, Named: len(s.Versions) > 0})
	wentWell := c.deploy != nil && c.deploy.Succeeded() && s.Counts.Errors() == 0 && !c.endedEarly()
	if wentWell && !changed && len(s.Versions) == 1 {
		j.warn(finding.VersionUnchanged{Version: s.Versions[0].Version})
	}
}
