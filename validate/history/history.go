// Package history holds what a run emits: one start, records and marks, and
// one end. A verdict is a function of these alone, so a live run and a saved
// one are judged alike.
//
// Durations named for an instant (Due, At) count from the run's start. They
// are whole microseconds, so that every format holds them exactly.
package history

import "time"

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
	RunID    string
	Time     time.Time // the wall-clock time at which request 0 is due
	Tool     string    // the version of loadcheck
	Shard    Shard
	Merged   int // how many shards the run had, if this history joins theirs; Shard is then zero
	Load     Load
	Criteria Criteria
	Warnings []string
}

// Shard is one of Count equal parts of a schedule. It sends the requests whose
// Seq modulo Count is Index. The zero value is the whole schedule.
type Shard struct{ Index, Count int }

// Load describes the load that was asked for.
type Load struct {
	Target      string        // the first URL's scheme, host and path
	Demo        bool          // the target was the built-in backend
	RPS         float64       // the highest rate, of all shards together
	Shape       string        // stages and arrivals in words; empty for a steady beat
	Duration    time.Duration // zero if the run goes on until it is stopped
	Warmup      time.Duration
	Classes     []Class
	Seed        uint64
	Concurrency int
	MaxLag      time.Duration
	Timeout     time.Duration
	IdleTimeout time.Duration
	Conn        ConnMode
	Stale       StaleMode
	HTTP2       bool
	// AttemptsHeader is where the records' Retries came from, if anywhere.
	AttemptsHeader string
	// VersionURL is the scheme, host and path that was polled for the version.
	// If it is set, only VersionPoll events say which version answered.
	VersionURL string
	// NoInstanceID says that the user declared the service to have no instance id.
	NoInstanceID bool
	// VersionSource and InstanceSource name the flags that say where those values are, if they
	// differ from the defaults. The run was then asked to look there.
	VersionSource, InstanceSource string
	// Users says what the run does beyond single requests. It is nil if nothing.
	Users *UserLoad
	// Streams were to be held open beside the requests, or alone.
	Streams []StreamTarget
	// Digest differs between runs whose methods or checks do. It is made of
	// nothing that could be a credential.
	Digest string
}

// Class is a group of requests that is reported apart.
type Class struct {
	Name   string
	Weight int
}

// Criteria are the gates and analysis settings by which a run is judged.
type Criteria struct {
	Asserts       []string // as written: "slow.p99<3.5s"
	ExpectVersion string
	// ExpectChange asks that the run end on one version that it did not begin with.
	ExpectChange bool
	// StableFor is how long the run's end must be free of errors and new
	// instances; zero is off. StableImplied says that nobody asked for it.
	StableFor     time.Duration
	StableImplied bool
	// Deploy says that a deploy command was to run, whether or not it began.
	Deploy bool
	// BackendLogs name files whose lines show requests being executed. Only
	// lines that hold one of BackendLogMatches count, if any are given.
	BackendLogs       []string
	BackendLogMatches []string
	// Follows are the commands whose output is dated in the history, with
	// credentials blanked.
	Follows []string
}

// JudgesDeploy reports whether the run is about a deploy. Such a run opens new
// connections throughout, and a long stall fails it.
func (c Criteria) JudgesDeploy() bool {
	return c.Deploy || c.ExpectVersion != "" || c.ExpectChange || c.StableFor > 0
}

// Mark is an event of the run other than a request.
type Mark struct {
	At   time.Duration
	Kind MarkKind
	// For DeployStart, Text is the server or proxy that the command names, if it
	// names one. For DeployEnd it is the tail of the command's output.
	Text string
	// For DeployEnd: the command's exit status, or -1 if it has none because
	// it was killed or could not be started.
	ExitCode int
	TimedOut bool
	Shard    int // for a mark about one shard of a merged history, its index

	// Event is the typed content of the mark, if it has any. Kind is then the
	// event's.
	Event Event
	// Ignorable says that a reader which does not know Kind can still judge the
	// run. Any other mark of an unknown kind keeps the run from passing.
	Ignorable bool
}

// MarkKind says what a Mark marks.
type MarkKind string

// The kinds of Mark.
const (
	DeployStart MarkKind = "deploy_start"
	DeployEnd   MarkKind = "deploy_end"
	GaveUp      MarkKind = "gave_up"   // the service did not settle in time
	FailFast    MarkKind = "fail_fast" // the load was ended because a gate was already broken
	Warning     MarkKind = "warning"   // Text belongs among the run's warnings
	Note        MarkKind = "note"      // Text belongs in the run's story
)

// End closes a history.
type End struct {
	// At is when the load ended: the requests due before it were scheduled.
	At time.Duration
	// Scheduled is how many records the history holds.
	Scheduled   int64
	Interrupted bool
}
