//go:build unix

package lab

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Each experiment's file holds its finding as conditions. One command runs all
// the plain ones, because they spend their time waiting. Tests of other stacks,
// streams and read-backs are behind the build tag "stacks".
func TestEveryExperimentShowsItsFinding(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a minute")
	}
	t.Parallel()
	all, err := Select(Names())
	if err != nil {
		t.Fatal(err)
	}
	all = slices.DeleteFunc(all, func(e *Experiment) bool {
		readsBack := slices.ContainsFunc(e.Setup.Mix, func(r request) bool { return r.Verify != nil })
		return e.Stack != "" || len(e.Needs) > 0 || len(e.Setup.Streams) > 0 || readsBack
	})
	var runnable []string
	for _, e := range all {
		if _, err := exec.LookPath(e.Proxy); err == nil {
			runnable = append(runnable, e.Name)
		}
	}
	var report savedReport
	if len(runnable) > 0 {
		cmd := newLabCommand(t, append([]string{"--quick", "--parallel", "14", "--json", "-"}, runnable...)...)
		if code := cmd.finish(); code != 0 {
			t.Errorf("exit %d\n%s", code, &cmd.stderr)
		}
		report = cmd.report()
	}

	for _, e := range all {
		t.Run(e.Name, func(t *testing.T) {
			needProxy(t, e.Proxy)
			got := report.Experiments[slices.Index(runnable, e.Name)]
			for _, run := range got.Runs {
				t.Logf("%s: %s", run.Case, run.Summary.Headline)
			}
			if got.Verdict != "pass" || len(got.Checks) == 0 || len(got.Runs) < len(e.Cases) {
				t.Fatalf("%s, with %d checks of %d runs", got.Verdict, len(got.Checks), len(got.Runs))
			}
			for _, run := range got.Runs {
				var twice int64
				for _, n := range run.RanTwice {
					twice += n
				}
				if found := run.Summary.Retries.ExecutedTwice; found == nil || *found != twice {
					t.Errorf("%s: the backends ran %d requests twice, but the analysis differs", run.Case, twice)
				}
			}
			examine(t, e.Name, got.Runs)
			// Both may pass the default gates, or fail no request.
			row := got.Rows[0]
			if (e.Name == "crash-loop" || e.Name == "nginx-killed") && row.Outcome != LostSomething {
				t.Errorf("the outcome is %+v", row)
			}
			if e.Name == "crash-loop" {
				checkCrashLoop(t, got.Runs)
				if !strings.Contains(row.Why, "crash loop") {
					t.Errorf("the crash loop is not called one: %q", row.Why)
				}
			}
		})
	}
}

func checkCrashLoop(t *testing.T, runs []savedRun) {
	if len(runs) != 3 || runs[0].Case != "crashing" || !runs[1].Rollback || runs[2].Rollback {
		t.Fatalf("want the crashing version alone to be rolled back, got %+v", runs)
	}
	calledLive := func(e struct{ Text string }) bool { return strings.Contains(e.Text, "passed 2 health probes") }
	if !slices.ContainsFunc(runs[0].Summary.Story, calledLive) {
		t.Errorf("the probes did not call the crashing version live: %+v", runs[0].Summary.Story)
	}
}
