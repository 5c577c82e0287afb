package verdict_test

import (
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestAServicesUsualErrorsExplainAsManyFailedFetchesOfAssets(t *testing.T) {
	t.Parallel()
	failing := func(run *historytest.Run, failed int64) *historytest.Run {
		run.Start.Load.Users = &history.UserLoad{Assets: true}
		for _, event := range []history.Event{
			&history.Asset{URL: "/a.js", Good: 200 - failed, Unanswered: failed, Failed: failed, Final: true},
			&history.Pages{Read: 1, Assets: 1},
		} {
			run.Marks = append(run.Marks, history.Mark{At: 100 * sec, Kind: event.Kind(), Event: event})
		}
		return run
	}
	judgeAll(t, []baselineCase{
		{"as usual", failing(noisy(), 2), nil, result.Pass, "asset_fetches_failed"},
		{"far more", failing(noisy(), 40), nil, result.Fail, "asset_fetches_failed"},
		{"a clean service", failing(deployed(), 1), nil, result.Fail, "asset_fetches_failed"},
	})
}
