package notice

import (
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
)

const (
	// signAlpha is about the chance that values which were there all along seem to have arrived.
	signAlpha = 1e-6
	// A value that has not proved to be new in this time is taken for one that is rare.
	arrivalPatience = 2 * time.Minute
	maxArrivals     = 64
	maxValues       = 256
)

// population is the values that one trait has had, such as the ids of a service's instances.
//
// A value may be unknown only because no request had reached it, or because every answer has another. To tell those
// from a deploy it counts picks, the sightings for which the balancer was free to choose.
type population struct {
	values      map[string]*value
	picks       int64
	epoch       int64         // the pick from which the present values have all been there
	latest      *value        // of the latest sighting
	arrivals    []*value      // those that no deploy accounts for, the oldest first
	arrived     time.Duration // when any last did
	arrivedPick int64
	foundPick   int64 // the last that met an unknown value
}

type value struct {
	name      string
	last      time.Duration
	lastPick  int64
	widestGap int64 // in picks
	gone      bool
	old       bool // it was there before the latest deploy

	arrival
}

// arrival is a value's first coming, or its return.
type arrival struct {
	at      time.Duration
	follows time.Duration // the sighting before it, of any value
	// It had been absent from one pick up to another, and has had so many since.
	absentFrom, firstPick, picks int64
	// sinceLast counts the picks since the arrival before it.
	sinceLast int64
	// wait counts those since a pick last met an unknown value, if that is how this one came.
	wait int64
}

// add takes a sighting, and returns its value if that was never seen before.
func (p *population) add(name string, at time.Duration, isPick bool, quiet time.Duration) (unknown *value) {
	v := p.values[name]
	if v == nil {
		v = &value{name: name, lastPick: p.picks}
		p.remember(v)
		p.arrive(v, at, p.epoch)
		if unknown = v; isPick {
			v.wait, p.foundPick = p.picks+1-p.foundPick, p.picks+1
		}
	} else if p.isGone(v, at, quiet) {
		p.arrive(v, at, max(p.epoch, v.lastPick))
	}
	if isPick {
		p.picks++
		v.picks++
		v.widestGap, v.lastPick = max(v.widestGap, p.picks-v.lastPick), p.picks
	}
	v.last, v.gone, p.latest = max(v.last, at), false, v
	return unknown
}

// remember makes room by forgetting the value that was seen longest ago.
func (p *population) remember(v *value) {
	if len(p.values) == maxValues {
		stalest := p.latest
		for _, other := range p.values {
			if other.last < stalest.last {
				stalest = other
			}
		}
		delete(p.values, stalest.name)
	}
	p.values[v.name] = v
}

func (p *population) arrive(v *value, at time.Duration, absentFrom int64) {
	v.arrival = arrival{at: at, follows: at, absentFrom: absentFrom, firstPick: p.picks}
	v.sinceLast, p.arrivedPick = p.picks-p.arrivedPick, p.picks
	if p.latest != nil {
		v.follows = min(at, p.latest.last)
	}
	p.arrivals = slices.DeleteFunc(p.arrivals, func(other *value) bool { return other == v })
	p.arrivals = append(p.arrivals[max(0, len(p.arrivals)-maxArrivals):], v)
	p.arrived = max(p.arrived, at)
}

// isGone reports whether a value has been absent for far longer than it ever was.
func (p *population) isGone(v *value, now, quiet time.Duration) bool {
	missed := p.picks - v.lastPick
	return v.gone || now-v.last > quiet && missed > max(timeline.GoneAnswers, timeline.GoneFactor*v.widestGap)
}

