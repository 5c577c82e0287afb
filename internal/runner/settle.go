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
	for next := deployed; c.waitUntil(ctx, next); {
		now := c.session.Now()
		last := c.lastDisturbance(now)
		settled := max(deployed, last.at) + quiet
		if now < settled && now < giveUp {
			next = min(settled, giveUp, now+time.Second)
			continue
		}
		if now < settled {
			c.session.Mark(history.Mark{Kind: history.GaveUp, Text: last.what})
		}
		c.session.Stop()
		return
	}
}

// disturbance is a sign that the service has not settled. As in the verdict, it
// is dated by its request's due time, and the quiet begins just after.
type disturbance struct {
	at   time.Duration
	what string
}

// lastDisturbance counts a request that is long overdue as one, since it is
// likely to time out after the load has ended.
func (c *conductor) lastDisturbance(now time.Duration) disturbance {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.disturbance
	for _, due := range c.pending.dueBy {
		if due > last.at && now-due > 2*c.slowestOK+time.Second {
			last = disturbance{due, "requests kept hanging"}
		}
	}
	return last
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
		if what != "" && r.Due >= c.disturbance.at {
			c.disturbance = disturbance{r.Due + time.Microsecond, what}
		}
		if c.pending.arrived(r); r.Outcome == validate.OK {
			c.slowestOK = max(c.slowestOK, r.Latency)
		}
	}
}

// pending finds requests in flight as the gaps among those that have ended.
type pending struct {
	next  int64
	dueBy map[int64]time.Duration // by Seq: the due time of a later request
}

func (p *pending) arrived(r *history.Record) {
	if r.Seq < p.next {
		delete(p.dueBy, r.Seq)
		return
	}
	if p.dueBy == nil {
		p.dueBy = map[int64]time.Duration{}
	}
	for ; p.next < r.Seq; p.next++ {
		p.dueBy[p.next] = r.Due
	}
	p.next++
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
