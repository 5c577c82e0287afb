package deploy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type coverageChecker struct {
	check.Base
	*timeline.Timeline
	addresses map[string]history.Address // by name and address, over all shards
}

// NewCoverageChecker returns a checker that says what the run's settings and the service's silence left
// unchecked. It never changes the verdict, and comes last, since it reads the
// other checkers' figures.
func NewCoverageChecker(t *timeline.Timeline) check.Checker {
	return &coverageChecker{Timeline: t, addresses: map[string]history.Address{}}
}

func (c *coverageChecker) AddMark(m *history.Mark) {
	use, ok := m.Event.(*history.Address)
	if !ok {
		return
	}
	key := use.Name + " " + use.Address
	if total, known := c.addresses[key]; known || len(c.addresses) < timeline.MaxListed {
		c.addresses[key] = history.Address{
			Name: use.Name, Address: use.Address, Connected: total.Connected + use.Connected, Skipped: total.Skipped +
				use.Skipped,
		}
	}
}

func (c *coverageChecker) Judge(s *result.Summary, j *check.Judgement) {
	c.judgeAddresses(j)
	if c.Shard.Count > 1 {
		c.judgeShard(j)
	}
	if !c.Criteria.JudgesDeploy() || s.Counts.Started() == 0 {
		return
	}
	c.judgeChange(s, j)
	if c.Criteria.StableFor == 0 {
		j.AddUnchecked("stability_unchecked", "that the service stays up afterwards", "--stable-for 15s")
	}
	switch c.Load.Conn {
	case history.Reuse:
		j.AddUnchecked("new_connections_unchecked",
			"new connections, and replicas that only they would reach", "--conn auto")
	case history.Fresh:
		j.AddUnchecked("reuse_unchecked", "connections that are kept alive", "--conn auto")
	}
	if c.Load.Stale == history.StaleRedial && c.Load.Conn != history.Fresh {
		j.AddUnchecked("simple_clients_unchecked", "clients that write to a closed idle connection", "--stale fail")
	}
	if !c.sendsSlowRequests() {
		j.AddSuggestion("draining_unchecked", "slow requests in flight when a replica stops", "--mix with a slow path")
	}
	c.suggestFeatures(j)
}

// sendsSlowRequests reports whether requests were slow or many enough for some
// to be in flight whenever a replica stopped.
func (c *coverageChecker) sendsSlowRequests() bool {
	var busy time.Duration
	for _, class := range c.Classes.All {
		busy += time.Duration(class.Latency.Count()) * class.Latency.Quantile(0.5)
	}
	return 2*busy >= c.Started.Last-c.Started.First
}

// suggestFeatures names the things that users keep, which the run did not try.
func (c *coverageChecker) suggestFeatures(j *check.Judgement) {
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
		j.AddSuggestion("features_unchecked", human.List(names), strings.Join(flags, ", "))
	}
}

func (c *coverageChecker) judgeShard(j *check.Judgement) {
	var unsent []string
	for _, class := range c.Classes.Listed() {
		if class.Counts.Started() == 0 {
			unsent = append(unsent, class.Name)
		}
	}
	if len(unsent) > 0 {
		j.AddUnchecked("class_not_sent",
			human.Abridge(unsent, 3)+": not sent by this shard", "report on all shards' logs")
	}
}

func (c *coverageChecker) judgeAddresses(j *check.Judgement) {
	var untried, unanswered []string
	for _, key := range slices.Sorted(maps.Keys(c.addresses)) {
		switch use := c.addresses[key]; {
		case use.Connected == 0 && strings.HasPrefix(use.Name, "localhost:"): // both are this machine
		case use.Connected == 0 && use.Skipped == 0:
			untried = append(untried, use.Address)
		case use.Connected == 0:
			unanswered = append(unanswered, use.Address)
		case use.Skipped > 0:
			j.AddWarning(check.Findingf("address_skipped",
				"%v refused or was unreachable %v, and the next address was tried; "+
					"a client that tries only one would have failed", use.Address, human.Plural(use.Skipped, "time")))
		}
	}
	if len(untried) > 0 {
		j.AddUnchecked("address_untried", human.Abridge(untried, 3)+": never tried", "--conn both")
	}
	if len(unanswered) > 0 {
		j.AddUnchecked("address_down", human.Abridge(unanswered, 3)+": refused or unreachable throughout", "--resolve")
	}
}

// judgeChange speaks when nothing was asked of the version.
func (c *coverageChecker) judgeChange(s *result.Summary, j *check.Judgement) {
	if c.Criteria.ExpectVersion != "" || c.Criteria.ExpectChange || !c.HasDeploy() ||
		c.Criteria.Awaited && c.Deploy == nil || c.Criteria.Kube != "" {
		return
	}
	changed := len(s.Versions) > 1 || len(s.Restarts) > 0 || c.Criteria.Awaited ||
		slices.ContainsFunc(s.Regressions, func(r result.Regression) bool { return r.Kind == result.RegressedShape })
	flag := "--expect-change with --version-url or --version-regex"
	if len(s.Versions) > 0 {
		flag = "--expect-version or --expect-change"
	}
	if changed {
		j.AddUnchecked("rollout_unchecked", "that every replica has the new version", flag)
	} else {
		j.AddUnchecked("change_unchecked", "that the deploy took effect: nothing showed a change", flag)
	}
	wentWell := c.Deploy != nil && c.Deploy.Succeeded() && s.Counts.Errors() == 0 && !c.EndedEarly()
	if wentWell && !changed && len(s.Versions) == 1 {
		j.AddWarning(check.Findingf(result.KindVersionUnchanged,
			"%v answered throughout, so the deploy may have done nothing; see --expect-version", s.Versions[0].Version))
	}
}
