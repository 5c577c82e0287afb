package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/loadcheck/loadcheck/validate/history"
)

// markLine is a history.Mark in the log.
type markLine struct {
	Type      string           `json:"type"`
	At        int64            `json:"at_us"`
	Kind      history.MarkKind `json:"kind"`
	Text      string           `json:"text,omitempty"`
	ExitCode  *int             `json:"exit_code,omitempty"`
	TimedOut  bool             `json:"timed_out,omitempty"`
	Shard     *int             `json:"shard,omitempty"`
	Event     json.RawMessage  `json:"event,omitempty"`
	Ignorable bool             `json:"ignorable,omitempty"`
}

func markLineOf(m history.Mark) (markLine, error) {
	line := markLine{
		Type:      lineMark,
		At:        m.At.Microseconds(),
		Kind:      m.Kind,
		Text:      m.Text,
		TimedOut:  m.TimedOut,
		Ignorable: m.Ignorable,
	}
	if m.Kind == history.DeployEnd || m.ExitCode != 0 {
		line.ExitCode = &m.ExitCode
	}
	if m.Kind == history.ShardFault || m.Shard != 0 {
		line.Shard = &m.Shard
	}
	if m.Event == nil {
		return line, nil
	}
	var event bytes.Buffer
	err := plainJSON(&event).Encode(m.Event)
	line.Kind, line.Event = m.Event.Kind(), event.Bytes()
	return line, err
}

func (l markLine) mark() (history.Mark, error) {
	m := history.Mark{At: micros(l.At), Kind: l.Kind, Text: l.Text, TimedOut: l.TimedOut, Ignorable: l.Ignorable}
	if l.ExitCode != nil {
		m.ExitCode = *l.ExitCode
	} else if l.Kind == history.DeployEnd {
		m.ExitCode = history.Unknown
	}
	if l.Shard != nil {
		m.Shard = *l.Shard
	}
	// A mark may come just before request 0 is due, so its time may be negative.
	if !inRange(max(l.At, -l.At)) || m.Shard < 0 || m.Shard >= maxShards {
		return m, errors.New("the mark's at_us or shard is out of range")
	}
	if m.Kind == "" {
		return m, errors.New("the mark has no kind")
	}
	var err error
	m.Event, err = l.event()
	return m, err
}

// event returns nil for a mark that carries none.
func (l markLine) event() (history.Event, error) {
	present := len(l.Event) > 0 && string(l.Event) != "null"
	event := history.NewEvent(l.Kind)
	switch {
	case event == nil && present:
		return &unknownEvent{l.Kind, l.Event}, nil
	case event == nil:
		return nil, nil
	case !present:
		return nil, fmt.Errorf("the %s mark has no event", l.Kind)
	}
	if err := json.Unmarshal(l.Event, event); err != nil {
		return nil, fmt.Errorf("the %s mark's event is broken: %w", l.Kind, plainJSONError(err))
	}
	return event, nil
}

// unknownEvent is an event of a later release. It is kept so that a copy of the log loses nothing.
type unknownEvent struct {
	kind history.MarkKind
	json.RawMessage
}

func (e *unknownEvent) Kind() history.MarkKind { return e.kind }
