package suspect

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A restart must be e to this power times likelier than chance, after
	// allowing for all the instants at which one might have been found.
	minEvidence = 5
	// A request is named if it is at least this likely to have been restarted.
	minPosterior = 0.8
	// A burst needs a request that lost this much of a service time, and at
	// least minLoss seconds.
	minReach = 0.2
	minLoss  = 0.05
	// A hiccup of the machine can be as long as a service time below briefService
	// seconds. Its other signs show only among briefMinRequests or more.
	briefService     = 0.25
	briefMinRequests = 8
	// HAProxy waits this many seconds before it tries the same server again.
	retryDelay = 1
	// How many times over one window's samples may be visited, which keeps time
	// linear however strange the latencies.
	maxVisits = 30
	// Small windows, where that would be too few, may have this many visits.
	minVisits = 200_000
	// The restarted requests end within this many of their deviations of one instant.
	endsWithin = 4
)

// burst is a restart that fits one class's latencies. Times are seconds.
type burst struct {
	class          int
	at, margin     float64 // the restart, and how far off that may be
	span           float64 // how far apart its requests started
	usual, longest float64
	count          int
	members        []Request // up to MaxListed
}

// search examines the instants in [from, to) of one window.
type search struct {
	baseline
	class    int
	samples  []sample // by start
	from, to float64
	visits   int
}

// restart is the hypothesis that a share of the requests in flight at an
// instant began again.
type restart struct {
	at, share float64
	mode      mode    // the service time that suggested it
	slack     float64 // seconds by which restarting them all spreads their ends
	evidence  float64 // the logarithm of its likelihood over that of no restart
	members   []*sample
}

func (r *restart) sigma(m mode) float64 { return math.Hypot(m.sigma, r.slack/m.centre) }

// spread is the deviation, in seconds, of the restarted requests' ends.
func (r *restart) spread() float64 { return r.sigma(r.mode) * r.mode.centre }

func (s *search) run(d *Detector) {
	slices.SortFunc(s.late, func(a, b sample) int { return cmp.Compare(a.end(), b.end()) })
	for _, h := range s.releases() {
		if h.from >= s.from && h.from < s.to {
			d.addHold(h)
		}
	}
	if s.obstacle != none {
		return
	}
	for _, guess := range s.guesses() {
		if s.visits > max(minVisits, maxVisits*len(s.samples)) {
			return
		}
		if r := s.best(guess); s.convincing(r) {
			s.record(d, r)
		}
	}
}

