package loadcheck_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func run(t *testing.T, plan loadcheck.Plan) *result.Summary {
	t.Helper()
	summary, err := loadcheck.Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAScenariosDeployIsRunAndJudged(t *testing.T) {
	t.Parallel()
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	path := filepath.Join(t.TempDir(), "check.yaml")
	scenario := "url: " + url + "\ndur: 1s\ndeploy: exit 3\ndeploy-at: 100ms\n"
	if err := os.WriteFile(path, []byte(scenario), 0o600); err != nil {
		t.Fatal(err)
	}
	plan, err := loadcheck.ReadScenario(path)
	if err != nil {
		t.Fatal(err)
	}
	s := run(t, plan)
	if s.Verdict != result.Inconclusive || s.Deploy.ExitCode == nil || *s.Deploy.ExitCode != 3 {
		t.Errorf("%s %q, deploy %+v", s.Verdict, s.Why, s.Deploy)
	}
}

func TestAFailingDeployFunctionReachesEveryOutput(t *testing.T) {
	t.Parallel()
	plan := loadcheck.NewPlan(serve(t, func(http.ResponseWriter, *http.Request) {}))
	plan.Load.Duration = time.Second
	plan.Deploy = loadcheck.Deploy{Func: func(context.Context, io.Writer) error { return errors.New("no such image") }}
	var text strings.Builder
	plan.Outputs = loadcheck.Outputs{JSON: filepath.Join(t.TempDir(), "run.json"), Summary: &text}
	var beside atomic.Bool
	plan.Load.Sources = []loadgen.Source{{Control: func(context.Context, *loadgen.Session) { beside.Store(true) }}}

	if s := run(t, plan); s.Verdict != result.Inconclusive || !beside.Load() {
		t.Errorf("%s %q; the source ran: %v", s.Verdict, s.Why, beside.Load())
	}
	saved, _ := os.ReadFile(plan.Outputs.JSON)
	for _, output := range []string{string(saved), text.String()} {
		if !strings.Contains(output, "no such image") {
			t.Errorf("the function's error is not in:\n%s", output)
		}
	}
}

func TestADeployFunctionThatCallsFatalEndsTheRun(t *testing.T) {
	t.Parallel()
	plan := loadcheck.NewPlan(serve(t, func(http.ResponseWriter, *http.Request) {}))
	plan.Load.Criteria.StableFor = 100 * time.Millisecond
	plan.Deploy = loadcheck.Deploy{At: 100 * time.Millisecond, Func: func(context.Context, io.Writer) error {
		runtime.Goexit()
		return nil
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := loadcheck.Run(ctx, plan)
	if err != nil || ctx.Err() != nil {
		t.Fatal(err, ctx.Err())
	}
	if s.Verdict == result.Pass || !strings.Contains(s.Deploy.Output, "without returning") {
		t.Errorf("%s %q, deploy %+v", s.Verdict, s.Why, s.Deploy)
	}
}

// A process that is killed leaves its outputs as they are at that moment.
func TestAnEarlierVerdictIsGoneWhileTheRunWaitsForReadiness(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(log, []byte("an earlier run"), 0o600); err != nil {
		t.Fatal(err)
	}
	var tries atomic.Int32
	plan := loadcheck.NewPlan(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) == 1 {
			if left, _ := os.ReadFile(log); len(left) > 0 {
				t.Errorf("during the wait, the log still holds %q", left)
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	plan.WaitReady = time.Minute
	plan.Load.Duration = 200 * time.Millisecond
	plan.Outputs.Log = log
	if s := run(t, plan); s.Verdict != result.Pass {
		t.Errorf("%s %q", s.Verdict, s.Why)
	}
}

func TestABadPlanLeavesEarlierOutputsAlone(t *testing.T) {
	t.Parallel()
	plan := loadcheck.NewPlan()
	plan.Outputs.Log = filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(plan.Outputs.Log, []byte("an earlier run"), 0o600); err != nil {
		t.Fatal(err)
	}
	summary, err := loadcheck.Run(t.Context(), plan)
	if left, _ := os.ReadFile(plan.Outputs.Log); summary != nil || err == nil || string(left) != "an earlier run" {
		t.Errorf("got %v, %v, and the log holds %q", summary, err, left)
	}
}
