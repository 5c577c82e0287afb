// Package poll asks a URL for the service's version, again and again, beside the load.
package poll

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

// When this many polls are being held, the oldest is given up for the next.
const maxInFlight = 100

// Poller polls for one shard.
type Poller struct {
	Shard   history.Shard
	Request source.Request
	Users   *users.Pool // nil if the polls are no user's
	// All shards together poll once in each Period, at a random time within it. A
	// fixed interval would fall in step with the load, and a round-robin balancer
	// would then send every poll to the same replica.
	Period time.Duration

	// A user's cookies could pin the polls to one replica, so they are sent only
	// after a poll without them has been rejected.
	rejected atomic.Bool

	mu       sync.Mutex
	inFlight []*context.CancelFunc // oldest first
}

// Run polls until ctx ends.
func (p *Poller) Run(ctx context.Context, engine source.Engine) {
	var polls sync.WaitGroup
	defer polls.Wait()
	for nth := int64(p.Shard.Index); ; nth += int64(max(p.Shard.Count, 1)) {
		due := time.Duration(nth)*p.Period + rand.N(p.Period).Truncate(time.Microsecond)
		if !engine.SleepUntil(ctx, due) {
			return
		}
		if engine.Now()-due > 2*p.Period {
			continue // a burst of late polls would count one moment many times
		}
		request := p.build(nth)
		polls.Go(func() { p.poll(ctx, engine, request, due) })
	}
}

// build returns the nth poll of the whole run.
func (p *Poller) build(nth int64) source.Request {
	journey := users.Journey{Session: p.Users.Nth(int(nth)), NoCookies: !p.rejected.Load()}
	request := journey.Build(p.Request, source.Turn{Seq: nth, Nth: nth, ID: uuid.NewString()})
	request.Fresh, request.Purpose = true, source.VersionPoll
	return request
}

func (p *Poller) poll(ctx context.Context, engine source.Engine, request source.Request, due time.Duration) {
	pollCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	p.add(&giveUp)
	defer p.remove(&giveUp)

	response := engine.Do(pollCtx, request)
	if response.MayWantLogin() {
		p.rejected.Store(true)
	}
	event := &history.VersionPoll{Due: history.Micros(due)}
	switch {
	case response.Outcome == history.OK:
		event.Version, event.Instance, event.Cache = response.Version, response.Instance, response.Cache
	case response.Reason != history.Interrupted:
		event.Problem = response.Detail
	case ctx.Err() == nil:
		event.Problem = fmt.Sprintf("it was still held when %d later polls were", maxInFlight)
	default:
		return // the run's end cut it short
	}
	engine.Mark(history.Mark{Event: event})
}

func (p *Poller) add(giveUp *context.CancelFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.inFlight) == maxInFlight {
		(*p.inFlight[0])()
		p.inFlight = p.inFlight[1:]
	}
	p.inFlight = append(p.inFlight, giveUp)
}

func (p *Poller) remove(giveUp *context.CancelFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.inFlight, giveUp); i >= 0 {
		p.inFlight = slices.Delete(p.inFlight, i, i+1)
	}
}
