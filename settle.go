package loadcheck

import (
	"context"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// askEvery is how often the checkers are asked whether the service has settled.
const askEvery = 100 * time.Millisecond

// settler ends a run that follows its deploy. It only picks the moment: the
// checkers say what they wait for, and the verdict judges the history.
type settler struct {
	analyzer *verdict.Analyzer
	timeout  time.Duration
}

func newSettler(plan Plan, analyzer *verdict.Analyzer) *settler {
	return &settler{analyzer: analyzer, timeout: plan.Deploy.SettleTimeout}
}

// settle is called when the deploy has ended, and returns when it has ended the load.
func (s *settler) settle(ctx context.Context, session *loadgen.Session) {
	deployed := session.Now()
	for waitUntil(ctx, session, session.Now()+askEvery) {
		if s.done(deployed, session.Now(), session.Mark) {
			session.Stop()
			return
		}
	}
}

// done reports whether the load should end now. If time is up while the service
// is still in trouble, it marks that the run gave up. If only evidence is lacking
// by then, the verdict will say which.
func (s *settler) done(deployed, now time.Duration, mark func(history.Mark)) bool {
	settled, trouble := s.analyzer.Settled(now)
	if settled {
		return true
	}
	if now < deployed+s.timeout {
		return false
	}
	if trouble != "" {
		mark(history.Mark{At: now, Kind: history.GaveUp, Text: trouble})
	}
	return true
}
