package loadcheck_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// twoShards is a Remote whose shards run in this process, and log to pipes.
type twoShards struct {
	load    loadgen.Config
	lag     time.Duration
	cutAt   int64 // if set, so many bytes of the second log arrive
	stopped chan struct{}
}

func (r *twoShards) Launch(context.Context) (time.Time, error) {
	r.load.StartAt, r.load.RunID = time.Now().Add(100*time.Millisecond), "run"
	return r.load.StartAt, nil
}

func (r *twoShards) Stop()              { close(r.stopped) }
func (r *twoShards) Lag() time.Duration { return r.lag }

func (r *twoShards) Gather(ctx context.Context, sink history.Sink) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	stopAt := sync.OnceValue(func() time.Duration {
		<-r.stopped
		return time.Since(r.load.StartAt) + 200*time.Millisecond
	})
	var logs []export.LiveLog
	for index := range 2 {
		read, written := io.Pipe()
		load := r.load
		load.Shard = history.Shard{Index: index, Count: 2}
		stop := func(ctx context.Context, s *loadgen.Session) { s.StopAt(ctx, stopAt()) }
		load.Sources = []loadgen.Source{{Control: stop}}
		sending.Go(func() { written.CloseWithError(loadgen.Run(ctx, load, export.NewLog(written))) })
		log := pipedLog{read, read}
		if index == 1 && r.cutAt > 0 {
			log.Reader = io.LimitReader(read, r.cutAt)
		}
		logs = append(logs, log)
	}
	return export.ReadLive(sink, history.Start{}, logs)
}

type pipedLog struct {
	io.Reader
	pipe io.Closer
}

func (l pipedLog) Explain(fault string) string {
	l.pipe.Close()
	return fault
}

func TestARemoteLoadIsJudgedWithTheDeployThatRanHere(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		shards        twoShards
		at            time.Duration
		expect, shows string
		deploys       bool
		want          result.Verdict
	}{
		"settled":       {expect: "v2", deploys: true, want: "pass"},
		"never settled": {expect: "v3", deploys: true, shows: `"gave_up"`, want: "fail"},
		"known too late": {
			shards: twoShards{lag: time.Minute}, expect: "v3", deploys: true, shows: "came too late", want: "fail",
		},
		"lost before it": {shards: twoShards{cutAt: 2000}, at: time.Hour, shows: "cut short", want: "inconclusive"},
		"never began":    {shards: twoShards{cutAt: 10}, at: time.Hour, shows: "missing", want: "inconclusive"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var deployed atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(loadgen.DefaultConfig().Rules.VersionHeader,
					map[bool]string{false: "v1", true: "v2"}[deployed.Load()])
			}))
			defer server.Close()
			var log bytes.Buffer
			plan := loadcheck.NewPlan(server.URL)
			plan.Load.RPS, plan.Load.MaxLag = 100, time.Minute
			plan.Load.Criteria.ExpectVersion, plan.Load.Criteria.StableFor = c.expect, 500*time.Millisecond
			plan.Load.Criteria.Asserts = []string{testkit.AnySpeed}
			plan.Deploy.At, plan.Deploy.SettleTimeout = max(c.at, 500*time.Millisecond), 2*time.Second
			plan.Deploy.Func = func(context.Context, io.Writer) error { deployed.Store(true); return nil }
			plan.Outputs.Log, plan.Outputs.Stdout = "-", &log
			c.shards.load, c.shards.stopped = plan.WithImplied().Load, make(chan struct{})
			summary, err := loadcheck.RunRemote(t.Context(), plan, &c.shards)
			if err != nil {
				t.Fatal(err)
			}
			if summary.Verdict != c.want || deployed.Load() != c.deploys ||
				!strings.Contains(log.String(), c.shows) {
				t.Errorf("%s with %+v; deployed: %v", summary.Verdict, summary.Findings, deployed.Load())
			}
		})
	}
}
