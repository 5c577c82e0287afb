package advice

import (
	"slices"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WithClusterCauses gives the finding on failed requests the cause that the cluster showed, with its fix. Each further
// cause follows as a finding of its own.
func (a Adviser) WithClusterCauses(findings []result.Finding) []result.Finding {
	i := slices.IndexFunc(findings, result.Finding.IsAboutFailedRequests)
	if i < 0 || a.Rollout == nil || len(a.Rollout.Causes) == 0 || findings[i].Kind == result.KindIdleCloses {
		return findings
	}
	isTold := func(cause result.Finding) bool {
		return slices.ContainsFunc(findings, func(f result.Finding) bool { return f.Kind == cause.Kind })
	}
	main, failed := a.Rollout.Causes[0], &findings[i]
	if isTold(main) {
		failed.Text, failed.Next = failed.Text+", because of that", ""
	} else {
		failed.Text, failed.Next, failed.Fix = main.Text+": "+failed.Text, main.Next, main.Fix
	}
	return slices.Insert(findings, i+1, slices.DeleteFunc(slices.Clone(a.Rollout.Causes[1:]), isTold)...)
}
