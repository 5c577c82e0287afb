package runner

import (
	"context"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// settle ends the load once the service has been quiet for long enough, or will
// not be in time. It only picks the moment: the verdict judges the history.
func (c *conductor) settle(ctx context.Context) {
	deployed, quiet := c.session.Now(), c.Load.Criteria.StableFor
	giveUp := deployed + c.Deploy.SettleTimeout
	settled := func() time.Duration { return max(deployed, c.lastDisturbance().ended) + quiet }
	for c.waitUntil(ctx, min(settled(), giveUp)) {
		switch now := c.session.Now(); {
		case now >= settled():
		case now >= giveUp:
			c.session.Mark(history.Mark{Kind: history.GaveUp, Text: c.lastDisturbance().what})
		default:
			continue
		}
		c.session.Stop()
		return
	}
}

// disturbance is a sign that the service has not settled.
type disturbance struct {
	ended time.Duration
	what  string
}

func (c *conductor) lastDisturbance() disturbance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.disturbance
}

func (c *conductor) noteDisturbances(records []history.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	expected := c.Load.Criteria.ExpectVersion
	for i := range records {
		r := &records[i]
		var what string
		switch {
		case r.Outcome == validate.Unsent:
		case r.Instance != "" && c.instances.add(r.Instance):
			what = "new instances kept appearing"
		case r.Outcome.Failed():
			what = "requests kept failing"
		case expected != "" && r.Version != "" && r.Version != expected:
			what = "an unexpected version kept answering"
		}
		if ended := r.Due + r.Latency + time.Microsecond; what != "" && ended > c.disturbance.ended {
			c.disturbance = disturbance{ended, what}
		}
	}
}

const instanceGeneration = 8192

// instanceSet remembers the instances seen lately. It forgets old ones instead
// of refusing new ones, so that a crash loop still shows when it is full.
type instanceSet struct{ recent, older map[string]bool }

// add reports whether the instance is new.
func (s *instanceSet) add(instance string) bool {
	if s.recent[instance] {
		return false
	}
	known := s.older[instance]
	if s.recent == nil || len(s.recent) == instanceGeneration {
		s.recent, s.older = map[string]bool{}, s.recent
	}
	s.recent[instance] = true
	return !known
}
