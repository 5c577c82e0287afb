package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// impliedStall is how long a deploy may hold a request, unless a gate says.
const impliedStall = 5 * time.Second

// stallChecker finds the stretches in which requests were held and then
// succeeded, and measures the longest hold.
type stallChecker struct {
	noChecks
	*run
	paces   *byClass[pace]
	timed   bool // a gate needs the longest hold
	changed bool // the change has begun

	judged bool
	stalls byClass[[]stretch]
}

func newStallChecker(r *run, paces *byClass[pace]) *stallChecker {
	return &stallChecker{run: r, paces: paces, timed: r.Criteria.JudgesDeploy() || r.hasGateOn(gate.Stall)}
}

func (c *stallChecker) request(r *request) {
	c.changed = c.changed || c.deployBegun(r.due) || r.showsChange && !c.hasDeploy()
	if r.outcome != history.OK {
		return
	}
	p := c.paces.of(r.class)
	if !r.warmup {
		p.finder.add(r)
	}
	if !c.timed {
		return
	}
	switch {
	case c.changed:
		p.since.Record(r.took())
	case c.deployBegun(r.ended()):
		p.since.Record(r.took())
		p.unfinished = max(p.unfinished, time.Duration(c.deploy.Start)-r.due-r.lag)
	case r.warmup:
		return
	default:
		p.before.Record(r.took())
	}
	p.noteHold(r)
}

func (c *stallChecker) implies() []gate.Gate {
	if !c.Criteria.JudgesDeploy() || c.onlyStreams() {
		return nil
	}
	return []gate.Gate{gate.Within(gate.Stall, impliedStall)}
}

func (c *stallChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	if subject.Metric != gate.Stall || !c.timed {
		return m, false
	}
	var longest finding.Held
	for _, class := range c.classesOf(subject) {
		if held := c.longestHold(class); held.Beyond > longest.Beyond {
			longest = held
		}
	}
	if len(c.tally.classes.all) == 1 {
		longest.Class = ""
	}
	return measurement{value: int64(longest.Beyond), found: longest}, true
}

func (c *stallChecker) longestHold(class *class) finding.Held {
	p := c.paces.of(class)
	if !c.judged {
		// The class may yet prove to be erratic, so only this much is sure.
		if p.before.Count() == 0 {
			return finding.Held{}
		}
		return finding.Held{Beyond: p.since.Max() - p.slowestBefore()}
	}
	held := finding.Held{Class: class.name, Usual: p.usual()}
	held.Beyond = p.since.Max() - held.Usual
	if c.hasDeploy() {
		return held
	}
	// With no command to date the change, a stall may be its only sign.
	consider := func(took, usual time.Duration) {
		if took-usual > held.Beyond {
			held.Beyond, held.Usual = took-usual, usual
		}
	}
	for _, s := range *c.stalls.of(class) {
		consider(s.longest, s.usual)
	}
	n, median := p.before.Count(), p.before.Quantile(0.5)
	if n >= enoughBefore && p.before.AtRank(n-2) <= median+heldAtLeast {
		consider(p.before.Max(), median)
	}
	return held
}

func (c *stallChecker) judge(s *result.Summary) (j judgement) {
	c.judged = true
	var stretches []stretch
	for _, class := range c.tally.classes.listed() {
		stalls, slowdown := c.paces.of(class).finder.finish(&class.latency)
		stretches = append(stretches, stalls...)
		if slowdown != nil {
			stalls = append(stalls, *slowdown)
		}
		*c.stalls.of(class) = stalls
		if p := c.paces.of(class); c.hasDeploy() && p.before.Count() == 0 && p.usual() > stallAtLeast {
			j.skip(finding.SkippedHolds{Class: class.name, Took: p.usual()})
		}
		if slowdown != nil && len(j.story) < toldOfEach {
			found := finding.Slowdown{
				Class: class.name, Requests: slowdown.held, Longest: slowdown.longest, Usual: slowdown.usual,
			}
			j.tell(slowdown.first, result.EventNote, found)
		}
	}
	s.Stalls = joinStalls(stretches)
	for i := range s.Stalls {
		s.Stalls[i].Retried = looksRetried(s.Stalls[i], s.Retries.Bursts)
	}

	stalls := slices.DeleteFunc(slices.Clone(s.Stalls), func(stall result.Stall) bool { return stall.Retried })
	told, rest := gravest(stalls, func(stall result.Stall) int64 { return int64(stall.Length()) })
	for _, stall := range told {
		found := finding.Stall{Length: stall.Length(), Longest: time.Duration(stall.Longest), Held: stall.Held}
		j.story = append(j.story, moment{
			at: time.Duration(stall.Start), until: time.Duration(stall.End), kind: result.EventStall, found: found,
		})
	}
	if len(rest) > 0 {
		j.tell(time.Duration(rest[0].Start), result.EventStall, finding.More{Count: len(rest), Kind: "stalls"})
	}
	return j
}

// looksRetried reports whether suspected retries explain four in five of a
// stall's requests.
func looksRetried(stall result.Stall, bursts []result.RetryBurst) bool {
	var suspected int64
	for _, b := range bursts {
		if b.At >= stall.Start && b.At-b.Usual <= stall.End {
			suspected += b.Count
		}
	}
	return 5*suspected >= 4*stall.Held
}
