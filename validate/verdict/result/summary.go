// Package result holds what the analysis of a run comes to: its Summary. Checkers fill it in, and
// every output draws from it.
package result

import (
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

// Verdict is a verdict, of one gate or of a run. Fail outranks Inconclusive,
// which outranks Pass.
type Verdict string

// The results.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Millis is a duration that JSON shows in milliseconds.
type Millis time.Duration

// MarshalJSON implements json.Marshaler.
func (m Millis) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(time.Duration(m).Microseconds())/1000, 'f', -1, 64), nil
}

// String writes the duration as people read it.
func (m Millis) String() string { return human.Duration(time.Duration(m)) }

// Summary is everything that the analysis found. Its JSON form is the --json
// output. A nil pointer is a figure that is not known. Text in it may come
// from the server, so whoever shows it must escape it.
type Summary struct {
	Schema   int      `json:"schema"`
	Verdict  Verdict  `json:"verdict"`
	Headline string   `json:"headline"` // what happened, in one plain sentence
	Next     string   `json:"next"`     // what to do about it; empty if there is nothing to add
	Why      []string `json:"why"`      // what kept the run from passing, most severe first
	Complete bool     `json:"complete"`
	Warnings []string `json:"warnings"`
	// Findings are the failures, the missing evidence and the warnings, most severe first. Scope
	// holds the findings of the other levels. Why, Warnings, Caveats, Proved and NotChecked are
	// their texts.
	Findings []Finding `json:"findings"`
	Scope    []Finding `json:"-"`
	// Caveats say what this run could not have seen.
	Caveats []string `json:"caveats"`
	// Proved is what a run that judges a deploy showed to be so, and NotChecked
	// what it did not look at.
	Proved     []string    `json:"proved"`
	NotChecked []Unchecked `json:"not_checked"`

	// Start is the history's own; it is zero for a CSV.
	Start    history.Start `json:"-"`
	Duration Millis        `json:"duration_ms"` // until the load ended

	Group
	Lag         Percentiles              `json:"lag_ms"`
	Statuses    map[int]int64            `json:"statuses"`
	Connections Connections              `json:"connections"`
	Checks      map[history.Checks]int64 `json:"checks"`           // responses that each check covered
	TooLarge    map[history.Checks]int64 `json:"checks_too_large"` // and those too large for it

	Classes   map[string]*Class           `json:"classes"`
	ConnModes map[history.ConnMode]*Group `json:"conn_modes"`
	Shards    []Shard                     `json:"shards,omitempty"`

	// Asserts holds every gate: those written, the implied ones, and those of
	// the deploy, version and stability settings.
	Asserts  []Assert  `json:"asserts"`
	Failures []Failure `json:"failures"` // most frequent first
	// Clients is nil if the history does not say why connections ended.
	Clients *Clients `json:"clients"`

	// These are nil unless the run has a baseline, as a deploy check does. BackgroundErrors counts the failures that it
	// explains.
	BackgroundErrors *int64       `json:"background_errors"`
	Regressions      []Regression `json:"regressions"`

	Story     []Event    `json:"story"` // in order of time
	Deploy    *Deploy    `json:"deploy"`
	Change    *Span      `json:"change"` // what Phases call "during"
	Outages   []Outage   `json:"outages"`
	Stalls    []Stall    `json:"stalls"`
	Versions  []Version  `json:"versions"`
	Stability *Stability `json:"stability"`
	Retries   Retries    `json:"retries"`
	// OutageCount is how many outages there were. Outages stops at 1,000, and
	// always holds the longest.
	OutageCount int64 `json:"outage_count"`
	// Restarts are when each new instance was first seen, for the newest 100.
	Restarts []Millis `json:"restarts_ms"`

	// Each of these is nil unless the run has users, journeys, writes, assets or streams.
	Sessions *Sessions `json:"sessions"`
	Journeys *Journeys `json:"journeys"`
	Writes   *Writes   `json:"writes"`
	Assets   *Assets   `json:"assets"`
	Streams  *Streams  `json:"streams"`

	// Rollout is nil without --kube.
	Rollout *Rollout `json:"rollout"`

	// VersionSpans are the stretches in which each version answered.
	VersionSpans []VersionSpan `json:"version_spans"`
	// Output holds the lines of the deploy command and of followed commands. Of a
	// long output it holds both ends, and the lines that stand beside a finding.
	Output []Line `json:"output"`

	// BrokeAcrossVersions has the classes of the journeys that broke only where they spanned two versions.
	BrokeAcrossVersions []string `json:"-"`
	// Cuts are the first 65,536 requests that were cut in flight.
	Cuts []Cut `json:"-"`
	// Overview is the whole run in at most 600 bins of whole seconds.
	Overview []Bin `json:"-"`

	// Metrics holds the values that Measure returns, but for the percentiles.
	Metrics map[string]float64 `json:"-"`
}

