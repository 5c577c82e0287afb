package result

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// Span is a stretch of the run.
type Span struct {
	Start Millis `json:"start_ms"`
	End   Millis `json:"end_ms"`
}

// Length returns how long it lasted.
func (s Span) Length() time.Duration { return time.Duration(s.End - s.Start) }

// Deploy is what became of the deploy command.
type Deploy struct {
	Start    Millis  `json:"start_ms"`
	End      *Millis `json:"end_ms"`
	ExitCode *int    `json:"exit_code"`
	TimedOut bool    `json:"timed_out"`
	Output   string  `json:"output"` // its tail
	// Noticed is nil if there was a command. Otherwise End is when the deploy's sign first showed.
	Noticed *Noticed `json:"noticed"`
}

// Noticed says how a deploy that something else started was noticed.
type Noticed struct {
	Sign history.Trait `json:"sign"`
}

// Succeeded reports whether the command has ended, and with status 0, or there was none to fail.
func (d *Deploy) Succeeded() bool {
	return d.Noticed != nil || d.ExitCode != nil && *d.ExitCode == 0 && !d.TimedOut
}

// Outage runs from its first failed request's due time to the due time of the
// first OK request after its last, or to the run's end. A request that was cut
// in flight counts from when it failed.
type Outage struct {
	Span
	Failed   int64                    `json:"failed"`
	Reasons  map[history.Reason]int64 `json:"reasons"`
	Statuses map[int]int64            `json:"statuses"` // of its http failures

	StartTime Instant  `json:"start_time"`
	Succeeded int64    `json:"succeeded"`        // requests that were OK between its failures
	Output    *Excerpt `json:"output,omitempty"` // what commands printed just before it
}

// Cut is a request that was going as usual until it failed. Outages date it by
// its end, and every other request by its due time.
type Cut struct {
	Due, End Millis
	Outcome  history.Outcome
}

// Stall is a stretch in which requests succeeded, but were held far longer
// than is usual for their class.
type Stall struct {
	Span
	Held    int64  `json:"held"`
	Longest Millis `json:"longest_ms"` // the longest latency in it
	// Retried says that suspected retries explain it, and the story tells those.
	Retried bool `json:"-"`
}

// Version is one version that answered, dated by due times.
type Version struct {
	Version string `json:"version"`
	First   Millis `json:"first_ms"`
	Last    Millis `json:"last_ms"`
	Count   int64  `json:"count"`

	// Group holds the figures of the responses that named it. It is nil for a
	// version that was only polled.
	*Group
	// Difference says how it is clearly worse than the version that it replaced.
	Difference string `json:"difference,omitempty"`
}

// VersionSpan is a stretch in which a version answered, dated by its answers.
type VersionSpan struct {
	Version string `json:"version"`
	Span
}

// Stability says whether the run's end was quiet.
type Stability string

// The kinds of Stability.
const (
	Stable     Stability = "stable"
	Unstable   Stability = "unstable"
	Unverified Stability = "unverified" // quiet, but restarts could not be seen
)

// Retries holds the three grades of evidence that a proxy reran requests. A
// nil count was not checked, or could not be told; its note says which.
type Retries struct {
	Confirmed     *int64 `json:"confirmed"`
	Suspected     *int64 `json:"suspected"`
	ExecutedTwice *int64 `json:"executed_twice"`

	ConfirmedNote     string `json:"confirmed_note,omitempty"`
	SuspectedNote     string `json:"suspected_note,omitempty"`
	ExecutedTwiceNote string `json:"executed_twice_note,omitempty"`

	// The lists stop at 1,000.
	ConfirmedIDs     []string `json:"confirmed_ids"`
	SuspectedIDs     []string `json:"suspected_ids"`
	ExecutedTwiceIDs []string `json:"executed_twice_ids"`

	Bursts []RetryBurst `json:"bursts"`
	// Suspects are the requests of SuspectedIDs.
	Suspects []Suspect `json:"-"`
}

// RetryBurst is a set of one class's requests that look restarted together.
type RetryBurst struct {
	Class   string `json:"class"`
	At      Millis `json:"at_ms"` // when they seem to have been restarted
	Count   int64  `json:"count"`
	Usual   Millis `json:"usual_ms"`   // the class's usual latency
	Longest Millis `json:"longest_ms"` // the longest among them
}

// Suspect is a request that looks retried.
type Suspect struct {
	ID, Class    string
	Due, Latency Millis
}
