package runner

import (
	"context"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// settler ends a run that follows its deploy. It only picks the moment: the
// verdict judges the history.
type settler struct {
	history.Discard
	plan     Plan
	analyzer *verdict.Analyzer

	mu          sync.Mutex
	instances   instanceSet
	disturbance disturbance // the latest
	pending     pending
	slowestOK   time.Duration
}

func newSettler(plan Plan, analyzer *verdict.Analyzer) *settler {
	return &settler{plan: plan, analyzer: analyzer}
}

// settle ends the load once the service has been quiet for long enough, or will
// not be in time. It is called when the deploy has ended.
func (c *settler) settle(ctx context.Context, session *loadgen.Session) {
	deployed, quiet := session.Now(), c.plan.Load.Criteria.StableFor
	giveUp := deployed + c.plan.Deploy.SettleTimeout
	for next := deployed; waitUntil(ctx, session, next); {
		now := session.Now()
		last := c.lastDisturbance(now)
		settled := max(deployed, last.at) + quiet
		if now < settled && now < giveUp {
			next = min(settled, giveUp, now+time.Second)
			continue
		}
		if now < settled {
			session.Mark(history.Mark{Kind: history.GaveUp, Text: last.what})
		}
		session.Stop()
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
func (c *settler) lastDisturbance(now time.Duration) disturbance {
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

// Records implements history.Sink.
func (c *settler) Records(records []history.Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	expected := c.plan.Load.Criteria.ExpectVersion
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
	return nil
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