// Measure returns the value of a metric that is written as in a gate, such as
// "errors" or "slow.p99". It is a count, or milliseconds.
func (s *Summary) Measure(metric string) (value float64, known bool) {
	subject, err := gate.ParseSubject(metric)
	if err != nil {
		return 0, false
	}
	if subject.Metric != gate.Percentile {
		value, known = s.Metrics[subject.Class+"."+string(subject.Metric)]
		return value, known
	}
	latency := s.Latency
	if class := s.Classes[subject.Class]; class != nil {
		latency = class.Latency
	} else if subject.Class != "" {
		return 0, false
	}
	return subject.InUnits(int64(latency.Histogram.Quantile(subject.Quantile))), latency.Max != nil
}

// Event is one sentence of the run's story.
type Event struct {
	At   Millis    `json:"at_ms"`
	Kind EventKind `json:"kind"`
	Text string    `json:"text"` // without the time

	Time Instant `json:"time"`
	// Output is what commands printed just before an outage, a stall or a restart.
	Output *Excerpt `json:"output,omitempty"`
	// End is when what it tells of was over. It is zero for an instant.
	End  Millis `json:"-"`
	Harm bool   `json:"-"` // users were harmed by it
}

// Unchecked is something that the run did not look at.
type Unchecked struct {
	Kind Kind   `json:"kind"`
	What string `json:"what"`
	Flag string `json:"flag"` // that would check it; empty if none would
}

// Line is a line that a command printed.
type Line struct {
	At      Millis  `json:"at_ms"`
	Time    Instant `json:"time"`
	Source  string  `json:"source"` // "deploy", or the followed command
	Text    string  `json:"text"`
	Dropped int64   `json:"dropped,omitempty"` // how many lines before it were left out
	// Count is set in an Excerpt's New line: how many like it were printed and kept.
	Count int64 `json:"count,omitempty"`
}

// DeploySource is the Source of the deploy command's lines.
const DeploySource = "deploy"

// Excerpt holds the lines that belong beside a finding.
type Excerpt struct {
	Lines []Line `json:"lines"`
	// New is the most telling line that a followed command began to print with the trouble.
	New *Line `json:"new,omitempty"`
}

// Step returns the deploy command's last line in the excerpt, or nil.
func (e *Excerpt) Step() *Line {
	for i := len(e.Lines) - 1; i >= 0; i-- {
		if e.Lines[i].Source == DeploySource {
			return &e.Lines[i]
		}
	}
	return nil
}

// EventKind says what an Event is about.
type EventKind string

// The kinds of Event.
const (
	EventDeploy    EventKind = "deploy"
	EventOutage    EventKind = "outage"
	EventStall     EventKind = "stall"
	EventVersion   EventKind = "version"
	EventInstance  EventKind = "instance"
	EventRetry     EventKind = "retry"
	EventStability EventKind = "stability"
	EventNote      EventKind = "note"
)

// Assert is a gate and how it went.
type Assert struct {
	Expr string `json:"expr"`
	// Value is a count, a percentage or milliseconds, as Expr is.
	Value   *float64 `json:"value"`
	Result  Verdict  `json:"result"`
	Implied bool     `json:"implied"` // nobody wrote it
	Detail  string   `json:"detail"`  // what was found, in words
}

// Failure is a group of requests that were not OK in the same way.
type Failure struct {
	Outcome history.Outcome `json:"outcome"`
	Reason  history.Reason  `json:"reason"`
	Status  int             `json:"status,omitempty"` // for the outcome http
	Reused  *bool           `json:"reused"`
	Count   int64           `json:"count"`
	// Background is about how many of them the baseline explains.
	Background int64   `json:"background,omitempty"`
	First      Example `json:"first"`
	Advice     string  `json:"advice"`

	Cause   history.Cause `json:"cause,omitempty"`
	Address string        `json:"address,omitempty"` // if the run reached several
	// OnlyClass is the one class that failed like this, if chance does not explain that.
	OnlyClass string `json:"only_class,omitempty"`
	// Output holds lines of commands' output with the id of one of these requests.
	Output *Excerpt `json:"output,omitempty"`
}

// Severity ranks failures by what they may have cost users: the higher, the worse.
func (f Failure) Severity() int {
	switch {
	case f.Outcome == history.Unsent || f.Background == f.Count:
		return 0
	case f.Cause == history.IdleClose:
		return 1
	case f.Cause == history.Race:
		return 2
	case f.Cause == history.InFlight:
		return 4 // it may have been executed
	default:
		return 3
	}
}

// Example is one request that was not OK.
type Example struct {
	Due    Millis `json:"due_ms"`
	ID     string `json:"id"`
	Class  string `json:"class"`
	Detail string `json:"detail"`

	At   Millis  `json:"at_ms"` // when it failed; for a timeout, when it was due
	Time Instant `json:"time"`  // the same, by the wall clock
}
