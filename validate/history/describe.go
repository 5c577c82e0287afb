package history

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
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
