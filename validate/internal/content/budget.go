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
)

// Budget is the memory and the time that the large bodies of one run share. Only
// a few are worked on at once, each in a workspace that the next one reuses. It
// is safe for concurrent use.
type Budget struct {
	chunks  atomic.Int64
	turns   chan *workspace
	waiting atomic.Int64
}

// NewBudget returns a Budget that leaves one core to other work, if there are several.
func NewBudget() *Budget {
	turns := min(max(runtime.GOMAXPROCS(0)-1, 1), maxTurns)
	b := &Budget{turns: make(chan *workspace, turns)}
	for range turns {
		b.turns <- &workspace{limit: MaxSize}
	}
	return b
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

// awaitTurn returns nil if large bodies come faster than they can be checked.
func (b *Budget) awaitTurn() *workspace {
	select {
	case w := <-b.turns:
		return w
	default:
	}
	defer b.waiting.Add(-1)
	if b.waiting.Add(1) > maxWaiting {
		return nil
	}
	select {
	case w := <-b.turns:
		return w
	case <-time.After(maxWait):
		return nil
	}
}

func (b *Budget) release(w *workspace) {
	if w.limit == MaxSize {
		b.turns <- w
	} else {
		smallWorkspaces.Put(w)
	}
}
