// Package once sends each of a plan's requests one time, and shows what was sent
// and what came. It is for getting a scenario right before putting load on it.
package once

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// Every answer is kept until the run ends, and shown.
	maxRequests = 1000
	// This is long enough for most streams to show a message.
	streamsHeldFor = time.Second
)

// Run carries out the plan cut down to one of each request, and returns the
// text that shows what happened. It never runs the deploy.
func Run(ctx context.Context, plan loadcheck.Plan) (string, result.Verdict, error) {
	if count := len(plan.Load.Requests); count > maxRequests {
		const tooMany = "--once shows at most %s requests, and there are %s: give it the first few"
		return "", result.Inconclusive, fmt.Errorf(tooMany, human.Count(maxRequests), human.Count(count))
	}
	// The engine replaces Secrets, unless the run ends before anything is sent.
	kept := loadgen.Transcript{Secrets: &secret.Redactor{}}
	summary, err := loadcheck.Run(ctx, reduce(plan, &kept))

	exchanges := inOrder(kept.Exchanges)
	page := page{redact: newRedactor(kept.Secrets, exchanges)}
	for _, x := range exchanges {
		page.exchange(x)
	}
	result := result.Inconclusive
	if summary != nil {
		result = page.verdict(summary, exchanges)
		page.suggestions(suggest(plan.Load, exchanges, page.redact))
	} else {
		page.suggestions(failedLogin(exchanges))
	}
	return page.String(), result, err
}

// reduce returns a plan that sends everything once, and in which any failure fails the run.
func reduce(whole loadcheck.Plan, transcript *loadgen.Transcript) loadcheck.Plan {
	load := whole.Load
	load.Once, load.Transcript = true, transcript
	load.Duration = time.Millisecond // zero would mean the default
	if len(load.Streams) > 0 {
		load.Duration = streamsHeldFor
	}
	load.Criteria = history.Criteria{}
	if left := leftOut(whole); len(left) > 0 {
		load.Warnings = append(slices.Clone(load.Warnings), "--once left out "+human.List(left))
	}
	return loadcheck.Plan{Load: load, WaitReady: whole.WaitReady, Outputs: whole.Outputs}
}

// leftOut names what a plan asks for that needs a whole run.
func leftOut(plan loadcheck.Plan) []string {
	criteria := plan.Load.Criteria
	var names []string
	for _, part := range []struct {
		name  string
		asked bool
	}{
		{"the deploy", plan.HasDeploy()},
		{"the gates", len(criteria.Asserts) > 0},
		{"--expect-version", criteria.ExpectVersion != ""},
		{"--expect-change", criteria.ExpectChange},
		{"the comparison with --against", plan.Load.Against.URL != ""},
		{"--stable-for", criteria.StableFor > 0},
		{"--backend-log", len(criteria.BackendLogs) > 0},
		{"--follow", len(criteria.Follows) > 0},
	} {
		if part.asked {
			names = append(names, part.name)
		}
	}
	return names
}

// inOrder puts logins first and the load next, with the baseline's answer after the target's. Of whatever a run
// keeps asking for, it leaves the first try and the first that failed.
func inOrder(all []loadgen.Exchange) []loadgen.Exchange {
	type repeat struct {
		purpose, url string
		failed       bool
	}
	seen := map[repeat]bool{}
	var logins, load, others []loadgen.Exchange
	for _, x := range all {
		key := repeat{string(x.Purpose), x.URL, x.Record.Outcome.Failed()}
		switch {
		case x.Purpose == loadgen.ForLogin:
			logins = append(logins, x)
		case x.Record.Class != "":
			load = append(load, x)
		case !seen[key] || x.Purpose == loadgen.ForReadBack:
			others = append(others, x)
		}
		seen[key] = true
	}
	slices.SortStableFunc(load, func(a, b loadgen.Exchange) int {
		return cmp.Or(cmp.Compare(a.Record.Seq, b.Record.Seq), a.Record.Step-b.Record.Step,
			cmp.Compare(a.Purpose, b.Purpose))
	})
	return slices.Concat(logins, load, others)
}
