package loadgen

import (
	crand "crypto/rand"
	"math/rand/v2"
	"strings"

	"github.com/google/uuid"
)

const (
	idLength   = 36
	idsPerSlab = 64
)

// idSource makes random UUIDs, many to an allocation and with no lock.
type idSource struct {
	random *rand.ChaCha8
	slab   string
}

func newIDSource() idSource {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // it cannot fail
	return idSource{random: rand.NewChaCha8(seed)}
}

func (s *idSource) next() string {
	if s.slab == "" {
		var slab strings.Builder
		slab.Grow(idLength * idsPerSlab)
		for range idsPerSlab {
			var id uuid.UUID
			_, _ = s.random.Read(id[:])
			id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, RFC 9562 variant
			text, _ := id.MarshalText()
			slab.Write(text)
		}
		s.slab = slab.String()
	}
	id := s.slab[:idLength]
	s.slab = s.slab[idLength:]
	return id
}
