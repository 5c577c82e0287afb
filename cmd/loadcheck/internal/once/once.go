// Package once sends each of a plan's requests one time, and shows what was sent
// and what came. It is for getting a scenario right before putting load on it.
package once

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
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
	kept := transcript.Transcript{Secrets: &secret.Redactor{}}
	summary, err := loadcheck.Run(transcript.With(ctx, &kept), cutDown(plan))

	exchanges := inOrder(kept.Exchanges())
	page := page{redact: newRedactor(kept.Secrets, exchanges)}
	for _, x := range exchanges {
		page.exchange(x)
	}
	result := result.Inconclusive
	if summary != nil {
		result = page.verdict(summary, exchanges)
		page.suggestions(notice(plan.Load, exchanges, page.redact))
	}
	return page.String(), result, err
}

// cutDown returns a plan in which each request comes due once, one user logs in,
// one stream of each kind is opened, and any failure fails the run.
func cutDown(whole loadcheck.Plan) loadcheck.Plan {
	load := whole.Load
	load.Requests = slices.Clone(load.Requests)
	for i := range load.Requests {
		load.Requests[i].Weight = 1
	}
	load.Streams = slices.Clone(load.Streams)
	for i := range load.Streams {
		load.Streams[i].Count = 1
	}
	load.Users.Count = min(load.Users.Count, 1)

	// The requests come due together, and take turns in the only slot.
	load.Duration = 10 * time.Millisecond
	if len(load.Streams) > 0 {
		load.Duration = streamsHeldFor
	}
	// Half a request short, so that rounding cannot bring the first one due again.
	load.RPS = (float64(max(len(load.Requests), 1)) - 0.5) / load.Duration.Seconds()
	load.Concurrency = 1
	load.MaxLag = 24 * time.Hour
	load.Stages = nil
	load.Poisson = false
	load.Warmup = 0
	load.Shard = history.Shard{}
	load.StartAt = time.Time{}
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

// inOrder puts logins first and each journey's steps together. Of whatever a run
// keeps asking for, it leaves the first try and the first that failed.
func inOrder(all []transcript.Exchange) []transcript.Exchange {
	type repeat struct {
		purpose, url string
		failed       bool
	}
	seen := map[repeat]bool{}
	var logins, load, others []transcript.Exchange
	for _, x := range all {
		key := repeat{x.Purpose, x.URL, x.Record.Outcome.Failed()}
		switch {
		case x.Purpose == transcript.Login:
			logins = append(logins, x)
		case x.Record.Class != "":
			load = append(load, x)
		case !seen[key] || x.Purpose == transcript.ReadBack:
			others = append(others, x)
		}
		seen[key] = true
	}
	slices.SortStableFunc(load, func(a, b transcript.Exchange) int { return int(a.Record.Seq - b.Record.Seq) })
	return slices.Concat(logins, load, others)
}
