package finding

import (
	"fmt"
	"time"
)

// Findings about the deploy command.
const (
	DeployBegan      Fixed = "the deploy began"
	DeployNeverBegan Fixed = "the deploy command never began"
	DeployUnfinished Fixed = "the deploy command did not finish"

	NoRequestAfterDeploy Fixed = "no request followed the deploy, so nothing shows what it left"
	NoNewConnAfterDeploy Fixed = "no new connection followed the deploy, so nothing shows what a new user gets"
)

// DeployEnded is how the deploy command ended.
type DeployEnded struct {
	Took     time.Duration
	ExitCode int // negative if it has none
	TimedOut bool
}

func (f DeployEnded) String() string {
	switch {
	case f.TimedOut:
		return "the deploy command timed out after " + span(f.Took)
	case f.ExitCode < 0:
		return "the deploy command was killed, or could not be started"
	case f.ExitCode > 0:
		return fmt.Sprintf("the deploy command failed with status %d", f.ExitCode)
	default:
		return "the deploy command succeeded after " + span(f.Took)
	}
}

// DeployOutlastedLoad is a command that was still running when the load ended.
type DeployOutlastedLoad struct{ By time.Duration }

func (f DeployOutlastedLoad) String() string {
	return "the load ended " + span(f.By) + " before the command did"
}

// LoadAfterDeploy is how closely the run looked at what the deploy left.
type LoadAfterDeploy struct {
	Requests, OnNewConns int64
	For                  time.Duration
}

func (f LoadAfterDeploy) String() string {
	return fmt.Sprintf("%s followed the deploy over %s, %s on new connections",
		plural(f.Requests, "request"), span(f.For), count(f.OnNewConns))
}
