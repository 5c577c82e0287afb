package pool

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// After a pause this long, a request's times and any cut connection say
	// nothing of the server.
	longPause = time.Second

	pausedWarning = "loadcheck itself stopped running for a while, so it could not time the requests then in flight: " +
		"they are unsent. Was it suspended, or short of CPU?"
)

// notePause is called as an exchange ends, with its Latency set. It notes how
// much of its time this process was not running.
func (p *shared) notePause(x *Exchange) {
	if end := x.Due + x.Latency; end-x.Start >= min(pause.Shortest, p.settings.Timeout) {
		x.paused = p.pausedBetween(x.Start, end)
	}
}

func (p *shared) pausedBetween(from, to time.Duration) time.Duration {
	return p.settings.Pauses.Between(p.settings.Origin.Add(from), p.settings.Origin.Add(to))
}

// discountPause keeps a pause of ours from being blamed on the server. A short
// one becomes part of the lag. If it may have decided the outcome, or hides how
// long the server took, the request is unsent. A wrong response stays wrong.
func (p *shared) discountPause(x *Exchange) {
	if x.paused == 0 || x.Outcome == validate.Unsent {
		return
	}
	unknowable := x.paused >= longPause && (x.Outcome == validate.OK || x.Outcome == validate.Transport)
	if x.Reason == validate.Timeout {
		deadline := x.Start + p.settings.Timeout
		missedDeadline := p.pausedBetween(deadline-time.Millisecond, deadline) > 0
		unknowable = missedDeadline || x.paused > p.settings.Timeout/10
	}
	if !unknowable {
		x.Lag += x.paused
		return
	}
	detail := fmt.Sprintf("loadcheck did not run for %s while the request was in flight", human.Duration(x.paused))
	x.abandon(validate.Local, detail)
	p.owner.Warn(pausedWarning)
}