// newcomer returns the first of the latest arrivals, if they are picked too often to have been there before. It
// leaves out those that have not answered for leastLife.
//
// If a value was there all along, its picks are spread evenly, and all of them falling in the last part has a known
// chance. Fisher's method combines those chances, and each group pays for the ways in which it could have been chosen.
func (p *population) newcomer(now, leastLife time.Duration) (first *value) {
	p.arrivals = slices.DeleteFunc(p.arrivals, func(v *value) bool { return now-v.at > arrivalPatience })
	if len(p.arrivals) == 0 {
		return nil
	}
	var present, tested, evidence float64
	for _, v := range p.values {
		if v.lastPick >= p.epoch {
			present++
		}
	}
	least := math.Log(signAlpha)
	for _, v := range slices.Backward(p.arrivals) {
		if v.picks < 2 || v.last-v.at < leastLife {
			continue
		}
		tested++
		evidence += float64(v.picks-1) * math.Log(float64(p.picks-v.absentFrom)/float64(p.picks-v.firstPick))
		chance := math.Log(mathext.GammaIncRegComp(tested, evidence)) +
			combin.LogGeneralizedBinomial(max(present, tested), tested)
		if chance <= least {
			first, least = v, chance
		}
	}
	return first
}

// influx returns the first of the latest unknown values, if they come too fast to have been there before. That shows
// instances which are too many or too brief to be picked twice.
//
// Among values that were there all along, an unknown one only ever gets rarer. So those that follow the first are at
// least as likely to fall in the wait before it as in as many picks after it.
func (p *population) influx() (first *value) {
	var later float64
	least := math.Log(signAlpha)
	for _, v := range slices.Backward(p.arrivals) {
		if v.wait == 0 {
			continue
		}
		since := float64(p.picks - v.firstPick)
		if chance := later * math.Log(since/(since+float64(v.wait-1))); chance <= least {
			first, least = v, chance
		}
		later++
	}
	return first
}

// isUnexpected reports whether a value came after a silence, or long after the others had all been met.
func (p *population) isUnexpected(v *value) bool {
	const silence, picksForEach = 5 * time.Second, 5
	met := 0
	for _, other := range p.values {
		if other.at < v.at && other.lastPick >= v.firstPick-v.sinceLast {
			met++
		}
	}
	isReturn := v.absentFrom > p.epoch
	return !isReturn && (v.at-v.follows > silence || v.sinceLast >= max(timeline.GoneAnswers, picksForEach*int64(met)))
}

// beginDeploy tells the values from before a time from those that come with the deploy.
func (p *population) beginDeploy(at time.Duration) {
	for _, v := range p.values {
		if v.old = v.at < at; !v.old {
			v.widestGap = 0 // its absence before a rollback says nothing of its share
		}
	}
	p.arrivals = slices.DeleteFunc(p.arrivals, func(v *value) bool { return v.old })
}

// accept puts the arrivals down to the deploy in hand.
func (p *population) accept() {
	for _, v := range p.arrivals {
		p.epoch, v.old, v.widestGap = max(p.epoch, v.firstPick), false, 0
	}
	p.arrivals = nil
}

// dropBrief forgets the values that answered for less than some time, so that they do not hide those that followed.
func (p *population) dropBrief(life time.Duration) {
	isBrief := func(v *value) bool { return v.last-v.at < life }
	p.arrivals = slices.DeleteFunc(p.arrivals, isBrief)
	maps.DeleteFunc(p.values, func(_ string, v *value) bool { return isBrief(v) && v != p.latest })
}

// retire takes the values that have not been seen since a time for gone.
func (p *population) retire(since time.Duration) {
	for _, v := range p.values {
		v.gone = v.last < since && v != p.latest
	}
}

// isMixed reports whether values from before the deploy still answer beside ones that came with it.
func (p *population) isMixed(now, quiet time.Duration) bool {
	var hasOld, hasNew bool
	for _, v := range p.values {
		if !p.isGone(v, now, quiet) {
			hasOld, hasNew = hasOld || v.old, hasNew || !v.old
		}
	}
	return hasOld && hasNew
}

// latestOld returns the value from before the deploy that was seen last. It has no name if there is none.
func (p *population) latestOld() *value {
	latest := &value{last: math.MinInt64}
	for _, v := range p.values {
		if v.old && v.last > latest.last {
			latest = v
		}
	}
	return latest
}
