package loadgen

import (
	crand "crypto/rand"
	"math/rand/v2"
	"strings"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The details of unsent requests.
const (
	waitingToStart = "it was waiting to start"
	allSlotsTaken  = "every slot was taken for longer than the most lag allowed"
)

// newRecord returns the record of a request about which nothing is known yet. It makes up an id if that is empty.
func newRecord(seq int64, id string) history.Record {
	if id == "" {
		id = uuid.NewString()
	}
	return history.Record{
		Seq: seq, ID: id, Mode: history.Reuse,
		Declared: history.Unknown, Read: history.Unknown, Retries: history.Unknown,
	}
}

// beginRecord fills in what is known of a scheduled request before it is sent.
func (l *lane) beginRecord(record *history.Record, entry schedule.Entry, id string) {
	*record = newRecord(entry.Seq, id)
	record.Class = l.mix[entry.Kind].steps[0].Class
	record.Due = entry.Due
	record.Warmup = entry.Due < l.cfg.Warmup
	if l.cfg.Conn == history.Fresh || l.cfg.Conn != history.Reuse && entry.Fresh {
		record.Mode = history.Fresh
	}
}

// skip emits the record of a scheduled request that is not sent.
func (l *lane) skip(entry schedule.Entry, reason history.Reason, detail string) {
	var record history.Record
	l.beginRecord(&record, entry, l.ids.next())
	l.Emit(&unsent(record, reason, detail).Record)
}

func unsent(record history.Record, reason history.Reason, detail string) *source.Response {
	response := &source.Response{Record: record}
	response.Fail(history.Unsent, reason, detail)
	return response
}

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