// guesses returns the instants one service time before late requests ended
// together, those with the most such requests first.
func (s *search) guesses() []restart {
	const slackSeconds, slackShare = 0.006, 0.002 // the least slack: a time, plus a share of the service time
	var all []restart
	for _, m := range s.modes {
		if !s.common(m) || m.centre < minService {
			continue
		}
		next := math.Inf(-1)
		for _, late := range s.late {
			r := restart{at: late.end() - m.centre, mode: m, slack: slackSeconds + slackShare*m.centre}
			if r.at < next || r.at-late.start < max(minReach*m.centre, minLoss) {
				continue
			}
			next = r.at + r.spread()
			// Until it is fitted, a guess's evidence is how many requests ended together.
			r.evidence = s.endedNear(late.end(), endsWithin*r.spread())
			if r.evidence >= 2 && r.at >= s.from-endsWithin*r.spread() && r.at < s.to {
				all = append(all, r)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b restart) int { return cmp.Compare(b.evidence, a.evidence) })
	return all
}

// endedNear counts the late requests that ended within reach of an instant.
// It is zero where a long tail puts as many on both sides.
func (s *search) endedNear(at, reach float64) float64 {
	const deviations = 5 // of a Poisson count, by which a peak must stand out
	around := func(at float64) float64 { return float64(len(between(s.late, sample.end, at-reach, at+reach))) }
	here, beside := around(at), min(around(at-2*reach), around(at+2*reach))
	if beside >= briefMinRequests && here < beside+deviations*math.Sqrt(beside) {
		return 0
	}
	return here
}

// best fits a guess, allowing more slack for as long as that fits better: a
// busy proxy takes a while to restart many requests.
func (s *search) best(guess restart) restart {
	const (
		widen    = 2.5   // the factor from one slack to the next
		maxSlack = 0.025 // of the service time
		minGain  = 1     // in evidence, for which a wider slack is taken
	)
	best := s.fit(guess)
	for len(best.members) >= 2 && best.slack < best.mode.centre*maxSlack {
		wider := best
		wider.slack *= widen
		if wider = s.fit(wider); wider.evidence < best.evidence+minGain {
			break
		}
		best = wider
	}
	return best
}

// fit finds a restart's instant and share by expectation-maximisation.
func (s *search) fit(r restart) restart {
	const firstShare, rounds = 0.4, 4
	r.share = firstShare
	for range rounds {
		if s.step(&r); len(r.members) == 0 {
			break
		}
	}
	return r
}

func (s *search) step(r *restart) {
	const (
		lookBack    = 3   // service times, in which a request in flight may have begun
		minSurvival = 0.1 // the chance of being in flight, however old a request is
		maxShare    = 0.9 // some always stay on a healthy replica
	)
	_, longest := s.serviceTimes()
	exposed := between(s.samples, startOf, r.at-lookBack*longest.centre-retryDelay, r.at)
	s.visits += len(exposed)
	r.evidence, r.members = 0, nil
	var inFlight, restarted, near, shift float64
	for i := range exposed {
		x := &exposed[i]
		if x.taken || x.end() <= r.at {
			continue
		}
		age, again := r.at-x.start, x.end()-r.at
		// A request can outlive its service time by waiting for the proxy's delay,
		// or by having been restarted before.
		odds := r.share * max(s.survival(age), minSurvival) * s.restartDensity(r, again) / s.density(x.took)
		posterior := odds / (odds + 1 - r.share)
		r.evidence += math.Log(odds + 1 - r.share)
		inFlight++
		restarted += posterior
		if off := again - r.mode.centre; math.Abs(off) < endsWithin*r.spread() {
			near += posterior
			shift += posterior * off
		}
		// What arrives while the proxy is busy restarting is delayed, but runs once.
		if posterior >= minPosterior && age > max(r.spread(), 2*r.slack) {
			r.members = append(r.members, x)
		}
	}
	if near > 0 {
		r.at += shift / near
		r.share = min(restarted/inFlight, maxShare)
	}
}

// restartDensity is how likely a second attempt is to take this long. It is a mixture,
// so that a few may straggle.
func (s *search) restartDensity(r *restart, took float64) float64 {
	const stragglers, straggle = 0.05, 4 // their share, and how many times the slack they have
	sum := 0.0
	for _, m := range s.modes {
		if s.common(m) {
			sum += (1-stragglers)*m.density(took, r.sigma(m)) +
				stragglers*m.density(took, math.Hypot(m.sigma, straggle*r.slack/m.centre))
		}
	}
	return sum
}

func (s *search) convincing(r restart) bool {
	const (
		resolution    = 2.5  // deviations between instants that count as separate tests
		overSlowdown  = 2    // the evidence by which a restart must beat a slowdown
		nearBy, farBy = 3, 7 // deviations from the common end, between which its neighbours end
	)
	if len(r.members) < 2 || r.mode.centre < briefService && len(r.members) < briefMinRequests {
		return false
	}
	instants := max(s.samples[len(s.samples)-1].start/(resolution*r.spread()), 1)
	first, last := r.members[0], r.members[len(r.members)-1]
	if r.evidence < minEvidence+math.Log(instants) || r.at-first.start < max(minReach*r.mode.centre, minLoss) ||
		last.start-first.start < 2*r.spread() || r.evidence < s.slowdownEvidence(r)+overSlowdown {
		return false
	}
	// In a slow spell or a draining queue, late requests end just before and just
	// after these as well.
	end, neighbours := r.at+r.mode.centre, 0
	for _, x := range between(s.late, sample.end, end-farBy*r.spread(), end+farBy*r.spread()) {
		if math.Abs(x.end()-end) > nearBy*r.spread() && x.start < last.start && x.end() > r.at {
			neighbours++
		}
	}
	return 2*neighbours <= len(r.members)
}

// slowdownEvidence weighs a rival explanation: that everything which started
// among the restart's requests was slower by one factor.
func (s *search) slowdownEvidence(r restart) float64 {
	first, last := r.members[0], r.members[len(r.members)-1]
	among := between(s.samples, startOf, first.start, math.Nextafter(last.start, math.Inf(1)))
	mean := 0.0
	for _, x := range among {
		mean += math.Log(x.took) / float64(len(among))
	}
	slower, evidence := mode{centre: math.Exp(mean), share: 1}, 0.0
	for _, x := range among {
		evidence += math.Log(slower.density(x.took, r.sigma(r.mode)) / s.density(x.took))
	}
	return evidence
}

// record files a convincing restart, as a burst or as the hold that its shape
// shows it to be.
func (s *search) record(d *Detector, r restart) {
	for _, x := range r.members {
		x.taken = true
	}
	r.members = withoutNewArrivals(r)
	n := len(r.members)
	// The instant is known to two standard errors, and half a deviation for the model.
	const standardErrors, modelError = 2, 0.5
	b := burst{
		class: s.class, at: r.at, count: n, usual: r.mode.centre,
		margin: together + r.spread()*(modelError+standardErrors/math.Sqrt(float64(n))),
		span:   r.members[n-1].start - r.members[0].start,
	}
	for _, x := range r.members {
		request := x.request(s.class)
		b.longest = max(b.longest, request.Latency.Seconds())
		if len(b.members) < MaxListed {
			b.members = append(b.members, request)
		}
	}
	switch at, released := releasedAt(r); {
	case released:
		d.addHold(hold{kind: queued, from: at - b.margin/2, to: at + b.margin/2, span: b.span})
	case s.unlikeARestart(r):
		d.addHold(hold{kind: queued, from: b.at - b.margin, to: b.at + b.margin, span: b.span})
	default:
		d.addBurst(b)
	}
}
