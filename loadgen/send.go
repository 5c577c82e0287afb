package loadgen

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// A step that finds every slot taken tries again this often.
const slotRetry = time.Millisecond

// newExchange turns the request of one turn into what a pool sends. Every request passes through here, whatever it is
// for. The caller adds the record and the times.
func (w *workload) newExchange(request *source.Request, kind routeKind) (x pool.Exchange, err error) {
	if request.Baseline && !request.OnlyReads() {
		return x, errNotSafe
	}
	if rpc.IsCall(*request) {
		if *request, err = w.grpc.Encode(*request); err != nil {
			return x, err
		}
	}
	if request.Destination == nil || kind != scheduled {
		if request.Destination, err = w.destination(request, kind); err != nil {
			return x, err
		}
	}
	x.Route, x.Expect, x.Endpoint, x.Varies = request.Destination.Route, request.Expect, request.Endpoint, true
	x.Request, err = request.Destination.NewRequest(request.Method, request.Target, request.Header, request.Body)
	return x, err
}

// await sends an exchange and waits for its response. It returns nil if ctx ends first.
func (w *workload) await(ctx context.Context, p *pool.Pool, x *pool.Exchange, r *source.Request) *source.Response {
	r.ShowBody = w.Transcript != nil
	x.Reply = pool.NewReply(r)
	p.Send(x)
	select {
	case <-x.Reply.Done:
		if x.Reply.Released != nil {
			<-x.Reply.Released
		}
		return &x.Reply.Response
	case <-ctx.Done():
		return nil
	}
}

// start sends a request of the mix that has its slot, and reports whether it found no idle connection. Unless the
// request has hooks or steps, which wait for its response, the pool passes its record straight to Emit.
func (l *lane) start(entry schedule.Entry, now time.Duration) (foundNone bool) {
	kind := l.mix[entry.Kind]
	if kind.awaited {
		l.startJourney(entry)
		return false
	}
	step, id := &kind.steps[0], l.ids.next()
	x := pool.Exchange{Route: step.Destination.Route, Request: kind.fixed, Expect: step.Expect, Endpoint: step.Endpoint}
	if step.Vary != nil {
		request := step.For(Turn{Seq: entry.Seq, Nth: entry.Nth, ID: id})
		var err error
		if x, err = l.cfg.newExchange(&request, scheduled); err != nil {
			if !errors.Is(err, errNotSafe) {
				detail := l.cfg.secrets.Scrub(err.Error())
				l.fail(fmt.Errorf("request %d (%s): %s", entry.Seq, step.Class, detail))
				l.skip(entry, history.Local, detail)
			}
			l.Release()
			return false
		}
		now = l.Now() // building it took our time, not the server's
	}
	l.beginRecord(&x.Record, entry, id)
	x.Start, x.Lag = now, now-entry.Due
	return l.pool.Send(&x)
}

// journeyRun is one sending of an awaited request's steps, in a goroutine of its own.
type journeyRun struct {
	*lane
	record   history.Record // of the present step, as far as it is known before sending
	exchange pool.Exchange  // of the present step, if it was sent
	lastHop  *wire.Request  // what gave its response, after any redirects
	withheld bool           // the present step turned out to be one that the baseline must not get
}

// startJourney sends the steps of a request, the first of which has its slot already.
func (l *lane) startJourney(entry schedule.Entry) {
	j := &journeyRun{lane: l}
	l.beginRecord(&j.record, entry, l.ids.next())
	l.journeys.Go(func() { j.sendSteps(l.mix[entry.Kind], entry.Nth) })
}

func (j *journeyRun) sendSteps(kind *mixEntry, nth int64) {
	journey := &users.Journey{}
	if kind.inSession {
		journey = j.users.Begin(kind.journeys.Add(1) - 1)
	}
	defer journey.End()
	for i := range kind.steps {
		response := journey.Send(&kind.steps[i], Turn{Seq: j.record.Seq, Nth: nth, ID: j.record.ID}, j.sendStep)
		if j.withheld {
			return
		}
		response.Continues = response.Outcome == history.OK && i+1 < len(kind.steps)
		j.emitStep(response)
		if !response.Continues || !j.awaitStep(&kind.steps[i+1], response.Due+response.Latency) {
			return
		}
	}
}

// sendStep sends a step that has its slot, and waits for its end.
func (j *journeyRun) sendStep(request source.Request) *source.Response {
	x := &j.exchange
	var err error
	if *x, err = j.cfg.newExchange(&request, scheduled); err != nil {
		j.Release()
		*x, j.withheld = pool.Exchange{}, errors.Is(err, errNotSafe)
		return unsent(j.record, history.Local, err.Error())
	}
	x.Record, x.Start = j.record, j.Now()
	if j.cfg.Once { // it has no schedule to be late for
		x.Due = x.Start
	}
	x.Lag = x.Start - x.Due
	if request.Chain != nil {
		defer j.Release() // the pool leaves that to us
	}
	var response *source.Response
	response, j.lastHop = j.follow(context.Background(), j.pool, x, &request, scheduled) // the pool sees to an interrupt
	return response
}

// awaitStep waits until the next step is due and has a slot. If it cannot be sent, awaitStep emits its record and
// reports false.
func (j *journeyRun) awaitStep(step *users.Step, previousEnd time.Duration) bool {
	j.exchange, j.lastHop = pool.Exchange{}, nil
	record := &j.record
	record.Step++
	record.ID, record.Class = uuid.NewString(), step.Class
	record.Due = (previousEnd + step.After).Truncate(time.Microsecond)
	record.Warmup = record.Due < j.cfg.Warmup
	if !j.SleepUntil(j.uninterrupted, record.Due) {
		j.emitStep(unsent(*record, history.Interrupted, waitingToStart))
		return false
	}
	for !j.takeSlot() {
		if j.Now()-record.Due > j.cfg.MaxLag {
			j.emitStep(unsent(*record, history.Saturated, allSlotsTaken))
			return false
		}
		time.Sleep(slotRetry)
	}
	return true
}

// emitStep emits a step's record, which its hooks may have changed.
func (j *journeyRun) emitStep(response *source.Response) {
	record := &response.Record
	if len(response.Secrets) > 0 { // a followed log, or the answer to another request, may repeat them
		j.cfg.secrets.Learn(response.Secrets...)
		j.exchange.RedactLabels(record)
	}
	if record.Detail != "" {
		record.Detail = j.exchange.Scrub(j.cfg.secrets, record.Detail)
	}
	j.exchange.NoteWrite(record)
	j.cfg.Transcript.add(j.purpose(), j.lastHop, response)
	j.Emit(record)
}
