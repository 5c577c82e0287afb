package verdict

import (
	"encoding/binary"
	"time"

	"github.com/loadcheck/loadcheck/validate"
)

// point is what the analyses that need order keep of a record.
type point struct {
	seq               int64
	due, lag, latency time.Duration // lag is zero if it is not known
	instance          uint64        // a hash; zero for none
	id, version       string
	status            uint16
	class, reason     uint8 // indexes into the tally's tables
	outcome           validate.Outcome
	warmup, retried   bool
}

// sampled reports whether the point counts in latency figures.
func (p *point) sampled() bool { return p.outcome != validate.Unsent && !p.warmup }

// ended is when the response or the failure came.
func (p *point) ended() time.Duration { return p.due + p.latency }

// appendTo encodes p so that bytes sort by due time, then sequence. The rest
// only keeps the order of ties from depending on the order of arrival: OK
// comes first, so that it does not end an outage at the instant that it began.
func (p *point) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(p.due))
	b = binary.BigEndian.AppendUint64(b, uint64(p.seq))
	b = append(b, byte(p.outcome))
	b = append(binary.AppendUvarint(b, uint64(len(p.id))), p.id...)
	b = append(binary.AppendUvarint(b, uint64(len(p.version))), p.version...)
	b = binary.AppendUvarint(b, uint64(p.latency))
	b = binary.AppendUvarint(b, uint64(p.lag))
	b = binary.BigEndian.AppendUint64(b, p.instance)
	b = binary.BigEndian.AppendUint16(b, p.status)
	return append(b, bit(p.warmup), bit(p.retried), p.class, p.reason)
}

// decode undoes appendTo.
func (p *point) decode(b []byte) {
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	text := func(into *string) {
		size := number()
		if string(b[:size]) != *into { // a version seldom differs from the last
			*into = string(b[:size])
		}
		b = b[size:]
	}
	p.due, p.seq = time.Duration(binary.BigEndian.Uint64(b)), int64(binary.BigEndian.Uint64(b[8:]))
	p.outcome, b = validate.Outcome(b[16]), b[17:]
	text(&p.id)
	text(&p.version)
	p.latency = time.Duration(number())
	p.lag = time.Duration(number())
	p.instance, p.status = binary.BigEndian.Uint64(b), binary.BigEndian.Uint16(b[8:])
	p.warmup, p.retried, p.class, p.reason = b[10] == 1, b[11] == 1, b[12], b[13]
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
