package loadgen

import (
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/validate/history"
)

// A step that finds every slot taken tries again this often.
const slotRetry = time.Millisecond

// journey is one playing of a script. It implements source.Journey.
type journey struct {
	lane  *lane
	entry schedule.Entry
	// next is the record of the step to come, as far as it is known.
	next history.Record
	// last is the latest step's response, which the script may still change.
	last     *source.Response
	exchange pool.Exchange // the latest step's, if it was sent
}

// startJourney plays a script, whose first step has its slot already.
func (l *lane) startJourney(entry schedule.Entry) {
	j := &journey{lane: l, entry: entry}
	l.beginRecord(&j.next, entry)
	l.journeys.Go(func() {
		l.cfg.mix[entry.Kind].play(j)
		if j.last == nil {
			l.Release()
			j.skip(history.Local, "its script sent nothing")
		}
		j.emitLast()
	})
}

func (j *journey) Seq() int64 { return j.entry.Seq }

func (j *journey) Nth() int64 { return j.entry.Nth }

func (j *journey) Send(after time.Duration, build func(id string) (source.Request, error)) *source.Response {
	l := j.lane
	if j.last != nil {
		j.advance(after)
		if !l.sleepUntil(j.next.Due, l.interruption) {
			return j.skip(history.Interrupted, waitingToStart)
		}
		if !j.awaitSlot() {
			return j.skip(history.Saturated, allSlotsTaken)
		}
	}
	request, err := build(j.next.ID)
	if err == nil {
		j.exchange, err = l.cfg.newExchange(j.next, request, scheduled)
	}
	if err != nil {
		l.Release()
		return j.skip(history.Local, err.Error())
	}
	x := &j.exchange
	x.Endpoint = "step " + strconv.Itoa(j.next.Step) + " of " + strconv.Itoa(j.entry.Kind)
	x.Start = l.Now()
	if l.cfg.transcript != nil { // its requests take turns, so waiting for the slot is no lateness
		x.Due = x.Start
	}
	x.Lag = x.Start - x.Due
	l.pool.Send(x)
	<-x.Reply.Done
	j.last = &x.Reply.Response
	return j.last
}

// advance emits the last step's record, and prepares that of the next.
func (j *journey) advance(after time.Duration) {
	ended := j.last.Due + j.last.Latency
	if j.last.Outcome == history.Unsent {
		ended = j.lane.Now()
	}
	j.last.Continues = true
	j.emitLast()

	j.exchange = pool.Exchange{}
	next := &j.next
	next.Step++
	next.ID = uuid.NewString()
	next.Class = j.lane.cfg.mix[j.entry.Kind].classes[next.Step]
	next.Due = (ended + after).Truncate(time.Microsecond)
	next.Warmup = next.Due < j.lane.cfg.Warmup
}

// awaitSlot takes a slot for the next step, unless that would make it too late.
func (j *journey) awaitSlot() bool {
	l := j.lane
	for !l.takeSlot() {
		if l.Now()-j.next.Due > l.cfg.MaxLag {
			return false
		}
		time.Sleep(slotRetry)
	}
	return true
}

func (j *journey) skip(reason history.Reason, detail string) *source.Response {
	j.last = &source.Response{Record: unsent(j.next, reason, detail)}
	return j.last
}

func (j *journey) emitLast() {
	record := &j.last.Record
	if len(j.last.Secrets) > 0 { // a followed log, or the answer to another request, may repeat them
		j.lane.cfg.secrets.Learn(j.last.Secrets...)
		j.exchange.RedactLabels(record)
	}
	if record.Detail != "" { // the script may have written it
		record.Detail = j.exchange.Scrub(j.lane.cfg.secrets, record.Detail)
	}
	j.exchange.NoteWrite(record)
	j.lane.cfg.transcribe("", j.exchange.Request, j.last)
	j.lane.Emit(record)
}
