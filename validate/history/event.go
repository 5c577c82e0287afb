package history

import (
	"reflect"
	"strconv"
	"time"
)

// Event is the typed content of a Mark: something that happened beside the
// scheduled requests, such as a poll of the version or a line of output. Each
// kind is a struct of this package that its file registers, and its JSON form is
// part of the log's format. To be shown, it has a method Describe() Description.
type Event interface {
	// Kind is the kind of the Mark that carries the event.
	Kind() MarkKind
}

// datedEvent is an event with fields that count from the run's start, which differs in an episode.
type datedEvent interface {
	// since returns a copy whose times count from origin.
	since(origin Micros) Event
}

// eventTypes holds the kinds of event that a log can be read into.
var eventTypes = map[MarkKind]reflect.Type{}

func register(events ...Event) {
	for _, event := range events {
		eventTypes[event.Kind()] = reflect.TypeOf(event).Elem()
	}
}

// NewEvent returns a pointer to an empty event of the given kind, to decode
// into. It returns nil if marks of that kind carry no event.
func NewEvent(kind MarkKind) Event {
	if eventTypes[kind] == nil {
		return nil
	}
	return reflect.New(eventTypes[kind]).Interface().(Event)
}

// Description is what an event says about itself. The live feed, the metrics and the story know events only by this.
type Description struct {
	Severity Severity
	Text     string // what happened, if the severity is Info or above
	Detail   string // more about it, perhaps in the server's words
	// InStory puts Text in the run's story. Leave it off if a checker sums up such events.
	InStory bool
	Counts  []Count
}

// Describe returns the description of the mark's event, which is empty unless the event has such a method.
func (m *Mark) Describe() Description {
	if event, ok := m.Event.(interface{ Describe() Description }); ok {
		return event.Describe()
	}
	return Description{}
}

// Severity says how much attention an event deserves. It has no bearing on the verdict.
type Severity uint8

// The severities. Each does all that the one before does.
const (
	Routine Severity = iota // it is logged and counted
	Minor                   // what commands printed around it is kept, even in a flood
	Info                    // the live feed shows it
	Harmful                 // as harm to a user
)

// Metric is a figure that events add to, as Prometheus shows it.
type Metric struct {
	Name, Help string
	Label      string // the name of its label, if it has one
	Gauge      bool   // it can go down
}

// Count is what an event adds to a metric.
type Count struct {
	Metric *Metric
	Label  string // the label's value
	Delta  int64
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
