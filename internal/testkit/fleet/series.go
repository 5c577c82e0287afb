package fleet

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Next returns a later deploy of the same service, which begins as this run left it. Its clock starts at this run's
// end. The same seed gives the same deploy and the same requests.
func (r *Run) Next(seed uint64) *Run {
	random := rand.New(rand.NewPCG(seed, 2))
	f := &Fleet{
		Fault: pickFault(random), Pins: r.Pins, RoundRobin: r.RoundRobin, Alone: r.Alone, shares: r.shares,
		deployAt: between(random, 20*time.Second, time.Minute).Truncate(time.Second), random: random,
		oldVersion: r.newVersion, newVersion: fmt.Sprint("v", r.deploys+3), deploys: r.deploys + 1,
	}
	for _, lives := range r.replicas {
		var left []*process
		for _, p := range lives {
			if p.until > r.End {
				left = append(left, p.since(r.End))
			}
		}
		f.replicas = append(f.replicas, left)
	}
	next := &Run{Fleet: f, Start: r.Start, Instances: r.Instances, ShowsVersion: r.ShowsVersion, classes: r.classes}
	next.Start.Time = r.Start.Time.Add(r.End)
	if r.Service != nil {
		f.Fault = None
	}
	f.rollOut()
	if r.Service != nil {
		service := *r.Service
		service.random, service.seenBefore, service.downUntil = random, map[int]bool{}, 0
		service.nextClump = service.untilNextClump()
		next.Service, f.Fault = &service, oneOf(random, None, None, None, None, Slower, BriefOutage, MoreErrors)
	}
	return next
}

// since returns a copy whose times count from origin.
func (p process) since(origin time.Duration) *process {
	for _, at := range []*time.Duration{&p.from, &p.until, &p.readyAt, &p.heldUntil, &p.killedAt} {
		*at -= origin
	}
	return &p
}
