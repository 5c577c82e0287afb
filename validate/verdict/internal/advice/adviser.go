// Package advice picks the next step for what a run found, from all that the run knows: which version failed, what the
// deploy did just before, and which server it is. Where the run cannot tell the cause, it says where to look.
//
// A finding whose next step never varies brings that with it.
package advice

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// A step may be told this long after it took effect.
const tellingDelay = result.Millis(300 * time.Millisecond)

// Adviser knows a whole run.
type Adviser struct {
	*result.Summary
	// Steps are what the deploy said that it did, in order of time.
	Steps []result.Line
	// Command is the stack that the deploy command names, and Server the Server header of a good response.
	Command stack.Name
	Server  string
}

// stepsUntil returns the deploy's steps up to a time, the latest first.
func (a Adviser) stepsUntil(at result.Millis) []result.Line {
	steps := slices.DeleteFunc(slices.Clone(a.Steps), func(step result.Line) bool { return step.At > at+tellingDelay })
	slices.Reverse(steps)
	return steps
}

// stackAt returns the server or proxy that the deploy was working on at a time, as far as anything names it. A step
// that is told once it is done may be told long after its effect, so a later one counts if nothing else names any.
func (a Adviser) stackAt(at result.Millis) stack.Name {
	return cmp.Or(firstStackIn(a.stepsUntil(at)), a.Command, stack.In(a.Server), firstStackIn(a.Steps))
}

func firstStackIn(steps []result.Line) stack.Name {
	for _, step := range steps {
		if name := stack.In(step.Text); name != "" {
			return name
		}
	}
	return ""
}

// OnFinding returns a finding's next step.
func (a Adviser) OnFinding(f result.Finding) string {
	var at result.Millis
	if f.Evidence != nil {
		at = f.Evidence.At
	}
	switch f.Kind {
	case "stall":
		return stack.WithRecipe(f.Next, a.stackAt(at))
	case "executed_twice", "retries", "suspected_retries", "writes_duplicated":
		if f.Kind == "writes_duplicated" && a.stackAt(a.Duration) == stack.Nginx {
			return "nginx reran them: take non_idempotent out of proxy_next_upstream. " + drainOnStop
		}
		return "The proxy reran what a replica had begun. " + cmp.Or(finishOnStop[a.stackAt(a.Duration)], drainOnStop)
	case "streams_cut":
		isLoss := func(p result.StreamProblem) bool { return p.How != result.StreamFailed }
		return a.Streams.Problems[slices.IndexFunc(a.Streams.Problems, isLoss)].Advice
	case "version_never_came", "version_never_changed", "version_lingered":
		if cached := cmp.Or(a.Find("only_cached"), a.Find("stale_cache")); cached != nil {
			return "A cache gave those answers. " + cached.Next
		}
		if a.stackAt(a.Duration) == stack.Gunicorn && f.Kind != "version_lingered" {
			return "With --preload, HUP only copies the old master: send USR2, and then stop the old one. " +
				"Otherwise check that the deploy installs new code."
		}
	}
	return f.Next
}

var (
	reloads = regexp.MustCompile(`(?i)reload|loaded a config|\bHUP\b|SIGHUP`)
	stops   = regexp.MustCompile(`(?i)\bstop|SIGTERM|SIGKILL|\bkill|restart|terminat|shut`)
)

// OnStreams advises on the streams that were cut with no word from the server.
func (a Adviser) OnStreams() {
	const byProcess = "End each stream in good order before its process exits."
	if a.Streams == nil {
		return
	}
	for i, p := range a.Streams.Problems {
		if p.How != history.StreamCut || p.Erred {
			continue
		}
		steps := a.stepsUntil(p.First)
		last := slices.IndexFunc(steps, func(s result.Line) bool {
			return reloads.MatchString(s.Text) || stops.MatchString(s.Text)
		})
		setting := cmp.Or(streamTimeout[a.stackAt(p.First)], "its timeout for old workers")
		advice := "The run cannot tell who cut them. If a proxy was reloaded just before, raise " + setting + ". " +
			"If a replica stopped, have it end each stream in good order first."
		switch {
		case last >= 0 && reloads.MatchString(steps[last].Text):
			advice = "The proxy cut them after its reload, before any replica stopped. Raise " + setting + ", " +
				"so that the app can end them in good order."
		case last >= 0:
			advice = byProcess + " If clients reconnect and lose nothing, give --assert 'streams_cut<=100%'."
		}
		a.Streams.Problems[i].Advice = advice
	}
}
