package traffic

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic/suspect"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// impliedStall is how long a deploy may hold a request, unless a gate says.
const impliedStall = 5 * time.Second

// KindStall is the kind of what the gate on stalls finds.
const KindStall result.Kind = "stall"

// stallChecker finds the stretches in which requests were held and then
// succeeded, and measures the longest hold.
type stallChecker struct {
	check.Base
	*timeline.Timeline
	retries *retryChecker // it has the events of the stalls that retries explain
	judged  bool
	stalls  timeline.ByClass[[]timeline.Stall]
}

func (c *stallChecker) ImpliedGates() []gate.Gate {
	if !c.Criteria.JudgesDeploy() || c.OnlyStreams() {
		return nil
	}
	return []gate.Gate{gate.Within(gate.Stall, impliedStall)}
}

func (c *stallChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	if subject.Metric != gate.Stall || !c.MeasuresStalls() {
		return m, false
	}
	var longest heldRequest
	for _, class := range c.ClassesOf(subject) {
		if held := c.longestHold(class); held.beyond > longest.beyond {
			longest = held
		}
	}
	if len(c.Classes.All) == 1 {
		longest.class = ""
	}
	return check.Measurement{Value: int64(longest.beyond), Finding: longest.finding()}, true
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
	f := check.Findingf(KindStall, "a stall held %v for %v beyond the usual %v", request, h.beyond, h.usual)
	switch {
	case h.beyond <= 0:
		f.Text = "no request was held"
	case h.beyond < time.Second:
		f.Text = human.Sprintf("no request took more than %v longer than usual", h.beyond)
	}
	return f.WithNext("Start and warm the new version before the old one stops. " +
		"To accept the wait, give --assert 'stall<=TIME'.")
}

func (c *stallChecker) longestHold(class *timeline.Class) heldRequest {
	p := c.Baselines.Of(class)
	if !c.judged {
		// The class may yet prove to be erratic, so only this much is sure.
		if p.Before.Count() == 0 {
			return heldRequest{}
		}
		return heldRequest{beyond: p.Since.Max() - p.SlowestBefore()}
	}
	held := heldRequest{class: class.Name, usual: p.Usual()}
	held.beyond = p.Since.Max() - held.usual
	if c.HasDeploy() {
		return held
	}
	// With no command to date the change, a stall may be its only sign.
	consider := func(took, usual time.Duration) {
		if took-usual > held.beyond {
			held.beyond, held.usual = took-usual, usual
		}
	}
	for _, s := range *c.stalls.Of(class) {
		consider(s.Longest, s.Usual)
	}
	n, median := p.Before.Count(), p.Before.Quantile(0.5)
	if n >= timeline.EnoughBefore && p.Before.AtRank(n-2) <= median+timeline.HeldAtLeast {
		consider(p.Before.Max(), median)
	}
	return held
}

func (c *stallChecker) Judge(s *result.Summary, j *check.Judgement) {
	c.judged = true
	var stretches []timeline.Stall
	slowdowns := 0
	for _, class := range c.Classes.Listed() {
		stalls, slowdown := c.Baselines.Of(class).Stalls.Stalls(&class.Latency)
		stretches = append(stretches, stalls...)
		if slowdown != nil {
			stalls = append(stalls, *slowdown)
		}
		*c.stalls.Of(class) = stalls
		if p := c.Baselines.Of(class); c.HasDeploy() && p.Before.Count() == 0 && p.Usual() > timeline.StallAtLeast {
			what := human.Sprintf("whether %v always takes %v or was held: none ended before the deploy", class.Name,
				p.Usual())
			j.AddUnchecked("stalls_unchecked", what, c.LaterDeploy())
		}
		if slowdown != nil && slowdowns < check.MaxEventsPerKind {
			slowdowns++
			j.AddEvent(slowdown.First, result.EventNote, "slower to the end: %v of %v took up to %v, usually %v",
				human.Plural(slowdown.Held, "request"), class.Name, slowdown.Longest, slowdown.Usual)
		}
	}
	s.Stalls = joinStalls(stretches)
	for i := range s.Stalls {
		s.Stalls[i].Retried = looksRetried(s.Stalls[i], c.retries.suspects().Bursts)
	}

	stalls := slices.DeleteFunc(slices.Clone(s.Stalls), func(stall result.Stall) bool { return stall.Retried })
	top, rest := check.MostSevere(stalls, func(stall result.Stall) int64 { return int64(stall.Length()) })
	for _, stall := range top {
		text := human.Sprintf("stall of %v: %v succeeded but took up to %v",
			stall.Length(), human.Plural(stall.Held, "request"), stall.Longest)
		j.Events = append(j.Events, result.Event{At: stall.Start, End: stall.End, Kind: result.EventStall, Text: text})
	}
	if len(rest) > 0 {
		j.AddEvent(time.Duration(rest[0].Start), result.EventStall, "the first of %v more stalls",
			human.Count(len(rest)))
	}
}

// looksRetried reports whether suspected retries explain most of a stall's requests.
func looksRetried(stall result.Stall, bursts []suspect.Burst) bool {
	const most = 0.8
	var suspected int64
	for _, b := range bursts {
		if b.At >= time.Duration(stall.Start) && b.At-b.Usual <= time.Duration(stall.End) {
			suspected += b.Count
		}
	}
	return float64(suspected) >= most*float64(stall.Held)
}

// joinStalls makes one stall of those that overlap, as several classes' do.
func joinStalls(stretches []timeline.Stall) []result.Stall {
	slices.SortFunc(stretches, func(a, b timeline.Stall) int { return cmp.Compare(a.First, b.First) })
	stalls := []result.Stall{}
	for _, s := range stretches {
		if n := len(stalls); n == 0 || result.Millis(s.First) > stalls[n-1].End {
			stalls = append(stalls, result.Stall{Span: result.Span{Start: result.Millis(s.First)}})
		}
		stall := &stalls[len(stalls)-1]
		stall.End = max(stall.End, result.Millis(s.Released))
		stall.Held += s.Held
		stall.Longest = max(stall.Longest, result.Millis(s.Longest))
	}
	return stalls
}
