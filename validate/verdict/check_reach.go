package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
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

func newReachChecker(t *run) *reachChecker {
	return &reachChecker{run: t, addresses: map[string]history.Address{}}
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

func (c *reachChecker) judge(s *result.Summary, j *judgement) {
	c.judgeAddresses(j)
	if c.Shard.Count > 1 {
		c.judgeShard(j)
	}
	if !c.Criteria.JudgesDeploy() || s.Counts.Started() == 0 {
		return
	}
	c.judgeChange(s, j)
	if c.Criteria.StableFor == 0 {
		j.addUnchecked("stability_unchecked", "that the service stays up afterwards", "--stable-for 15s")
	}
	switch c.Load.Conn {
	case history.Reuse:
		j.addUnchecked("new_connections_unchecked", "new connections, and replicas that only they would reach", "--conn auto")
	case history.Fresh:
		j.addUnchecked("reuse_unchecked", "connections that are kept alive", "--conn auto")
	}
	if c.Load.Stale == history.StaleRedial && c.Load.Conn != history.Fresh {
		j.addUnchecked("simple_clients_unchecked", "clients that write to a closed idle connection", "--stale fail")
	}
	if !c.sendsSlowRequests() {
		j.addSuggestion("draining_unchecked", "slow requests in flight when a replica stops", "--mix with a slow path")
	}
	c.suggestFeatures(j)
}

// sendsSlowRequests reports whether requests were slow or many enough for some
// to be in flight whenever a replica stopped.
func (c *reachChecker) sendsSlowRequests() bool {
	var busy time.Duration
	for _, class := range c.classes.all {
		busy += time.Duration(class.Latency.Count()) * class.Latency.Quantile(0.5)
	}
	return 2*busy >= c.started.last-c.started.first
}

// suggestFeatures names the things that users keep, which the run did not try.
func (c *reachChecker) suggestFeatures(j *judgement) {
	var names, flags []string
	suggestUnless := func(used bool, name, flag string) {
		if !used {
			names, flags = append(names, name), append(flags, flag)
		}
	}
	users := cmp.Or(c.Load.Users, &history.UserLoad{})
	suggestUnless(users.Users > 0, "logins", "login:")
	suggestUnless(len(users.Writes) > 0, "writes", "verify:")
	suggestUnless(users.Assets, "page assets", "--assets")
	suggestUnless(len(c.Load.Streams) > 0, "streams", "--stream")
	if len(names) > 0 {
		j.addSuggestion("features_unchecked", human.List(names), strings.Join(flags, ", "))
	}
}

func (c *reachChecker) judgeShard(j *judgement) {
	var unsent []string
	for _, class := range c.classes.listed() {
		if class.Counts.Started() == 0 {
			unsent = append(unsent, class.name)
		}
	}
	if len(unsent) > 0 {
		j.addUnchecked("class_not_sent", human.Abridge(unsent, 3)+": not sent by this shard", "report on all shards' logs")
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
			j.addWarning(findingf("address_skipped", "%v refused or was unreachable %v, and the next address was tried; "+
				"a client that tries only one would have failed", use.Address, human.Plural(use.Skipped, "time")))
		}
	}
	if len(untried) > 0 {
		j.addUnchecked("address_untried", human.Abridge(untried, 3)+": never tried", "--conn both")
	}
	if len(unanswered) > 0 {
		j.addUnchecked("address_down", human.Abridge(unanswered, 3)+": refused or unreachable throughout", "--resolve")
	}
}

// judgeChange speaks when nothing was asked of the version.
func (c *reachChecker) judgeChange(s *result.Summary, j *judgement) {
	if c.Criteria.ExpectVersion != "" || c.Criteria.ExpectChange || !c.hasDeploy() {
		return
	}
	changed := len(s.Versions) > 1 || len(s.Restarts) > 0
	flag := "--expect-change with --version-url or --version-regex"
	if len(s.Versions) > 0 {
		flag = "--expect-version or --expect-change"
	}
	if changed {
		j.addUnchecked("rollout_unchecked", "that every replica has the new version", flag)
	} else {
		j.addUnchecked("change_unchecked", "that the deploy took effect: nothing showed a change", flag)
	}
	wentWell := c.deploy != nil && c.deploy.Succeeded() && s.Counts.Errors() == 0 && !c.endedEarly()
	if wentWell && !changed && len(s.Versions) == 1 {
		j.addWarning(findingf(result.KindVersionUnchanged,
			"%v answered throughout, so the deploy may have done nothing; see --expect-version", s.Versions[0].Version))
	}
}
