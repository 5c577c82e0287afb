package verdict

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
)

// request is the part of a record that checkers need in order of due time.
type request struct {
	seq          int64
	due, latency time.Duration
	lag          time.Duration // zero if it is not known
	setUp        time.Duration // DNS, connect and TLS
	instance     uint64        // a hash; zero for none
	id, version  string
	class        *class
	reason       history.Reason // empty if it was ok
	status       uint16
	step         uint16 // its position in a journey
	outcome      history.Outcome
	conn         history.ConnUse

	// versionGuessed says that the version may be a document's own.
	versionGuessed bool

	warmup    bool
	retried   bool // the proxy admitted to retrying it
	fresh     bool // it was sent on a new connection on purpose
	inFlight  bool // its connection ended after the server had it
	continues bool // its journey has a later record

	// showsChange says that it failed, or came from another version or a new instance.
	showsChange bool
}

// sampled reports whether the request counts in latency figures.
func (r *request) sampled() bool { return r.outcome != history.Unsent && !r.warmup }

// addTo counts the request in a sample.
func (r *request) addTo(s *sample.Sample) {
	s.Count(r.outcome, r.reason)
	if r.sampled() {
		s.Latency.Record(r.latency)
	}
}

// ended is when the response or the failure came.
func (r *request) ended() time.Duration { return r.due + r.latency }

// took is the time that the server is answerable for: the latency less our lag.
func (r *request) took() time.Duration { return r.latency - r.lag }

// canFollow reports whether r can come after previous, a request of the schedule.
func (r *request) canFollow(previous *request, numbered bool) bool {
	switch {
	case r.due < previous.due:
		return false
	case r.step > 0:
		return true
	case r.seq < 0 || previous.seq < 0:
		return r.id != previous.id || r.id == "" || r.due != previous.due
	case numbered:
		return r.seq > previous.seq && (r.id != previous.id || r.id == "")
	default:
		return r.seq != previous.seq
	}
}

// encode appends r in a form whose bytes sort by due time, then by sequence. The
// rest keeps the order of ties from depending on the order of arrival. OK comes
// first, so that it does not end an outage at the instant that the outage began.
func (r *request) encode(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(r.due))
	b = binary.BigEndian.AppendUint64(b, uint64(r.seq))
	b = binary.BigEndian.AppendUint16(b, r.step)
	b = append(b, byte(r.outcome))
	for _, text := range [...]string{r.id, r.version, string(r.reason)} {
		b = binary.AppendUvarint(b, uint64(len(text)))
		b = append(b, text...)
	}
	numbers := [...]uint64{uint64(r.latency), uint64(r.lag), uint64(r.setUp), r.instance, uint64(r.status)}
	for _, number := range numbers {
		b = binary.AppendUvarint(b, number)
	}
	b = append(b, r.class.index, byte(r.conn))
	b = append(b, bit(r.warmup), bit(r.retried), bit(r.fresh), bit(r.continues), bit(r.inFlight))
	return append(b, bit(r.versionGuessed))
}

// decode undoes encode.
func (r *request) decode(b []byte, classes *classTable) {
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	// A version seldom differs from the one before, and then needs no copy.
	text := func(before string) string {
		size := number()
		encoded := b[:size]
		b = b[size:]
		if string(encoded) == before {
			return before
		}
		return string(encoded)
	}
	r.due = time.Duration(binary.BigEndian.Uint64(b))
	r.seq = int64(binary.BigEndian.Uint64(b[8:]))
	r.step = binary.BigEndian.Uint16(b[16:])
	r.outcome = history.Outcome(b[18])
	b = b[19:]
	r.id = text(r.id)
	r.version = text(r.version)
	r.reason = history.Reason(text(string(r.reason)))
	r.latency = time.Duration(number())
	r.lag = time.Duration(number())
	r.setUp = time.Duration(number())
	r.instance = number()
	r.status = uint16(number())
	r.class, r.conn = classes.all[b[0]], history.ConnUse(b[1])
	r.warmup, r.retried = b[2] == 1, b[3] == 1
	r.fresh, r.continues = b[4] == 1, b[5] == 1
	r.inFlight, r.showsChange = b[6] == 1, false
	r.versionGuessed = b[7] == 1
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// before reports whether r comes first in the order of due times.
func (r *request) before(other *request) bool {
	return cmp.Or(cmp.Compare(r.due, other.due), cmp.Compare(r.seq, other.seq), cmp.Compare(r.step, other.step)) < 0
}

// requestHeap is a heap.Interface whose first request is the one due first.
type requestHeap []*request

func (h requestHeap) Len() int           { return len(h) }
func (h requestHeap) Less(i, j int) bool { return h[i].before(h[j]) }
func (h requestHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *requestHeap) Push(r any)        { *h = append(*h, r.(*request)) }
func (h *requestHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
