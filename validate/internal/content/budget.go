package content

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// All the large bodies in flight share this many chunks, so that a server
	// cannot take MaxSize of memory for each request.
	maxChunks = 32 * MaxSize / chunkSize
	// A turn can take about 40 MiB: two buffers and the decoders' windows.
	maxTurns = 3
	// A body goes unchecked if this many wait for a turn before it, or if it has
	// waited this long.
	maxWaiting = 128
	maxWait    = 500 * time.Millisecond
	// The same for bodies over MaxSize, whose turns can take seconds.
	maxStreamsWaiting = 32
	maxStreamWait     = 30 * time.Second
)

// Budget is the memory and the time that the large bodies of one run share. Only
// a few are worked on at once, each in a workspace that the next one reuses. It
// is safe for concurrent use.
type Budget struct {
	chunks, spooled atomic.Int64
	// A body over MaxSize has a queue of its own, so that no smaller one waits for it.
	whole, streams *queue
}

// A queue hands out turns.
type queue struct {
	turns      chan *workspace
	waiting    atomic.Int64
	maxWaiting int64
	maxWait    time.Duration
}

func newQueue(turns int, maxWaiting int64, maxWait time.Duration) *queue {
	q := &queue{turns: make(chan *workspace, turns), maxWaiting: maxWaiting, maxWait: maxWait}
	for range turns {
		q.turns <- &workspace{limit: MaxSize}
	}
	return q
}

// NewBudget returns a Budget that leaves one core to other work, if there are several.
func NewBudget() *Budget {
	turns := min(max(runtime.GOMAXPROCS(0)-1, 1), maxTurns)
	return &Budget{
		whole:   newQueue(turns, maxWaiting, maxWait),
		streams: newQueue(1, maxStreamsWaiting, maxStreamWait),
	}
}

func (b *Budget) reserveChunk() bool {
	if b.chunks.Add(1) > maxChunks {
		b.releaseChunks(1)
		return false
	}
	return true
}

func (b *Budget) releaseChunks(n int) { b.chunks.Add(int64(-n)) }

// Small gzip and deflate bodies need no turn. Their decoders are small, and
// their work is over in microseconds.
var smallWorkspaces = sync.Pool{New: func() any { return &workspace{limit: chunkSize} }}

// await returns nil if large bodies come faster than they can be checked.
func (q *queue) await() *workspace {
	select {
	case w := <-q.turns:
		return w
	default:
	}
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > q.maxWaiting {
		return nil
	}
	select {
	case w := <-q.turns:
		return w
	case <-time.After(q.maxWait):
		return nil
	}
}

func (b *Budget) release(w *workspace) {
	if w.limit == MaxSize {
		b.whole.turns <- w
	} else {
		smallWorkspaces.Put(w)
	}
}
