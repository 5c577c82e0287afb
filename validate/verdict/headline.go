package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// headline says in one sentence what happened.
func (r *run) headline(s *result.Summary, all judgement) finding.Finding {
	deciding := slices.DeleteFunc(slices.Clone(all.checks), func(c check) bool { return c.result != s.Verdict })
	switch {
	case s.Verdict == result.Pass:
		return finding.Passed{
			Requests: s.Counts.Started(), Failed: s.Counts.Errors(),
			Unchecked: r.tally.unchecked(), Deploy: s.Deploy != nil,
		}
	case s.Verdict == result.Inconclusive && len(all.missing) > 0:
		return all.missing[0]
	case s.Verdict == result.Inconclusive:
		return deciding[0].found
	}
	for _, c := range deciding {
		if c.headline != nil {
			return c.headline
		}
	}
	// Idle closes are the mildest harm, so anything else that failed comes first.
	for _, c := range deciding {
		if !c.onFailures || s.Counts.Errors() == 0 {
			return c.found
		}
		if !onlyIdleCloses(s) {
			return harm(s)
		}
	}
	return finding.OnlyIdleCloses{Requests: s.Counts.Errors()}
}

// countsFailures reports whether a metric is a number of failed requests.
func countsFailures(metric gate.Metric) bool {
	return slices.Contains([]gate.Metric{gate.Errors, gate.HTTP, gate.Transport, gate.Invalid}, metric)
}

func limitsFailures(g gate.Gate) bool {
	return g.Op.IsUpperBound() && g.Holds(0) && (countsFailures(g.Metric) || g.Metric == gate.Outage)
}

// onlyIdleCloses reports whether requests failed, and all of them on connections
// that had been closed before we wrote.
func onlyIdleCloses(s *result.Summary) bool {
	return s.Counts.Errors() > 0 && !slices.ContainsFunc(s.Failures, func(f result.Failure) bool {
		return f.Outcome.Failed() && f.Cause != history.IdleClose
	})
}

// deployAt is when the deploy command began, or nil.
func deployAt(s *result.Summary) *time.Duration {
	if s.Deploy == nil {
		return nil
	}
	return new(time.Duration(s.Deploy.Start))
}

// harm describes the outages of a run in which requests failed.
func harm(s *result.Summary) finding.Harm {
	longest := slices.MaxFunc(s.Outages, func(a, b result.Outage) int {
		return cmp.Or(cmp.Compare(a.Length(), b.Length()), cmp.Compare(a.Failed, b.Failed))
	})
	h := finding.Harm{
		Longest: outageFinding(longest, s), Outages: s.OutageCount, At: time.Duration(s.Outages[0].Start), DeployAt: deployAt(s),
	}
	var addresses []string
	for _, f := range s.Failures {
		if f.Outcome.Failed() {
			addresses = appendNew(addresses, f.Address)
			h.Losses = append(h.Losses, finding.Loss{Reason: f.Reason, Status: f.Status, Cause: f.Cause, Count: f.Count})
		}
	}
	if len(addresses) == 1 {
		h.Address = addresses[0]
	}
	return h
}
