package loadgen

import (
	"context"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// maxRelayLag is how old the news of a remote load may be, and still show whether the service has settled.
const maxRelayLag = 5 * time.Second

// Remote is a load that other processes send.
type Remote interface {
	// Launch returns when request 0 is due, by this machine's clock. It returns the zero time if the load cannot
	// begin, and Gather then says why. An error means that there is nothing to gather.
	Launch(context.Context) (time.Time, error)
	// Gather passes on the load's history as it comes. Cancelling ctx interrupts the load.
	Gather(ctx context.Context, sink history.Sink) error
	// Stop ends the load cleanly, soon.
	Stop()
	// Lag returns how far the history that has been gathered is behind the load.
	Lag() time.Duration
}

// Relay is Run for a load that is sent elsewhere. Only the Config's own Sources run here, and their marks join the
// load's history. A load with no duration ends once each Control has returned.
func Relay(ctx context.Context, cfg Config, remote Remote, sink history.Sink) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	w := &workload{Config: &cfg, sources: cfg.Sources, secrets: newRedactor(&cfg)}
	r := &relay{remote: remote, started: make(chan struct{})}
	r.Session = &Session{cfg: w, cancel: fail, stopped: make(chan struct{}, 1)}
	defer w.sources.close()
	if _, err := w.sources.before(ctx, r.Session); err != nil {
		return err
	}
	r.sink = lagAware{w.sources.watching(sink), remote}
	var err error
	if w.StartAt, err = remote.Launch(ctx); err != nil {
		return err
	}
	return r.run(ctx)
}

// relay is a Session with no lanes.
type relay struct {
	*Session
	remote  Remote
	started chan struct{} // the history's start has been passed on
	ending  *history.End  // held back until the sources are done
}

func (r *relay) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	gathering, gathered := context.WithCancel(context.Background())
	done := make(chan struct{})
	helpers.Go(func() {
		select {
		case <-r.started:
			r.deliverUntil(done)
		case <-done:
		}
	})
	helpers.Go(func() {
		defer gathered()
		r.fail(r.remote.Gather(ctx, remoteSink{r}))
	})
	if !r.cfg.StartAt.IsZero() {
		r.accompany(ctx, gathering)
	}
	<-gathering.Done()
	close(done)
	helpers.Wait()
	select {
	case <-r.started:
	default:
		return r.err
	}
	r.cfg.sources.after(ctx, r.Session)
	r.deliver()
	if r.ending != nil {
		r.ending.Interrupted = r.ending.Interrupted || ctx.Err() != nil
		r.fail(r.sink.End(*r.ending))
	}
	return r.err
}

// accompany runs the sources beside the load, and returns when both have ended.
func (r *relay) accompany(ctx, gathering context.Context) {
	select {
	case <-time.After(time.Until(r.cfg.StartAt)):
	case <-ctx.Done():
		return
	}
	r.startClock()
	var controlling, beside sync.WaitGroup
	besideCtx, endBeside := context.WithCancel(ctx)
	for _, src := range r.cfg.sources {
		if src.Control != nil {
			controlling.Go(func() { src.Control(ctx, r.Session) })
		}
		if src.Beside != nil {
			beside.Go(func() { src.Beside(besideCtx, r.Session) })
		}
	}
	beside.Go(func() {
		select {
		case <-r.stopped:
			r.remote.Stop()
		case <-gathering.Done():
		}
	})
	controlling.Wait()
	if r.cfg.Duration == 0 {
		r.Stop()
	}
	<-gathering.Done()
	endBeside()
	beside.Wait()
}

// remoteSink takes the remote load's history.
type remoteSink struct{ *relay }

// Start describes the run as it was asked for here. The senders know nothing of its commands, and may have been given
// a duration only as a limit.
func (r remoteSink) Start(start history.Start) error {
	start.Criteria, start.Load.Duration = r.cfg.criteria(), r.cfg.Duration
	if !r.cfg.StartAt.IsZero() {
		start.Time = r.cfg.StartAt.UTC().Truncate(time.Microsecond)
	}
	err := r.sink.Start(start)
	if err == nil {
		close(r.started)
	}
	return err
}

func (r remoteSink) Records(records []history.Record) error {
	r.pass(func() error { return r.sink.Records(records) })
	return nil
}

func (r remoteSink) Mark(mark history.Mark) error {
	r.pass(func() error { return r.sink.Mark(mark) })
	return nil
}

func (r remoteSink) End(end history.End) error {
	r.ending = &end
	return nil
}

// pass lets the sources' marks go first. If the sink fails, the load is interrupted and its history is still gathered.
func (r remoteSink) pass(part func() error) {
	r.deliver()
	r.delivering.Lock()
	defer r.delivering.Unlock()
	r.fail(part())
}

// lagAware keeps news that is late from counting as a service that did not settle.
type lagAware struct {
	history.Sink
	remote Remote
}

func (s lagAware) Mark(mark history.Mark) error {
	if mark.Kind == history.GaveUp && s.remote.Lag() > maxRelayLag {
		mark.Kind = history.Incomplete
		mark.Text = "the shards' logs came too late to tell whether the service had settled: give --dur"
	}
	return s.Sink.Mark(mark)
}
