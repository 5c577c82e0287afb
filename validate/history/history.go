// Package history holds what a run emits: one start, records and marks, and
// one end. A verdict is a function of these alone, so a live run and a saved
// one are judged alike.
//
// Durations named for an instant (Due, At) count from the run's start. They
// are whole microseconds, so that every format holds them exactly.
//
// The JSON tags are the log's format, so a tag never changes. Package export
// writes a time.Duration of a Start as text ("1.5s"), and any other as microseconds.
package history

import (
	"errors"
	"fmt"
	"time"
)

// Sink receives a history. Its methods are called one at a time: Start, then
// Records and Mark in any order, then End, which is missing if the run was cut
// short. An error ends the run.
type Sink interface {
	Start(Start) error
	// Records delivers requests roughly in the order that they ended. The
	// slice is reused after the call; the strings in it are not.
	Records([]Record) error
	// Mark is called before any record that ended after the mark.
	Mark(Mark) error
	End(End) error
}

// Start opens a history. It holds no credentials.
type Start struct {
	RunID    string    `json:"run_id"`
	Time     time.Time `json:"time,omitzero"` // the wall-clock time at which request 0 is due
	Tool     string    `json:"tool"`          // the version of loadcheck
	Shard    Shard     `json:"shard,omitzero"`
	Merged   int       `json:"merged_shards,omitempty"` // how many shards it joins; Shard is then zero
	Load     Load      `json:"load"`
	Criteria Criteria  `json:"criteria"`
	Warnings []string  `json:"warnings,omitempty"`
}

// HasBaseline reports whether the run compares the service with what it was before a deploy, or with
// a live one.
func (s *Start) HasBaseline() bool { return s.Criteria.JudgesDeploy() || s.Load.Against != "" }

// Shard is one of Count equal parts of a schedule. It sends the requests whose
// Seq modulo Count is Index. The zero value is the whole schedule.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Load describes the load that was asked for.
type Load struct {
	Target      string        `json:"target"`             // the first URL's scheme, host and path
	Demo        bool          `json:"demo,omitempty"`     // the target was the built-in backend
	RPS         float64       `json:"rps"`                // the highest rate, of all shards together
	Shape       string        `json:"shape,omitempty"`    // stages and arrivals in words; empty for a constant rate
	Duration    time.Duration `json:"duration,omitempty"` // zero if the run goes on until it is stopped
	Warmup      time.Duration `json:"warmup,omitempty"`
	Classes     []Class       `json:"classes,omitempty"`
	Seed        uint64        `json:"seed,string"` // as a number, jq would round it
	Concurrency int           `json:"concurrency"`
	MaxLag      time.Duration `json:"max_lag"`
	Timeout     time.Duration `json:"timeout"`
	IdleTimeout time.Duration `json:"idle_timeout"`
	Conn        ConnMode      `json:"conn,omitempty"`
	Stale       StaleMode     `json:"stale,omitempty"`
	HTTP2       bool          `json:"http2,omitempty"`
	// Against is the scheme, host and path of a live service that was asked the same requests at the same time. It is
	// the baseline, and only BaselineAnswer events say what it answered.
	Against string `json:"against,omitempty"`
	// Shapes says that a sample of the answers was to be described by AnswerShape events.
	Shapes bool `json:"shapes,omitempty"`
	// AttemptsHeader is where the records' Retries came from, if anywhere.
	AttemptsHeader string `json:"attempts_header,omitempty"`
	// VersionURL is the scheme, host and path that was polled for the version.
	// If it is set, only VersionPoll events say which version answered.
	VersionURL string `json:"version_url,omitempty"`
	// NoInstanceID says that the user declared the service to have no instance id.
	NoInstanceID bool `json:"no_instance_id,omitempty"`
	// VersionSource and InstanceSource name the flags that say where those values are, if they
	// differ from the defaults. The run was then asked to look there.
	VersionSource  string `json:"version_source,omitempty"`
	InstanceSource string `json:"instance_source,omitempty"`
	// Users says what the run does beyond single requests. It is nil if nothing.
	Users *UserLoad `json:"users,omitempty"`
	// Streams were to be held open beside the requests, or alone.
	Streams []StreamTarget `json:"streams,omitempty"`
	// Digest differs between runs whose methods or checks do. It is made of
	// nothing that could be a credential.
	Digest string `json:"digest,omitempty"`
}

