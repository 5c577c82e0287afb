package finding

import "github.com/loadcheck/loadcheck/validate/verdict/gate"

// Actionable is a finding that knows what to do about it. Next is a whole
// sentence, with a capital and a full stop.
type Actionable interface {
	Finding
	Next() string
}

const (
	findTheOldReplica = "Find the replica that still runs it. " +
		"If the rollout was only slow, use a deploy command that waits for it."
	warmUpFirst = "Start and warm the new version before the old one stops. " +
		"To accept the wait, give --assert 'stall<=TIME'."
)

// Next implements Actionable.
func (Held) Next() string { return warmUpFirst }

// Next implements Actionable.
func (LateHold) Next() string { return "Run for longer, to see whether the service comes to rest." }

// Next implements Actionable.
func (VersionLingered) Next() string { return findTheOldReplica }

// Next implements Actionable.
func (VersionNeverCame) Next() string {
	return "Check that the deploy really loads new code, and that the version is spelled as the service spells it."
}

// Next implements Actionable.
func (VersionNeverChanged) Next() string {
	return "Check that the deploy really loads new code: a reload may only restart the old."
}

// Next implements Actionable.
func (VersionIsOld) Next() string { return "Look in the deploy's output for a rollback." }

// Next implements Actionable.
func (RolledBack) Next() string { return "Look in the deploy's output for why it was rolled back." }

// Next implements Actionable.
func (f RolloutUnfinished) Next() string {
	if f.TooShort {
		return "Leave out --dur or raise it, so that the load follows the rollout to its end."
	}
	return findTheOldReplica
}

// Next implements Actionable.
func (VersionWasThere) Next() string {
	return "Expect the version that the deploy brings, or use --expect-change."
}

// Next implements Actionable.
func (CrashLoop) Next() string { return "Roll back, and read the new version's log for the crash." }

// Next implements Actionable.
func (LateRestart) Next() string {
	return "Read the service's log for a crash. If the rollout was only slow, raise --settle-timeout or --dur."
}

// Next implements Actionable.
func (OutageUnended) Next() string { return "Check that the service is up, and run for longer." }

// Next implements Actionable.
func (DeployEnded) Next() string { return "Read the deploy command's output." }

// Next implements Actionable.
func (DeployOutlastedLoad) Next() string {
	return "Leave out --dur, so that the load follows the deploy to its end."
}

// Next implements Actionable.
func (f Measured) Next() string {
	switch f.Gate.Metric {
	case gate.Retries, gate.Suspected, gate.ExecutedTwice:
		return "Let replicas drain before they stop, and have the proxy retry only what is safe to run twice."
	case gate.Percentile, gate.Max:
		return "Compare the latency before, during and after the change, and our own lag."
	default:
		return ""
	}
}
