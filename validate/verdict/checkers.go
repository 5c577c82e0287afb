package verdict

import (
	"cmp"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/answers"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/baseline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/cluster"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/deploy"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/streams"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/users"
)

// newCheckers returns the checkers that a run needs. Their order decides only the order in which
// their findings are listed.
func newCheckers(t *timeline.Timeline, options Options) []check.Checker {
	retries, stalls := traffic.NewDelayCheckers(t, options.OpenLog)
	checkers := []check.Checker{
		traffic.NewHistoryChecker(t),
		traffic.NewRequestChecker(t),
		deploy.NewCommandChecker(t),
		traffic.NewOutageChecker(t),
		deploy.NewVersionChecker(t),
		deploy.NewStabilityChecker(t),
		retries,
		stalls,
		deploy.NewCacheChecker(t),
		answers.NewChecker(t),
	}
	if t.HasBaseline() && !t.OnlyStreams() {
		checkers = append(checkers, baseline.NewCheckers(t)...)
	}
	if t.Criteria.Kube != "" {
		checkers = append(checkers, cluster.NewChecker(t))
	}
	asked := cmp.Or(t.Load.Users, &history.UserLoad{})
	if len(asked.Writes) > 0 {
		checkers = append(checkers, users.NewWriteChecker(t))
	}
	if asked.Users > 0 {
		checkers = append(checkers, users.NewSessionChecker(t))
	}
	if len(asked.Journeys) > 0 {
		checkers = append(checkers, users.NewJourneyChecker(t))
	}
	if asked.Assets {
		checkers = append(checkers, users.NewAssetChecker(t))
	}
	if len(t.Load.Streams) > 0 {
		checkers = append(checkers, streams.NewChecker(t))
	}
	return append(checkers, deploy.NewCoverageChecker(t))
}
