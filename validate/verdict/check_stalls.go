package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/validate"
)

// stallChecker finds the stretches in which requests were held and then succeeded.
type stallChecker struct {
	noChecks
	*run
	finders byClass[stallFinder]
}

func newStallChecker(r *run) *stallChecker { return &stallChecker{run: r} }

func (c *stallChecker) request(r *request) {
	if r.outcome == validate.OK && !r.warmup {
		c.finders.of(r.class).add(r)
	}
}

func (c *stallChecker) judge(s *Summary) (j judgement) {
	var stretches []stretch
	for _, class := range c.tally.classes.listed() {
		stalls, slowdown := c.finders.of(class).finish(&class.latency)
		stretches = append(stretches, stalls...)
		if slowdown != nil && len(j.story) < toldOfEach {
			found := finding.Slowdown{Class: class.name, Requests: slowdown.held, Longest: slowdown.longest, Usual: slowdown.usual}
			j.tell(slowdown.first, EventNote, found)
		}
	}
	s.Stalls = joinStalls(stretches)
	for i := range s.Stalls {
		s.Stalls[i].Retried = looksRetried(s.Stalls[i], s.Retries.Bursts)
	}

	stalls := slices.DeleteFunc(slices.Clone(s.Stalls), func(stall Stall) bool { return stall.Retried })
	told, rest := gravest(stalls, func(stall Stall) int64 { return int64(stall.length()) })
	for _, stall := range told {
		found := finding.Stall{Length: stall.length(), Longest: time.Duration(stall.Longest), Held: stall.Held}
		j.tell(time.Duration(stall.Start), EventStall, found)
	}
	if len(rest) > 0 {
		j.tell(time.Duration(rest[0].Start), EventStall, finding.More{Count: len(rest), Kind: "stalls"})
	}
	return j
}

// looksRetried reports whether suspected retries explain four in five of a
// stall's requests.
func looksRetried(stall Stall, bursts []RetryBurst) bool {
	var suspected int64
	for _, b := range bursts {
		if b.At >= stall.Start && b.At-b.Usual <= stall.End {
			suspected += b.Count
		}
	}
	return 5*suspected >= 4*stall.Held
}
