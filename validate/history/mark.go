package history

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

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

// The kinds of Mark that come from reading saved runs rather than from a run.
// A history that holds one cannot pass.
const (
	// Incomplete says, in Text, why the history is not the whole of one run.
	Incomplete MarkKind = "incomplete"
	// ShardFault says, in Text, what is wrong with one shard of a merged run.
	ShardFault MarkKind = "shard_fault"
)

// DeployEnding says how a deploy command ended. The exit code is negative if it has none.
func DeployEnding(took time.Duration, exitCode int, timedOut bool) string {
	switch {
	case timedOut:
		return "the deploy command timed out after " + human.Duration(took)
	case exitCode < 0:
		return "the deploy command was killed, or could not be started"
	case exitCode > 0:
		return fmt.Sprintf("the deploy command failed with status %d", exitCode)
	default:
		return "the deploy command succeeded after " + human.Duration(took)
	}
}
