package validate

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"sync/atomic"
)

const (
	// A body up to this size is always kept, in a buffer that the next one reuses.
	smallBody = 64 << 10
	// Larger ones that are on their way at the same time share this much, so that
	// a server cannot take MaxBody of memory for each request in flight.
	maxKept = 32 * MaxBody
)

// body measures a streamed body, and keeps it if a check will read it.
type body struct {
	size     int64
	sum      hash.Hash // nil unless a digest is expected
	kept     bytes.Buffer
	tooLarge bool          // it was to be kept, and kept does not hold it
	shared   *atomic.Int64 // bytes that all large bodies keep
	share    int64         // this one's part of that
	atLeast  int64         // how much content a compressed body was seen to hold
	encoded  bool          // size and sum are not those of the content
}

func (b *body) reset(digest bool) {
	b.size, b.atLeast, b.sum, b.tooLarge, b.encoded = 0, 0, nil, false, false
	if digest {
		b.sum = sha256.New()
	}
}

func (b *body) add(p []byte, keep bool) {
	b.size += int64(len(p))
	if b.sum != nil {
		b.sum.Write(p)
	}
	switch {
	case !keep || b.tooLarge:
	case b.size > MaxBody || b.size > smallBody && !b.reserve(len(p)):
		b.release()
		b.tooLarge = true
	default:
		b.kept.Write(p)
	}
}

func (b *body) reserve(n int) bool {
	b.share += int64(n)
	return b.shared.Add(int64(n)) <= maxKept
}

func (b *body) release() {
	if b.share > 0 {
		b.shared.Add(-b.share)
		b.share = 0
	}
	if b.kept.Reset(); b.kept.Cap() > smallBody {
		b.kept = bytes.Buffer{}
	}
}
