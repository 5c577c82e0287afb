package loadgen

import (
	"context"
	"sync"

	"github.com/loadcheck/loadcheck/validate/history"
)

// Source is whatever takes part in a run beside the scheduled requests: the users' logins, version polls, streams, a
// deploy, a followed command. It adds to the history with Session.Mark. Every hook is optional. Unless a hook says
// otherwise, its context ends when the run is interrupted or fails.
type Source struct {
	// Before runs before the clock starts, for one source after another. An error ends the run. Of a source whose
	// Before fails or is never reached, only Close runs.
	Before func(context.Context, *Session) error
	// Control runs with the load, and may end it with Session.Stop. The run goes on until it has returned.
	Control func(context.Context, *Session)
	// Beside runs with the load. Its context ends once the load has drained and every Control has returned.
	Beside func(context.Context, *Session)
	// After runs once every Beside has returned, for one source after another. The history so far has been delivered.
	After func(context.Context, *Session)
	// Forget says that nothing from before a horizon will be judged, so that a load without end keeps little.
	Forget func(history.Horizon)
	// Close runs last, however the run ends. It waits for whatever the other hooks started.
	Close func()
	// Watch receives the history, just after the run's own sink.
	Watch history.Sink
}

// sources are a run's, in the order in which they start.
type sources []Source

// before returns the sources that have started.
func (all sources) before(ctx context.Context, s *Session) (sources, error) {
	for i, src := range all {
		if src.Before == nil {
			continue
		}
		if err := src.Before(ctx, s); err != nil {
			return all[:i], err
		}
	}
	return all, nil
}

// watching returns a sink that passes the history to first, and then to the sources.
func (all sources) watching(first history.Sink) history.Sink {
	sinks := history.Tee{first}
	for _, src := range all {
		if src.Watch != nil {
			sinks = append(sinks, src.Watch)
		}
	}
	return sinks
}

// during calls load with Control and Beside running, and returns when all have ended.
func (all sources) during(ctx context.Context, s *Session, load func()) {
	var controlling, beside sync.WaitGroup
	besideCtx, endBeside := context.WithCancel(ctx)
	observed := false
	for _, src := range all {
		if src.Control != nil {
			controlling.Go(func() { src.Control(ctx, s) })
		}
		if src.Beside != nil {
			beside.Go(func() { src.Beside(besideCtx, s) })
		}
		observed = observed || src.Beside != nil || src.After != nil
	}
	load()
	controlling.Wait()
	if observed {
		s.awaitEnd() // the last request may have come due long before
	}
	endBeside()
	beside.Wait()
}

func (all sources) after(ctx context.Context, s *Session) {
	for _, src := range all {
		if src.After != nil {
			s.deliver()
			src.After(ctx, s)
		}
	}
}

// Forget tells the sources that the history before a horizon will not be judged. Call it before the load has ended.
func (s *Session) Forget(horizon history.Horizon) {
	for _, src := range s.cfg.sources {
		if src.Forget != nil {
			src.Forget(horizon)
		}
	}
}

// sideRate is how many polls, and how many fetches of known assets, a run may send in a second. One that awaits a
// deploy may last for weeks, so it sends no more of either than of its requests.
func (w *workload) sideRate() float64 {
	const usual = 20
	if w.Criteria.Awaited {
		return min(usual, max(w.RPS, 1))
	}
	return usual
}

func (all sources) close() {
	for _, src := range all {
		if src.Close != nil {
			src.Close()
		}
	}
}
