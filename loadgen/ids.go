package loadgen

import (
	crand "crypto/rand"
	"math/rand/v2"
	"strings"

	"github.com/google/uuid"
)

const (
	idLength    = 36
	idsPerBatch = 64
)

// idSource makes random UUIDs, many to an allocation and with no lock.
type idSource struct {
	random *rand.ChaCha8
	batch  string // the ids that are left, one after another
}

func newIDSource() idSource {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // it cannot fail
	return idSource{random: rand.NewChaCha8(seed)}
}

func (s *idSource) next() string {
	if s.batch == "" {
		var batch strings.Builder
		batch.Grow(idLength * idsPerBatch)
		for range idsPerBatch {
			var id uuid.UUID
			_, _ = s.random.Read(id[:])
			id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, RFC 9562 variant
			text, _ := id.MarshalText()
			batch.Write(text)
		}
		s.batch = batch.String()
	}
	id := s.batch[:idLength]
	s.batch = s.batch[idLength:]
	return id
}
