package export

import (
	"errors"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The largest values that a log or a CSV may hold.
const (
	// maxTime is over a century. Any two such times can be added without overflow.
	maxTime   = 4e12 * time.Millisecond
	maxStatus = 999
	maxStep   = 10_000
	// maxShards is the most that a Kubernetes Job can index.
	maxShards = 100_000
)

func inRange(us int64) bool { return us >= 0 && us <= maxTime.Microseconds() }

// micros keeps a time that is out of range from overflowing, and leaves it out of range.
func micros(us int64) time.Duration {
	const limit = int64(maxTime/time.Microsecond) + 1
	return time.Duration(min(max(us, -limit), limit)) * time.Microsecond
}

var errWantCause = errors.New("want idle_close, race or in_flight")

// isCause reports whether a record may have this cause. Most have none.
func isCause(cause history.Cause) bool {
	return cause == "" || cause == history.IdleClose || cause == history.Race || cause == history.InFlight
}

// A run writes shorter texts than these, so only a file from elsewhere is clipped.
func clipName(s string) string   { return clipAt(s, 512) }
func clipDetail(s string) string { return clipAt(s, 4096) }

func clipAt(s string, limit int) string {
	if len(s) <= limit+len("…") {
		return s
	}
	return safetext.Clip(s, limit)
}
