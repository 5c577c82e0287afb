//go:build unix

package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/testkit"
)

// changing is a service that a test deploys.
type changing struct {
	URL             string
	version         atomic.Value // empty for none
	requests, fails atomic.Int64 // it fails so many of the next requests
}

func startChanging(t *testing.T, version string) *changing {
	s := &changing{}
	s.version.Store(version)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.requests.Add(1)
		if s.fails.Load() > 0 {
			s.fails.Add(-1)
			w.WriteHeader(http.StatusBadGateway)
		} else if version := s.version.Load().(string); version != "" {
			w.Header().Set("X-App-Version", version)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// serves waits for so many more requests, of which there are 20 a second.
func (s *changing) serves(t *testing.T, more int64) {
	t.Helper()
	until := s.requests.Load() + more
	testkit.Eventually(t, "the load", func() bool { return s.requests.Load() >= until })
}

// deploy comes after a baseline, and begins with some failures.
func (s *changing) deploy(t *testing.T, version string, failures int64) {
	t.Helper()
	s.serves(t, 30)
	s.fails.Store(failures)
	s.version.Store(version)
}

func TestWaitDeployJudgesADeployThatItDidNotStart(t *testing.T) {
	t.Parallel()
	for failures, code := range map[int64]int{0: 0, 8: 1} {
		t.Run(fmt.Sprint(failures, " failures"), func(t *testing.T) {
			t.Parallel()
			service, log := startChanging(t, "v1"), filepath.Join(t.TempDir(), "run.jsonl")
			running := startJudging(t, service.URL, anySpeed, "--wait-deploy", "1m", "--stable-for", "1s", "--expect-version", "v2",
				"--log", log)
			service.deploy(t, "v2", failures)
			run := running.wait()
			run.want(t, code, nil)
			assert.Equal(t, run.Counts["http"], int(failures))
			assert.Check(t, run.Deploy.Start > 1000 && run.Deploy.ExitCode == nil, run.Deploy)
			assert.Check(t, cmp.Contains(run.Stderr, "a deploy began"))
			assert.Check(t, !strings.Contains(run.Stdout, "command"), run.Stdout)
			again := bin.Run(t, "report", log)
			assert.Equal(t, again.Code, code)
			assert.Equal(t, again.Stdout, run.Stdout)
		})
	}
}

func TestWaitDeployWithoutADeployIsInconclusive(t *testing.T) {
	t.Parallel()
	shown := startJudging(t, startChanging(t, "v1").URL, "--wait-deploy", "1s", "--expect-version", "v2")
	blind := judge(t, startChanging(t, "").URL, "--wait-deploy", "3s")
	for _, run := range []judged{shown.wait(), blind} {
		run.want(t, 3, nil)
		assert.Equal(t, run.Findings[0].Kind, "no_deploy")
	}
	assert.Check(t, cmp.Contains(blind.Stderr, "--version-url"))
}

func TestWhatCannotGoWithWaitingIsRefused(t *testing.T) {
	t.Parallel()
	url, dir := startChanging(t, "v1").URL, t.TempDir()
	for args, cause := range map[string]string{
		"--wait-deploy 1m --dur 5s": "--dur", "--wait-deploy 1m --deploy true": "--deploy",
		"--wait-deploy 1m --shard 0/2": "shards", "--wait-deploy 1m --against " + url: "waiting",
		"--wait-deploy 1m --stages 5s:10": "--stages", "--wait-deploy 0": "--wait-deploy",
		"watch --dur 1m": "no end", "watch --expect-version v2": "/gate", "watch --html x": "--dir",
		"watch --keep 0": "--keep", "watch --listen nowhere --dir " + dir: "--listen",
	} {
		got := bin.Run(t, append(strings.Fields(args), url)...)
		assert.Check(t, got.Code == 2 && strings.Contains(got.Stderr, cause), "%s: %+v", args, got)
	}
}

// watching is a running "loadcheck watch".
type watching struct {
	*testkit.Process
	t        *testing.T
	url, dir string
}

type listed struct {
	ID, From, To, Verdict, Headline, Report string
	StartTime                               time.Time `json:"start_time"`
}

func startWatching(t *testing.T, dir string, args ...string) watching {
	address := testkit.FreeAddress(t)
	w := watching{t: t, url: "http://" + address, dir: dir}
	usual := []string{"watch", "--dir", dir, "--listen", address, "--rps", "20", "--stable-for", "1s", "--max-lag", "1m", anySpeed}
	w.Process = bin.Start(t, append(usual, args...)...)
	testkit.Eventually(t, "the server", func() bool { return w.status("GET", "/healthz") == 200 })
	return w
}

func (w watching) ask(method, path string) (status int, body string) {
	request, _ := http.NewRequestWithContext(w.t.Context(), method, w.url+path, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (w watching) status(method, path string) int {
	status, _ := w.ask(method, path)
	return status
}

func (w watching) get(path string) string {
	_, body := w.ask("GET", path)
	return body
}

func (w watching) deploys() (deploys []listed) {
	assert.NilError(w.t, json.Unmarshal([]byte(w.get("/deploys")), &deploys))
	return deploys
}

// await waits until the newest deploy has a number, and is being judged or has been.
func (w watching) await(number int, judged bool) listed {
	w.t.Helper()
	var newest listed
	testkit.Eventually(w.t, fmt.Sprint("deploy ", number), func() bool {
		if deploys := w.deploys(); len(deploys) > 0 {
			newest = deploys[0]
		}
		return newest.ID == fmt.Sprintf("deploy-%06d", number) && (newest.Verdict != "running") == judged
	})
	return newest
}

func TestWatchGivesEachDeployAVerdict(t *testing.T) {
	t.Parallel()
	service, dir, told := startChanging(t, "v1"), t.TempDir(), filepath.Join(t.TempDir(), "told")
	w := startWatching(t, dir, service.URL, "--keep", "2",
		"--on-verdict", `printf '%s\n' "$LOADCHECK_VERDICT $LOADCHECK_DIR $LOADCHECK_HEADLINE" >>`+told)
	assert.Equal(t, w.get("/deploys"), "[]\n")
	assert.Equal(t, w.status("GET", "/gate"), 503)
	second := bin.Run(t, "watch", service.URL, "--dir", dir)
	assert.Check(t, second.Code == 2 && strings.Contains(second.Stderr, "another watcher"), second)

	service.deploy(t, "v2", 0)
	first := w.await(1, true)
	assert.Check(t, first.From == "v1" && first.To == "v2" && first.Verdict == "pass", first)
	assert.Check(t, time.Since(first.StartTime).Abs() < time.Minute, first.StartTime)
	assert.Equal(t, w.status("POST", "/gate"), 200)

	service.deploy(t, "v3", 8)
	failed := w.await(2, true)
	for query, status := range map[string]int{
		"": 412, "?version=v2": 200, "?version=v3": 412, "?version=v4": 503, "?version=": 400, "?release=v2": 400,
	} {
		assert.Check(t, cmp.Equal(w.status("GET", "/gate"+query), status), query)
	}
	assert.Check(t, cmp.Contains(w.get("/"+failed.Report), "FAIL"))
	assert.Check(t, cmp.Contains(w.get("/metrics"), `loadcheck_deploys_total{verdict="fail"} 1`))
	again := bin.Run(t, "report", filepath.Join(dir, failed.ID, "run.jsonl"), "--json", "-")
	assert.Equal(t, again.Stdout, w.get("/deploys/"+failed.ID+"/summary.json"))

	// This version comes and goes, so that its name is in the headline.
	const hostile = "$(echo ran)<b>"
	service.deploy(t, hostile, 0)
	w.await(3, false)
	assert.Equal(t, w.status("GET", "/gate"), 503)
	service.version.Store("v3")
	assert.Check(t, cmp.Contains(w.await(3, true).Headline, "rolled back"))
	assert.Check(t, !strings.Contains(w.get("/"), "<b>"))
	folders, _ := filepath.Glob(filepath.Join(dir, "deploy-*"))
	assert.Check(t, len(folders) == 2 && len(w.deploys()) == 2, folders)

	assert.NilError(t, w.Signal(syscall.SIGTERM))
	assert.Equal(t, w.Result().Code, 0)
	text, _ := os.ReadFile(told)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	assert.Assert(t, cmp.Len(lines, 3))
	assert.Equal(t, lines[1], "fail "+filepath.Join(dir, failed.ID)+" "+failed.Headline)
	assert.Check(t, cmp.Contains(lines[2], hostile))
}

func TestWatchKeepsItsVerdictsThroughAKill(t *testing.T) {
	t.Parallel()
	service, dir := startChanging(t, "v1"), t.TempDir()
	w := startWatching(t, dir, service.URL)
	service.deploy(t, "v2", 0)
	finished := w.await(1, true)
	service.deploy(t, "v3", 0)
	w.await(2, false)
	assert.NilError(t, w.Kill())
	w.Result()

	w = startWatching(t, dir, service.URL)
	deploys := w.deploys()
	assert.Assert(t, cmp.Len(deploys, 2))
	assert.Equal(t, deploys[1], finished)
	assert.Check(t, deploys[0].To == "v3" && deploys[0].Verdict == "inconclusive", deploys[0])
	assert.Equal(t, w.status("GET", "/gate?version=v3"), 412)

	// It serves only its own files, even if a link stands in for one.
	secret, report := filepath.Join(t.TempDir(), "secret"), filepath.Join(dir, finished.ID, "report.html")
	assert.NilError(t, os.WriteFile(secret, nil, 0o600))
	assert.NilError(t, os.Remove(report))
	assert.NilError(t, os.Symlink(secret, report))
	for _, path := range []string{finished.Report, "deploys/" + finished.ID + "/deploy.json", "deploys/..%2f/lock"} {
		assert.Check(t, cmp.Equal(w.status("GET", "/"+path), 404), path)
	}
	assert.Equal(t, w.status("POST", "/deploys"), 405)
}

func TestWatchInventsNothingOfItsOwnSuspension(t *testing.T) {
	t.Parallel()
	service := startChanging(t, "v1")
	w := startWatching(t, t.TempDir(), service.URL, "--timeout", "1s", "--max-lag", "1s")
	service.deploy(t, "v2", 0)
	w.await(1, false)
	assert.NilError(t, w.Signal(syscall.SIGSTOP))
	time.Sleep(5500 * time.Millisecond)
	assert.NilError(t, w.Signal(syscall.SIGCONT))
	suspended := w.await(1, true)
	assert.Check(t, suspended.Verdict == "inconclusive" && strings.Contains(suspended.Headline, "did not run"), suspended)
	assert.Check(t, cmp.Contains(w.get("/metrics"), "loadcheck_incidents_total 0"))
}

func TestWatchFollowsUsersWritesAssetsAndStreamsInEachDeploy(t *testing.T) {
	t.Parallel()
	listener := testkit.Listen(t)
	url := "http://" + listener.Addr().String()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { _ = demo.Serve(ctx, listener, demo.DefaultConfig()) }()
	w := startWatching(t, t.TempDir(), url, "--scenario", "../../scenarios/users.yaml", "--stream", url+"/events")
	sent := func() (n int) {
		_, rest, _ := strings.Cut(w.get("/metrics"), `loadcheck_responses_total{status="200"} `)
		_, _ = fmt.Sscan(rest, &n)
		return n
	}
	for i, lose := range []string{"sessions,orders,assets", ""} {
		until := sent() + 50
		testkit.Eventually(t, "a baseline", func() bool { return sent() > until })
		response, err := http.Post(fmt.Sprint(url, "/deploy?version=v", i+2, "&lose=", lose), "", nil)
		assert.NilError(t, err)
		response.Body.Close()

		var got struct {
			Why      []string
			Sessions struct{ Lost int }
			Writes   struct{ Acknowledged, Lost int }
			Assets   struct{ Checked, Broken int }
			Streams  struct{ Opened int }
		}
		summary := w.get("/deploys/" + w.await(i+1, true).ID + "/summary.json")
		assert.NilError(t, json.Unmarshal([]byte(summary), &got))
		assert.Check(t, got.Writes.Acknowledged > 0 && got.Assets.Checked == 2 && got.Streams.Opened == 10, "%+v", got)
		for _, lost := range []int{got.Sessions.Lost, got.Writes.Lost, got.Assets.Broken} {
			assert.Check(t, (lost > 0) == (lose != ""), "%+v", got)
		}
	}
}
