package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/suspect"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// impliedStall is how long a deploy may hold a request, unless a gate says.
const impliedStall = 5 * time.Second

const stallKind result.Kind = "stall"

// stallChecker finds the stretches in which requests were held and then
// succeeded, and measures the longest hold.
type stallChecker struct {
	noChecks
	*run
	retries *retryChecker
	judged  bool
	stalls  byClass[[]stretch]
}

// newStallChecker returns a checker that leaves to retries the stalls that those explain.
func newStallChecker(t *run, retries *retryChecker) *stallChecker {
	return &stallChecker{run: t, retries: retries}
}

func (c *stallChecker) implies() []gate.Gate {
	if !c.Criteria.JudgesDeploy() || c.onlyStreams() {
		return nil
	}
	return []gate.Gate{gate.Within(gate.Stall, impliedStall)}
}

func (c *stallChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	if subject.Metric != gate.Stall || !c.measuresStalls() {
		return m, false
	}
	var longest heldRequest
	for _, class := range c.classesOf(subject) {
		if held := c.longestHold(class); held.beyond > longest.beyond {
			longest = held
		}
	}
	if len(c.classes.all) == 1 {
		longest.class = ""
	}
	return measurement{value: int64(longest.beyond), found: longest.finding()}, true
}

// heldRequest is a request that took longer than its class usually did.
type heldRequest struct {
	class         string // empty if the run has only one
	beyond, usual time.Duration
}

func (h heldRequest) finding() *result.Finding {
	request := "a request"
	if h.class != "" {
		request += " of " + h.class
	}
	f := findingf(stallKind, "a stall held %v for %v beyond the usual %v", request, h.beyond, h.usual)
	switch {
	case h.beyond <= 0:
		f.Text = "no request was held"
	case h.beyond < time.Second:
		f.Text = human.Sprintf("no request took more than %v longer than usual", h.beyond)
	}
	return f.WithNext("Start and warm the new version before the old one stops. " +
		"To accept the wait, give --assert 'stall<=TIME'.")
}

func (c *stallChecker) longestHold(class *class) heldRequest {
	p := c.paces.of(class)
	if !c.judged {
		// The class may yet prove to be erratic, so only this much is sure.
		if p.before.Count() == 0 {
			return heldRequest{}
		}
		return heldRequest{beyond: p.since.Max() - p.slowestBefore()}
	}
	held := heldRequest{class: class.name, usual: p.usual()}
	held.beyond = p.since.Max() - held.usual
	if c.hasDeploy() {
		return held
	}
	// With no command to date the change, a stall may be its only sign.
	consider := func(took, usual time.Duration) {
		if took-usual > held.beyond {
			held.beyond, held.usual = took-usual, usual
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

func (c *stallChecker) judge(s *result.Summary, j *judgement) {
	c.judged = true
	var stretches []stretch
	slowdowns := 0
	for _, class := range c.classes.listed() {
		stalls, slowdown := c.paces.of(class).finder.stalls(&class.Latency)
		stretches = append(stretches, stalls...)
		if slowdown != nil {
			stalls = append(stalls, *slowdown)
		}
		*c.stalls.of(class) = stalls
		if p := c.paces.of(class); c.hasDeploy() && p.before.Count() == 0 && p.usual() > stallAtLeast {
			what := human.Sprintf("whether %v always takes %v or was held: none ended before the deploy", class.name, p.usual())
			j.addUnchecked("stalls_unchecked", what, "a later --deploy-at")
		}
		if slowdown != nil && slowdowns < toldOfEach {
			slowdowns++
			j.addEvent(slowdown.first, result.EventNote, "slower to the end: %v of %v took up to %v, usually %v",
				human.Plural(slowdown.held, "request"), class.name, slowdown.longest, slowdown.usual)
		}
	}
	s.Stalls = joinStalls(stretches)
	for i := range s.Stalls {
		s.Stalls[i].Retried = looksRetried(s.Stalls[i], c.retries.suspects().Bursts)
	}

	stalls := slices.DeleteFunc(slices.Clone(s.Stalls), func(stall result.Stall) bool { return stall.Retried })
	told, rest := gravest(stalls, func(stall result.Stall) int64 { return int64(stall.Length()) })
	for _, stall := range told {
		text := human.Sprintf("stall of %v: %v succeeded but took up to %v",
			stall.Length(), human.Plural(stall.Held, "request"), stall.Longest)
		j.events = append(j.events, result.Event{At: stall.Start, End: stall.End, Kind: result.EventStall, Text: text})
	}
	if len(rest) > 0 {
		j.addEvent(time.Duration(rest[0].Start), result.EventStall, "the first of %v more stalls", human.Count(len(rest)))
	}
}

// looksRetried reports whether suspected retries explain four in five of a
// stall's requests.
func looksRetried(stall result.Stall, bursts []suspect.Burst) bool {
	var suspected int64
	for _, b := range bursts {
		if b.At >= time.Duration(stall.Start) && b.At-b.Usual <= time.Duration(stall.End) {
			suspected += b.Count
		}
	}
	return 5*suspected >= 4*stall.Held
}

// joinStalls makes one stall of those that overlap, as several classes' do.
func joinStalls(stretches []stretch) []result.Stall {
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.first, b.first) })
	stalls := []result.Stall{}
	for _, s := range stretches {
		if n := len(stalls); n == 0 || result.Millis(s.first) > stalls[n-1].End {
			stalls = append(stalls, result.Stall{Span: result.Span{Start: result.Millis(s.first)}})
		}
		stall := &stalls[len(stalls)-1]
		stall.End = max(stall.End, result.Millis(s.released))
		stall.Held += s.held
		stall.Longest = max(stall.Longest, result.Millis(s.longest))
	}
	return stalls
}
