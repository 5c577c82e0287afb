package timeline

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
)

// Request is the part of a record that checkers need in order of due time.
type Request struct {
	Seq          int64
	Due, Latency time.Duration
	Lag          time.Duration // zero if it is not known
	SetUp        time.Duration // DNS, connect and TLS
	Instance     uint64        // a hash; zero for none
	ID, Version  string
	Class        *Class
	Reason       history.Reason // empty if it was ok
	Status       uint16
	Step         uint16 // its position in a journey
	Outcome      history.Outcome
	Conn         history.ConnUse

	// VersionGuessed says that the version may be a document's own.
	VersionGuessed bool

	Warmup    bool
	Retried   bool // the proxy admitted to retrying it
	Fresh     bool // it was sent on a new connection on purpose
	InFlight  bool // its connection ended after the server had it
	Continues bool // its journey has a later record

	// Position counts the started requests before it.
	Position int64
	// ShowsChange says that it failed in a way that the baseline did not, or came from another version or a new instance.
	ShowsChange bool
}

// Sampled reports whether the request counts in latency figures.
func (r *Request) Sampled() bool { return r.Outcome != history.Unsent && !r.Warmup }

// AddTo counts the request in a sample.
func (r *Request) AddTo(s *sample.Sample) {
	s.Count(r.Outcome, r.Reason)
	if r.Sampled() {
		s.Latency.Record(r.Latency)
	}
}

// Ended is when the response or the failure came.
func (r *Request) Ended() time.Duration { return r.Due + r.Latency }

// ServerTime is the time that the server is answerable for: the latency less our lag.
func (r *Request) ServerTime() time.Duration { return r.Latency - r.Lag }

// canFollow reports whether r can come after previous, a request of the schedule.
func (r *Request) canFollow(previous *Request, numbered bool) bool {
	switch {
	case r.Due < previous.Due:
		return false
	case r.Step > 0:
		return true
	case r.Seq < 0 || previous.Seq < 0:
		return r.ID != previous.ID || r.ID == "" || r.Due != previous.Due
	case numbered:
		return r.Seq > previous.Seq && (r.ID != previous.ID || r.ID == "")
	default:
		return r.Seq != previous.Seq
	}
}

// encode appends r in a form whose bytes sort by due time, then by sequence. The
// rest keeps the order of ties from depending on the order of arrival. OK comes
// first, so that it does not end an outage at the instant that the outage began.
func (r *Request) encode(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(r.Due))
	b = binary.BigEndian.AppendUint64(b, uint64(r.Seq))
	b = binary.BigEndian.AppendUint16(b, r.Step)
	b = append(b, byte(r.Outcome))
	for _, text := range [...]string{r.ID, r.Version, string(r.Reason)} {
		b = binary.AppendUvarint(b, uint64(len(text)))
		b = append(b, text...)
	}
	numbers := [...]uint64{uint64(r.Latency), uint64(r.Lag), uint64(r.SetUp), r.Instance, uint64(r.Status)}
	for _, number := range numbers {
		b = binary.AppendUvarint(b, number)
	}
	b = append(b, r.Class.Index, byte(r.Conn))
	b = append(b, bit(r.Warmup), bit(r.Retried), bit(r.Fresh), bit(r.Continues), bit(r.InFlight))
	return append(b, bit(r.VersionGuessed))
}

// decode undoes encode.
func (r *Request) decode(b []byte, classes *ClassTable) {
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
	r.Due = time.Duration(binary.BigEndian.Uint64(b))
	r.Seq = int64(binary.BigEndian.Uint64(b[8:]))
	r.Step = binary.BigEndian.Uint16(b[16:])
	r.Outcome = history.Outcome(b[18])
	b = b[19:]
	r.ID = text(r.ID)
	r.Version = text(r.Version)
	r.Reason = history.Reason(text(string(r.Reason)))
	r.Latency = time.Duration(number())
	r.Lag = time.Duration(number())
	r.SetUp = time.Duration(number())
	r.Instance = number()
	r.Status = uint16(number())
	r.Class, r.Conn = classes.All[b[0]], history.ConnUse(b[1])
	r.Warmup, r.Retried = b[2] == 1, b[3] == 1
	r.Fresh, r.Continues = b[4] == 1, b[5] == 1
	r.InFlight, r.ShowsChange = b[6] == 1, false
	r.VersionGuessed = b[7] == 1
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// before reports whether r comes first in the order of due times.
func (r *Request) before(other *Request) bool {
	return cmp.Or(cmp.Compare(r.Due, other.Due), cmp.Compare(r.Seq, other.Seq), cmp.Compare(r.Step, other.Step)) < 0
}

// RequestHeap is a heap.Interface whose first request is the one due first.
type RequestHeap []*Request

func (h RequestHeap) Len() int           { return len(h) }
func (h RequestHeap) Less(i, j int) bool { return h[i].before(h[j]) }
func (h RequestHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

// Push implements heap.Interface.
func (h *RequestHeap) Push(r any) { *h = append(*h, r.(*Request)) }

// Pop implements heap.Interface.
func (h *RequestHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
