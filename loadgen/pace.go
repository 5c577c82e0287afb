package loadgen

import (
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/alarm"
)

const (
	// A lane wakes at most this often, and sends all that has come due. Waking
	// costs as much as a request, so the longer gap saves CPU and adds lag.
	minWakeGap   = 50 * time.Microsecond
	batchWakeGap = time.Millisecond

	// A lane looks at the CPU this often.
	cpuWindow = 50 * time.Millisecond
	// It starts to batch when it uses the higher share of a core, and stops at the lower.
	startBatching = 0.75
	stopBatching  = 0.35
	// It never batches below this many requests a second. If CPU is short there,
	// that is not for waking too often.
	minBatchRPS = 22_000
)

// pacer decides how soon a lane may wake again: on time while there is CPU to
// spare, and in batches when there is not.
type pacer struct {
	lanes    int // among which the process's CPU time is shared
	batching bool

	// The window that is being measured.
	since    time.Duration
	cpu      time.Duration // the process's, at its start
	requests int
}

// gap returns the least time between two wakings.
func (p *pacer) gap(now time.Duration) time.Duration {
	if elapsed := now - p.since; elapsed >= cpuWindow {
		cpu := alarm.CPUTime()
		share := float64(cpu-p.cpu) / float64(elapsed) / float64(p.lanes)
		p.decide(share, float64(p.requests)/elapsed.Seconds())
		p.since, p.cpu = now, cpu
		p.requests = 0
	}
	if p.batching {
		return batchWakeGap
	}
	return minWakeGap
}

func (p *pacer) decide(cpuShare, rps float64) {
	switch {
	case rps < minBatchRPS || cpuShare < stopBatching:
		p.batching = false
	case cpuShare > startBatching:
		p.batching = true
	}
}
