package commandlog

import (
	"math"
	"sort"
	"strings"
	"time"
)

const (
	// A command's lines are all kept until it has printed this many more than steadyLines a second allow.
	burstLines  = 5000
	steadyLines = 10
	// In a flood, this many lines are kept before an incident, and as many after it.
	linesAround = 20
	// A flood's lines wait in this much memory, until it is known whether they matter.
	maxHeld       = 16 << 20
	chunkOverhead = 64
)

// filter decides which of one command's lines go into the history. It keeps them in order.
type filter struct {
	emit   func(text string, printed time.Duration, dropped int64)
	failed *failedIDs

	ordinary     tokenBucket // for any line
	nearIncident tokenBucket

	held     []chunk // oldest first
	heldSize int
	keepNext int   // how many of the coming lines follow an incident
	dropped  int64 // since the last line that was emitted
}

// chunk is lines that came at one time. In a flood, most chunks are dropped without being split.
type chunk struct {
	lines   string
	count   int
	printed time.Duration
	// So many of its first lines and of its last are kept, whatever they hold.
	keepFirst, keepLast int
}

func newFilter(failed *failedIDs, emit func(text string, printed time.Duration, dropped int64)) *filter {
	return &filter{emit: emit, failed: failed}
}

func (f *filter) add(lines string, printed time.Duration) {
	c := chunk{lines: lines, count: strings.Count(lines, "\n"), printed: printed}
	afterIncident := min(f.keepNext, c.count)
	f.keepNext -= afterIncident
	c.keepFirst = afterIncident + f.ordinary.take(c.count-afterIncident, printed)
	f.held = append(f.held, c)
	f.heldSize += len(lines) + chunkOverhead
}

// keepAround keeps the lines just before and just after an incident.
func (f *filter) keepAround(at time.Duration) {
	if len(f.held) == 0 {
		return // there is no flood
	}
	count := f.nearIncident.take(2*linesAround, at) / 2
	firstAfter := sort.Search(len(f.held), func(i int) bool { return f.held[i].printed > at })
	f.keepBefore(firstAfter, count)
	for i := firstAfter; i < len(f.held) && count > 0; i++ {
		c := &f.held[i]
		c.keepFirst = max(c.keepFirst, count)
		count -= c.count
	}
	f.keepNext = max(f.keepNext, count)
}

// keepBefore keeps the last lines before a position in held.
func (f *filter) keepBefore(position, count int) {
	for i := position - 1; i >= 0 && count > 0; i-- {
		c := &f.held[i]
		c.keepLast = max(c.keepLast, count)
		count -= c.count
	}
}

// release decides on the chunks that need not wait, and on those that cannot: they were printed before a time, or
// there is no room.
func (f *filter) release(before time.Duration) {
	for len(f.held) > 0 {
		c := f.held[0]
		if c.keepFirst+c.keepLast < c.count && c.printed >= before && f.heldSize <= maxHeld {
			return
		}
		if len(f.held) == 1 {
			c.keepLast = linesAround // these end the flood, and say how many lines it lost
		}
		f.held[0] = chunk{}
		f.held = f.held[1:]
		f.heldSize -= len(c.lines) + chunkOverhead
		f.emitKept(c)
	}
}

func (f *filter) emitKept(c chunk) {
	anyFailed := f.failed.find(c.lines) != ""
	position := 0
	for line := range strings.Lines(c.lines) {
		if position >= c.keepFirst && c.keepLast == 0 && !anyFailed {
			f.dropped += int64(c.count - position)
			return
		}
		wanted := position < c.keepFirst || position >= c.count-c.keepLast
		wanted = wanted || anyFailed && f.failed.claim(line)
		position++
		switch {
		case !wanted:
			f.dropped++
		case strings.TrimSpace(line) != "":
			f.emit(line, c.printed, f.dropped)
			f.dropped = 0
		}
	}
}

// close releases all that is held. A command's last lines often say why it failed, so they are kept.
func (f *filter) close() {
	f.keepBefore(len(f.held), linesAround)
	f.release(math.MaxInt64)
}

// tokenBucket holds burstLines, and refills at steadyLines a second.
type tokenBucket struct {
	spent float64
	at    time.Duration
}

// take returns how many of the wanted lines are allowed at a time.
func (a *tokenBucket) take(wanted int, at time.Duration) int {
	if at > a.at {
		a.spent = max(0, a.spent-(at-a.at).Seconds()*steadyLines)
		a.at = at
	}
	allowed := min(wanted, int(burstLines-a.spent))
	a.spent += float64(allowed)
	return allowed
}
