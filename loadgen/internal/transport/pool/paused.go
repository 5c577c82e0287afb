package pool

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// pausedDuring returns how long this process did not run between x's start and now.
func (p *shared) pausedDuring(x *Exchange, now time.Duration) time.Duration {
	if now-x.Start < pause.Shortest {
		return 0
	}
	return p.settings.Pauses.Between(p.settings.Origin.Add(x.Start), p.settings.Origin.Add(now))
}

// extendedDeadline is when x times out: its timeout does not run while we do not.
func (p *shared) extendedDeadline(x *Exchange, now time.Duration) time.Duration {
	return p.timeUp(x) + p.pausedDuring(x, now)
}

// noteEnd takes the time at which an exchange ended.
func (p *shared) noteEnd(x *Exchange, at time.Duration) {
	x.Latency = at - x.Due
	x.FirstByte = min(x.FirstByte, at-x.Start) // if only the last byte had a stamp
	x.paused = p.pausedDuring(x, at)
}

// discountOwnDelays keeps what held x up after its start from being blamed on the
// server. That becomes part of the lag, unless it may have decided the outcome:
// then the request is unsent.
func (p *shared) discountOwnDelays(x *Exchange) {
	switch {
	case x.Outcome == history.Unsent:
	case x.paused > 0 && p.pauseHidesOutcome(x):
		detail := fmt.Sprintf("loadcheck did not run for %s while the request was in flight", human.Duration(x.paused))
		x.abandon(history.Local, detail)
		p.owner.Warn(pause.Warning)
	case x.writeLag > 0 && x.Reason == history.Timeout && p.cutsTimeoutShort(x, x.writeLag):
		x.abandon(history.Local, fmt.Sprintf("loadcheck used %s of the timeout before it wrote the request",
			human.Duration(x.writeLag)))
	default:
		x.Lag += max(x.paused, x.writeLag) // the two may be the same wait
		x.FirstByte = max(x.FirstByte-x.writeLag, 0)
	}
}

// cutsTimeoutShort reports whether a delay of our own left the server less than nine tenths of its time.
func (p *shared) cutsTimeoutShort(x *Exchange, delay time.Duration) bool {
	return x.took()-delay < p.settings.Timeout*9/10
}

// took is how much of its timeout an ended exchange used.
func (x *Exchange) took() time.Duration { return x.Due + x.Latency - x.Start + x.Spent }

func (p *shared) pauseHidesOutcome(x *Exchange) bool {
	switch {
	case x.Reason == history.Timeout:
		// Connecting and uploading keep to the first deadline.
		return p.cutsTimeoutShort(x, x.paused) || x.uploadTimedOut
	case x.Outcome == history.OK:
		return x.paused > p.settings.MaxLag || x.took() > p.settings.Timeout+wire.ReadGrace
	case x.Outcome == history.Transport:
		return x.paused > p.settings.MaxLag // the server may have given up on us
	default:
		return false // a wrong response stays wrong
	}
}
