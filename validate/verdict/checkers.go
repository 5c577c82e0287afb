package verdict

import (
	"cmp"

	"github.com/loadcheck/loadcheck/validate/history"
)

// newCheckers returns the checkers that a run needs. Their order decides only the order in which
// their findings are listed.
func newCheckers(t *run, options Options) []checker {
	retries := newRetryChecker(t, options.OpenLog)
	checkers := []checker{
		newWholeness(t),
		newRequestChecker(t),
		newDeployChecker(t),
		newOutageChecker(t),
		newVersionChecker(t),
		newStabilityChecker(t),
		retries,
		newStallChecker(t, retries),
		newCacheChecker(t),
	}
	asked := cmp.Or(t.Load.Users, &history.UserLoad{})
	if len(asked.Writes) > 0 {
		checkers = append(checkers, newWriteChecker(t))
	}
	if asked.Users > 0 {
		checkers = append(checkers, newSessionChecker(t))
	}
	if len(asked.Journeys) > 0 {
		checkers = append(checkers, newJourneyChecker(t))
	}
	if asked.Assets {
		checkers = append(checkers, newAssetChecker(t))
	}
	if len(t.Load.Streams) > 0 {
		checkers = append(checkers, newStreamChecker(t))
	}
	return append(checkers, newReachChecker(t))
}
