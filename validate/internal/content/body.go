// Package content keeps response bodies for the checks and undoes their
// compression. It bounds the memory that this takes, and the time for which it
// can hold up other work.
package content

import (
	"sync"
)

const (
	// MaxSize is the most bytes of one body, as sent or decoded, that is held in memory.
	MaxSize = 4 << 20
	// MaxSpooled is the most that all the larger bodies together keep in temporary files.
	MaxSpooled = 4 << 30
	// MaxUnpacked is where the decoding of one body stops.
	MaxUnpacked = 1 << 30
	// StartSize is how much of every body is kept, so that an error can be quoted.
	StartSize = 4 << 10
	// Longer bodies are kept in chunks of this size. One that needs more than one
	// chunk is large: it counts against the Budget, and waits for a turn.
	chunkSize = 64 << 10
)

type chunk [chunkSize]byte

var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// Obstacle says why a body's content cannot be read.
type Obstacle uint8

// The obstacles.
const (
	None          Obstacle = iota
	TooLarge               // it is over MaxSize, as sent or decoded
	Overloaded             // other large bodies had used up the Budget
	UnknownCoding          // it is compressed in a way that cannot be decoded
	NoRoom                 // it did not fit in MaxSpooled, or its temporary file failed
	Endless                // it unpacks to over MaxUnpacked
)

// Keep says how much of a body is needed.
type Keep uint8

// The choices.
const (
	KeepStart Keep = iota
	KeepSmall      // all of it, if that is at most MaxSize
	KeepAnySize
)

// Body collects one response's body at a time.
type Body struct {
	budget    *Budget
	size      int64
	start     []byte   // the first StartSize bytes
	chunks    []*chunk // up to MaxSize bytes, if they are kept and start cannot hold them
	spool     spool    // the bytes that follow the chunks
	obstacle  Obstacle
	workspace *workspace // holds the content from Open until Reset
}

// NewBody returns an empty Body that draws on budget.
func NewBody(budget *Budget) Body { return Body{budget: budget} }

// Size returns how many bytes were added.
func (b *Body) Size() int64 { return b.size }

// Start returns the first StartSize bytes, as sent.
func (b *Body) Start() []byte { return b.start }

// Large reports whether Open will wait for a turn even if there is nothing to decode.
func (b *Body) Large() bool { return len(b.chunks) > 1 }

// Add takes the next part of the body. Open may be called only on a body whose
// parts were all added with more than KeepStart.
func (b *Body) Add(part []byte, keep Keep) {
	offset := int(min(b.size, MaxSize))
	b.size += int64(len(part))
	switch {
	case keep == KeepStart || b.obstacle != None || b.size <= StartSize:
	case b.size > MaxSize && keep == KeepSmall:
		b.drop(TooLarge)
	default:
		if len(b.chunks) == 0 {
			b.store(0, b.start)
		}
		fits := min(len(part), MaxSize-offset)
		if b.store(offset, part[:fits]); fits < len(part) && b.obstacle == None {
			b.spill(part[fits:])
		}
	}
	b.start = append(b.start, part[:min(len(part), StartSize-len(b.start))]...)
}

// store copies part to this offset of the chunks, and adds chunks as it needs them.
func (b *Body) store(offset int, part []byte) {
	for len(part) > 0 {
		if offset == len(b.chunks)*chunkSize {
			if len(b.chunks) > 0 && !b.budget.reserveChunk() {
				b.drop(Overloaded)
				return
			}
			b.chunks = append(b.chunks, chunkPool.Get().(*chunk))
		}
		n := copy(b.chunks[offset/chunkSize][offset%chunkSize:], part)
		offset += n
		part = part[n:]
	}
}

// drop gives the chunks and the spool back.
func (b *Body) drop(why Obstacle) {
	b.obstacle = why
	b.dropSpool()
	if b.Large() {
		b.budget.releaseChunks(len(b.chunks) - 1)
	}
	for _, c := range b.chunks {
		chunkPool.Put(c)
	}
	clear(b.chunks)
	b.chunks = b.chunks[:0]
}

// Reset empties the body. What Open returned must no longer be used.
func (b *Body) Reset() {
	b.drop(None)
	b.releaseWorkspace()
	b.size, b.start = 0, b.start[:0]
}

func (b *Body) releaseWorkspace() {
	if b.workspace != nil {
		b.budget.release(b.workspace)
		b.workspace = nil
	}
}

// Content is a body with its codings undone.
type Content struct {
	Bytes    []byte
	Obstacle Obstacle // why Bytes is empty though the body is not
	// AtLeast is how much content a compressed body that is TooLarge was seen to hold.
	AtLeast int64
}

// Open undoes the codings, which must be Known, and returns the content. The
// error says that the body is not in those codings. For a large or compressed
// body it may wait for a turn, which then lasts until Reset.
func (b *Body) Open(codings []string) (Content, error) {
	if b.obstacle != None {
		return Content{Obstacle: b.obstacle}, nil
	}
	if b.size > MaxSize {
		return Content{Obstacle: TooLarge}, nil
	}
	sent := b.start
	if len(b.chunks) > 0 {
		sent = b.chunks[0][:min(b.size, chunkSize)]
	}
	if !b.Large() && len(codings) == 0 {
		return Content{Bytes: sent}, nil
	}
	if !b.Large() && looksSmall(sent, codings) {
		b.workspace = smallWorkspaces.Get().(*workspace)
		if content, err := b.workspace.decode(sent, codings); content.Obstacle != TooLarge {
			return content, err
		}
		b.releaseWorkspace()
	}
	if b.workspace = b.budget.whole.await(); b.workspace == nil {
		return Content{Obstacle: Overloaded}, nil
	}
	if b.Large() {
		sent = b.workspace.join(b.chunks, int(b.size))
	}
	return b.workspace.decode(sent, codings)
}
