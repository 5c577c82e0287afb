package export

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	logFormat = "loadcheck"
	// logVersion is what is written. Every version up to it is read. Raise it when an older reader would misjudge a
	// log. A new kind of mark needs no new version, since a reader of version 2 does not pass what it does not know.
	logVersion = 2

	lineStart  = "start"
	lineRecord = "record"
	lineMark   = "mark"
	lineEnd    = "end"
)

// The log follows the rules of encoding/json, which wrote its first versions, but leaves the < and > of gates
// readable. Durations are text in its first line, as on the command line, and microseconds in the others.
var (
	commonOptions = json.JoinOptions(
		jsonv1.DefaultOptionsV1(),
		jsonv1.ReportErrorsWithLegacySemantics(false),
		jsontext.EscapeForHTML(false),
	)
	startOptions = withDurations(writeDurationText, readDurationText)
	lineOptions  = withDurations(writeMicros, readMicros)
)

func withDurations(
	write func(*jsontext.Encoder, time.Duration) error,
	read func(*jsontext.Decoder, *time.Duration) error,
) json.Options {
	return json.JoinOptions(
		commonOptions,
		json.WithMarshalers(json.MarshalToFunc(write)),
		json.WithUnmarshalers(json.UnmarshalFromFunc(read)),
	)
}

func writeDurationText(out *jsontext.Encoder, d time.Duration) error {
	return out.WriteToken(jsontext.String(d.String()))
}

func readDurationText(in *jsontext.Decoder, d *time.Duration) error {
	text := d.String() // which a null leaves as it is
	err := json.UnmarshalDecode(in, &text)
	if err == nil {
		*d, err = time.ParseDuration(text)
	}
	return err
}

func writeMicros(out *jsontext.Encoder, d time.Duration) error {
	return out.WriteToken(jsontext.Int(d.Microseconds()))
}

func readMicros(in *jsontext.Decoder, d *time.Duration) error {
	value, err := in.ReadValue()
	if err != nil || value.Kind() == 'n' {
		return err
	}
	us, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return &json.SemanticError{JSONKind: value.Kind(), JSONValue: value.Clone()}
	}
	*d = micros(us)
	return nil
}

var jsonKinds = map[jsontext.Kind]string{
	'"': "string", '0': "number", 't': "bool", 'f': "bool", '[': "array", '{': "object",
}

// plainJSONError words an error in the log's terms, where the library would name Go's types.
func plainJSONError(err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	if wrong.Err != nil && !errors.Is(wrong.Err, strconv.ErrSyntax) && !errors.Is(wrong.Err, strconv.ErrRange) {
		return wrong.Err
	}
	field := cmp.Or(wrong.JSONPointer.LastToken(), "it")
	kind := jsonKinds[wrong.JSONKind]
	if kind == "number" && len(wrong.JSONValue) > 0 {
		kind += " " + clipName(string(wrong.JSONValue)) // a fraction, or one that is too large
	}
	return fmt.Errorf("%s has a value of the wrong type (%s)", field, kind)
}

// startLine is the first line of a log.
type startLine struct {
	Type    string `json:"type"`
	Format  string `json:"format"`
	Version int    `json:"version"`
	history.Start
}

// recordLine is a record as it is read. logWriter.appendRecord writes it.
type recordLine struct {
	Type string `json:"type"`
	history.Record
}

// endLine is the last line of a log.
type endLine struct {
	Type string `json:"type"`
	history.End
	// Events is how many marks of the log must not be lost; see isEvidence. It is left out if there are none.
	Events int64 `json:"events,omitempty"`
}

// isEvidence reports whether a mark has an event on which a verdict may rest.
func isEvidence(m *history.Mark) bool { return m.Event != nil && !m.Ignorable }

// markLine is a history.Mark in the log, where a zero exit code or shard differs from none, and Kind gives
// the type of Event.
type markLine struct {
	Type      string           `json:"type"`
	At        time.Duration    `json:"at_us"`
	Kind      history.MarkKind `json:"kind"`
	Text      string           `json:"text,omitempty"`
	ExitCode  *int             `json:"exit_code,omitempty"`
	TimedOut  bool             `json:"timed_out,omitempty"`
	Shard     *int             `json:"shard,omitempty"`
	Event     jsontext.Value   `json:"event,omitempty"`
	Ignorable bool             `json:"ignorable,omitempty"`
}

func markLineOf(m history.Mark) (markLine, error) {
	line := markLine{
		Type:      lineMark,
		At:        m.At,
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
	event, err := json.Marshal(m.Event, lineOptions)
	line.Kind, line.Event = m.Event.Kind(), event
	return line, err
}

func (l markLine) mark() (history.Mark, error) {
	m := history.Mark{At: l.At, Kind: l.Kind, Text: l.Text, TimedOut: l.TimedOut, Ignorable: l.Ignorable}
	if l.ExitCode != nil {
		m.ExitCode = *l.ExitCode
	} else if l.Kind == history.DeployEnd {
		m.ExitCode = history.Unknown
	}
	if l.Shard != nil {
		m.Shard = *l.Shard
	}
	// A mark may come just before request 0 is due, so its time may be negative.
	if l.At.Abs() > maxTime || m.Shard < 0 || m.Shard >= maxShards {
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
	if err := json.Unmarshal(l.Event, event, lineOptions); err != nil {
		return nil, fmt.Errorf("the %s mark's event is broken: %w", l.Kind, plainJSONError(err))
	}
	return event, nil
}

// unknownEvent is an event of a later release. It is kept so that a copy of the log loses nothing.
type unknownEvent struct {
	kind history.MarkKind
	jsontext.Value
}

func (e *unknownEvent) Kind() history.MarkKind { return e.kind }
