package history

import "errors"

// Tee is a Sink that passes a history to each of its sinks. One that fails
// does not keep the others from their part.
type Tee []Sink

func tee[T any](sinks Tee, deliver func(Sink, T) error, part T) error {
	var all error
	for _, sink := range sinks {
		all = errors.Join(all, deliver(sink, part))
	}
	return all
}

// Start implements Sink.
func (t Tee) Start(start Start) error { return tee(t, Sink.Start, start) }

// Records implements Sink.
func (t Tee) Records(records []Record) error { return tee(t, Sink.Records, records) }

// Mark implements Sink.
func (t Tee) Mark(mark Mark) error { return tee(t, Sink.Mark, mark) }

// End implements Sink.
func (t Tee) End(end End) error { return tee(t, Sink.End, end) }

// Discard is a Sink that does nothing. Embed it to write only some methods.
type Discard struct{}

// Start implements Sink.
func (Discard) Start(Start) error { return nil }

// Records implements Sink.
func (Discard) Records([]Record) error { return nil }

// Mark implements Sink.
func (Discard) Mark(Mark) error { return nil }

// End implements Sink.
func (Discard) End(End) error { return nil }
