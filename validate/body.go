package validate

import (
	"bytes"
	"crypto/sha256"
	"hash"
)

// A buffer that grew past this is let go after its response, so that idle
// connections stay small.
const retainedBytes = 64 << 10

// body measures a streamed body, and keeps it if a check will read it.
type body struct {
	size     int64
	sum      hash.Hash // nil unless a digest is expected
	kept     bytes.Buffer
	tooLarge bool // it was to be kept, and kept is empty
	encoded  bool // size and sum are not those of the content
}

func (b *body) reset(digest bool) {
	b.size, b.sum, b.tooLarge, b.encoded = 0, nil, false, false
	b.kept.Reset()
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
	case !keep:
	case b.size > MaxBody:
		b.tooLarge, b.kept = true, bytes.Buffer{}
	default:
		b.kept.Write(p)
	}
}

func (b *body) release() {
	if b.kept.Cap() > retainedBytes {
		b.kept = bytes.Buffer{}
	}
}