// Class is a group of requests that is reported apart.
type Class struct {
	Name   string `json:"name"`
	Weight int    `json:"weight"`
}

// Criteria are the gates and analysis settings by which a run is judged. A new field needs only its tag: the
// log, the summary and the merging of shards follow from that and its type.
type Criteria struct {
	Asserts       []string `json:"asserts,omitempty"` // as written: "slow.p99<3.5s"
	ExpectVersion string   `json:"expect_version,omitempty"`
	// ExpectChange asks that the run end on one version that it did not begin with.
	ExpectChange bool `json:"expect_change,omitempty"`
	// StableFor is how long the run's end must be free of errors and new
	// instances; zero is off. StableImplied says that nobody asked for it.
	StableFor     time.Duration `json:"stable_for,omitempty"`
	StableImplied bool          `json:"stable_implied,omitempty"`
	// Deploy says that a deploy command was to run, whether or not it began.
	Deploy bool `json:"deploy,omitempty"`
	// Awaited says that something else was to start that deploy, so that only a DeployNoticed dates it.
	Awaited bool `json:"awaited,omitempty"`
	// Kube is the workload, such as "deployment/shop", whose rollout was read from its cluster.
	Kube string `json:"kube,omitempty"`
	// AllowedChanges are the paths of fields whose shape may change, with all that is under them.
	AllowedChanges []string `json:"allowed_changes,omitempty"`
	// BackendLogs name files whose lines show requests being executed. Only
	// lines that hold one of BackendLogMatches count, if any are given.
	BackendLogs       []string `json:"backend_logs,omitempty"`
	BackendLogMatches []string `json:"backend_log_matches,omitempty"`
	// Follows are the commands whose output is dated in the history, with
	// credentials redacted.
	Follows []string `json:"follows,omitempty"`
}

// JudgesDeploy reports whether the run is about a deploy. Such a run opens new
// connections throughout, and a long stall fails it.
func (c Criteria) JudgesDeploy() bool {
	return c.Deploy || c.ExpectVersion != "" || c.ExpectChange || c.StableFor > 0 || c.Kube != ""
}

// End closes a history.
type End struct {
	// At is when the load ended: the requests due before it were scheduled.
	At time.Duration `json:"at_us"`
	// Scheduled is how many records the history holds.
	Scheduled   int64 `json:"scheduled"`
	Interrupted bool  `json:"interrupted"`
}

// ConnMode says whether requests share connections.
type ConnMode string

// The connection modes.
const (
	Reuse ConnMode = "reuse"
	Fresh ConnMode = "fresh" // a new connection for each request
	Both  ConnMode = "both"  // half of each class each way
	// Auto is Reuse, unless the run judges a deploy. Then half of the requests,
	// and at most 50 a second, go on fresh connections. Only such a run has Auto
	// in its history's start.
	Auto ConnMode = "auto"
)

// MarshalText implements encoding.TextMarshaler.
func (m ConnMode) MarshalText() ([]byte, error) { return []byte(m), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *ConnMode) UnmarshalText(text []byte) error {
	switch mode := ConnMode(text); mode {
	case Reuse, Fresh, Both, Auto:
		*m = mode
		return nil
	default:
		return fmt.Errorf("%q is not a connection mode: want auto, reuse, fresh or both", mode)
	}
}

// StaleMode says what a request does with a pooled connection that the server
// has closed unannounced.
type StaleMode string

// The stale modes.
const (
	StaleFail   StaleMode = "fail"   // write to it and fail, as a simple client does
	StaleRedial StaleMode = "redial" // look first and dial anew, as a careful one does
)

// MarshalText implements encoding.TextMarshaler.
func (m StaleMode) MarshalText() ([]byte, error) { return []byte(m), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *StaleMode) UnmarshalText(text []byte) error {
	switch mode := StaleMode(text); mode {
	case StaleFail, StaleRedial:
		*m = mode
		return nil
	default:
		return fmt.Errorf("%q is not a stale mode: want fail or redial", mode)
	}
}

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
