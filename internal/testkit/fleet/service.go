package fleet

import (
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// The faults of a new version that drops no connection.
const (
	Slower      Fault = "three times as slow"
	SlowerTail  Fault = "a tenth 20 times as slow"
	BriefOutage Fault = "half a second down"
	MoreErrors  Fault = "5 points more errors"
)

// LatencyShape is how a service's latency is distributed.
type LatencyShape string

// The shapes.
const (
	Steady      LatencyShape = "steady"       // log-normal, with a sigma of 0.15
	HeavyTailed LatencyShape = "heavy-tailed" // Pareto, with an index of 1.5
	TwoHumped   LatencyShape = "two-humped"   // some requests take ten times as long
	Drifting    LatencyShape = "drifting"     // it swings by a quarter, up and down, over a minute or two
)

// Service is an application that was never perfect: its latency varies, it warms up, and it may fail now and then.
type Service struct {
	// ErrorRate is the share of requests that fail all along. With Clumped, that is in stretches of 50 to 250 ms.
	ErrorRate float64
	Clumped   bool
	Shape     LatencyShape
	WarmUp    time.Duration // how long a new process is slower, at first five times

	seenBefore           map[int]bool // the statuses that our requests got before the deploy
	slowShare            float64
	period               time.Duration
	statuses             []int // of its own failures
	outageStatus         int
	nextClump, downUntil time.Duration
	random               *rand.Rand
}

// NewImperfect makes up a run at default settings against a Service. The fault is None or one of the service's.
func NewImperfect(seed uint64, fault Fault, isNoisy bool) *Run {
	random := rand.New(rand.NewPCG(seed, 1))
	s := &Service{
		Shape:      oneOf(random, Steady, HeavyTailed, TwoHumped, Drifting),
		WarmUp:     oneOf(random, 0, between(random, time.Second, 20*time.Second)),
		slowShare:  oneOf(random, 0.02, 0.05, 0.1, 0.3, 0.5),
		period:     between(random, time.Minute, 2*time.Minute),
		statuses:   []int{http.StatusInternalServerError},
		random:     random,
		seenBefore: map[int]bool{},
	}
	if isNoisy {
		s.ErrorRate, s.Clumped = 0.02*random.Float64(), random.IntN(2) == 0
		s.nextClump = s.untilNextClump()
	}
	if random.IntN(4) == 0 {
		s.statuses = append(s.statuses, http.StatusServiceUnavailable)
	}
	s.outageStatus = oneOf(random, http.StatusBadGateway, s.statuses[0])

	r := &Run{Fleet: newFleet(random, None), Service: s, Defaults: true, Instances: random.IntN(2) == 0}
	r.Fault = fault
	r.classes = []class{{
		Class:   history.Class{Name: "fast", Weight: 90},
		latency: between(random, 15*time.Millisecond, 100*time.Millisecond),
	}}
	if random.IntN(2) == 0 {
		r.classes = append(r.classes, class{
			Class: history.Class{Name: "slow", Weight: 10}, latency: 200 * time.Millisecond,
		})
	}
	r.start(seed, defaultLoad(), defaultCriteria())
	return r
}

// ShowedItsErrors reports whether the baseline had some of each kind of the service's errors.
func (s *Service) ShowedItsErrors() bool {
	return !slices.ContainsFunc(s.statuses, func(status int) bool { return !s.seenBefore[status] })
}

const (
	meanClump   = 150 * time.Millisecond
	longestCalm = 200 * time.Second
)

func (s *Service) untilNextClump() time.Duration {
	return time.Duration(min(s.random.ExpFloat64()*float64(meanClump)/s.ErrorRate, float64(longestCalm)))
}

// failure returns the status with which a request fails, or zero. It is asked in order of time.
func (s *Service) failure(f *Fleet, p *process, at, took time.Duration) int {
	for s.Clumped && s.nextClump <= at {
		s.downUntil = s.nextClump + between(s.random, 50*time.Millisecond, 250*time.Millisecond)
		s.nextClump = s.downUntil + s.untilNextClump()
	}
	switch {
	case f.Fault == BriefOutage && f.RolledOut <= at && at < f.RolledOut+500*time.Millisecond:
		return s.outageStatus
	case f.Fault == MoreErrors && p.version == f.newVersion && s.random.Float64() < 0.05:
		return s.statuses[0]
	case at < s.downUntil || !s.Clumped && s.random.Float64() < s.ErrorRate:
		status := oneOf(s.random, s.statuses...)
		s.seenBefore[status] = s.seenBefore[status] || at+took < f.deployAt-tick
		return status
	}
	return 0
}

// work returns how long a process takes over a request.
func (s *Service) work(f *Fleet, p *process, usual, at time.Duration) time.Duration {
	const longest = 3 * time.Second // well within the limit on stalls
	factor := math.Exp(0.15 * s.random.NormFloat64())
	switch {
	case s.Shape == HeavyTailed:
		factor *= math.Exp(s.random.ExpFloat64() / 1.5)
	case s.Shape == TwoHumped && s.random.Float64() < s.slowShare:
		factor *= 10
	case s.Shape == Drifting:
		factor *= 1 + 0.25*math.Sin(2*math.Pi*float64(at+s.period/3)/float64(s.period))
	}
	if age := at - p.from; p.version == f.newVersion && age < s.WarmUp {
		factor *= 5 - 4*float64(age)/float64(s.WarmUp)
	}
	switch {
	case p.version != f.newVersion:
	case f.Fault == Slower:
		factor *= 3
	case f.Fault == SlowerTail && s.random.Float64() < 0.1:
		factor *= 20
	}
	return min(longest, time.Duration(float64(usual)*factor)).Truncate(time.Microsecond)
}
