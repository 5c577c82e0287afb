package loadgen

import (
	"runtime"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/alarm"
)

const (
	// A lane leaves a gap between two wakings, and then sends all that has come
	// due. Waking costs as much as a request, so a wider gap saves CPU and adds lag.
	minWakeGap = 50 * time.Microsecond
	maxWakeGap = time.Millisecond

	// A lane looks at the CPU this often.
	cpuWindow = 50 * time.Millisecond
	// It doubles the gap while the process uses more than the higher share of its
	// cores, and halves it while it uses less than the lower.
	cpuIsShort = 0.75
	cpuIsSpare = 0.6
	// Below this many requests a second, the gap is always the narrowest. If CPU is
	// short there, that is not for waking too often.
	minBatchRPS = 22_000
)

// pacer decides how soon a lane may wake again: on time while there is CPU to
// spare, and in batches when there is not.
type pacer struct {
	gap time.Duration

	// The window that is being measured.
	since    time.Duration
	cpu      time.Duration // the process's, at its start
	requests int
}

// newPacer starts a high rate in batches, which cannot make it fall behind.
func newPacer(rps float64) pacer {
	if rps > minBatchRPS {
		return pacer{gap: maxWakeGap}
	}
	return pacer{gap: minWakeGap}
}

// nextGap returns the least time between the last waking and the next.
func (p *pacer) nextGap(now time.Duration) time.Duration {
	if elapsed := now - p.since; elapsed >= cpuWindow {
		cpu := alarm.CPUTime()
		share := float64(cpu-p.cpu) / float64(elapsed) / float64(runtime.GOMAXPROCS(0))
		p.adjust(share, float64(p.requests)/elapsed.Seconds())
		p.since, p.cpu = now, cpu
		p.requests = 0
	}
	return p.gap
}

func (p *pacer) adjust(cpuShare, rps float64) {
	switch {
	case rps < minBatchRPS:
		p.gap = minWakeGap
	case cpuShare < cpuIsSpare:
		p.gap = max(p.gap/2, minWakeGap)
	case cpuShare > cpuIsShort:
		p.gap = min(p.gap*2, maxWakeGap)
	}
}
