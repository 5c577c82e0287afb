package history

import (
	"slices"
	"strconv"
	"time"
)

// Event is the typed content of a Mark: something that happened beside the
// scheduled requests, such as a poll of the version or a line of output. Each
// kind is a struct of this package, and its JSON form is part of the log's
// format.
type Event interface {
	// Kind is the kind of the Mark that carries the event.
	Kind() MarkKind
}

// NewEvent returns a pointer to an empty event of the given kind, to decode
// into. It returns nil if marks of that kind carry no event.
func NewEvent(kind MarkKind) Event {
	for _, event := range slices.Concat(deployEvents(), userEvents(), streamEvents()) {
		if event.Kind() == kind {
			return event
		}
	}
	return nil
}

// Micros is a duration that JSON shows in whole microseconds.
type Micros time.Duration

// MarshalJSON implements json.Marshaler.
func (m Micros) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, time.Duration(m).Microseconds(), 10), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Micros) UnmarshalJSON(text []byte) error {
	// With 53 bits, any two values can be added as nanoseconds without overflow.
	count, err := strconv.ParseInt(string(text), 10, 53)
	*m = Micros(time.Duration(count) * time.Microsecond)
	return err
}
