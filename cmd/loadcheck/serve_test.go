//go:build unix

package main_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// servedApp is a running `loadcheck serve`.
type servedApp struct {
	*exec.Cmd
	t        *testing.T
	url, log string
}

type servedAnswer struct {
	code   int
	header http.Header
	body   map[string]string
	err    error
}

func startServe(t *testing.T, log string, flags ...string) servedApp {
	t.Helper()
	if log == "" {
		log = filepath.Join(t.TempDir(), "backend.jsonl")
	}
	args := append([]string{"serve", "--listen", ":0", "--log", log}, flags...)
	cmd := exec.CommandContext(t.Context(), string(bin), args...)
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(out).ReadString('\n')
	url := strings.TrimPrefix(strings.TrimSpace(line), "listening on ")
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("serve began with %q, want a loopback URL", line)
	}
	return servedApp{cmd, t, url, log}
}

func (a servedApp) ask(method, path, id string) servedAnswer {
	req, _ := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader("payload"))
	req.Header.Set("X-Request-ID", id)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return servedAnswer{err: err}
	}
	defer resp.Body.Close()
	answer := servedAnswer{code: resp.StatusCode, header: resp.Header}
	body, _ := io.ReadAll(resp.Body)
	answer.err = json.Unmarshal(body, &answer.body)
	return answer
}

func (a servedApp) events(id string) (events []string) {
	text, _ := os.ReadFile(a.log)
	for line := range strings.Lines(string(text)) {
		var entry struct {
			Event string
			ID    string `json:"request_id"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.ID == id {
			events = append(events, entry.Event)
		}
	}
	return events
}

// termDuring sends SIGTERM while a request of the given length is in flight.
func (a servedApp) termDuring(delay string) <-chan servedAnswer {
	slow := make(chan servedAnswer, 1)
	go func() { slow <- a.ask("GET", "/slow?delay="+delay, "slow") }()
	testkit.Eventually(a.t, "the slow request to start", func() bool { return len(a.events("slow")) > 0 })
	if err := a.Process.Signal(syscall.SIGTERM); err != nil {
		a.t.Fatal(err)
	}
	return slow
}

func TestServeAnswersAnyMethodAndLogsIt(t *testing.T) {
	t.Parallel()
	app := startServe(t, "", "--app-version", "v7", "--slow", "50ms")
	for i, path := range []string{"/", "/fast", "/slow", "/health"} {
		method, id := []string{"GET", "POST", "DELETE", "PURGE"}[i], `"id" of `+path
		got := app.ask(method, path, id)
		if got.err != nil || got.code != 200 || got.header.Get("Content-Length") == "" {
			t.Fatalf("%s %s: %+v", method, path, got)
		}
		instance := got.header.Get("X-Instance-ID")
		if got.header.Get("X-Request-ID") != id || got.body["request_id"] != id ||
			instance == "" || got.body["instance_id"] != instance ||
			got.header.Get("X-App-Version") != "v7" || got.body["version"] != "v7" {
			t.Errorf("%s %s: %+v", method, path, got)
		}
		if events := app.events(id); !slices.Equal(events, []string{"start", "end"}) {
			t.Errorf("%s %s was logged as %q", method, path, events)
		}
	}
	for path, want := range map[string]int{"/nowhere": 404, "/slow?delay=soon": 400} {
		if got := app.ask("GET", path, path); got.code != want || !slices.Equal(app.events(path), []string{"reject"}) {
			t.Errorf("%s: %+v, logged as %q; want a rejection with %d", path, got, app.events(path), want)
		}
	}
}

func TestServeIsNotReadyAtFirst(t *testing.T) {
	t.Parallel()
	got := startServe(t, "", "--not-ready", "1h").ask("GET", "/fast", "early")
	if got.code != 503 || got.body["version"] != "v1" {
		t.Errorf("got %+v, want a 503 from v1", got)
	}
	app := startServe(t, "", "--not-ready", "100ms")
	testkit.Eventually(t, "readiness", func() bool { return app.ask("GET", "/health", "").code == 200 })
}

func TestServeDrains(t *testing.T) {
	t.Parallel()
	for mode, turnedAway := range map[string]func(servedAnswer) bool{
		"reject": func(a servedAnswer) bool { return a.code == 503 },
		"close":  func(a servedAnswer) bool { return errors.Is(a.err, syscall.ECONNREFUSED) },
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			app := startServe(t, "", "--on-term", mode)
			slow := app.termDuring("2s")
			testkit.Eventually(t, "new requests to be turned away", func() bool {
				return turnedAway(app.ask("GET", "/", ""))
			})
			if got := <-slow; got.code != 200 || got.err != nil {
				t.Errorf("the request in flight got %+v", got)
			}
			if err := app.Wait(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestServeDropsWorkWhenItCannotWait(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--on-term=die", "--drain=100ms"} {
		app := startServe(t, "", flag)
		if got := <-app.termDuring("10s"); got.err == nil || slices.Contains(app.events("slow"), "end") {
			t.Errorf("%s: the request in flight got %+v, logged as %q", flag, got, app.events("slow"))
		}
	}
}

func TestServeAsLameDuckUntilASecondSignal(t *testing.T) {
	t.Parallel()
	app := startServe(t, "", "--lame-duck", "1h")
	slow := app.termDuring("1h")
	testkit.Eventually(t, "/health to fail", func() bool { return app.ask("GET", "/health", "").code == 503 })
	if got := app.ask("GET", "/fast", ""); got.code != 200 {
		t.Errorf("a lame duck answered %+v", got)
	}
	_ = app.Process.Signal(syscall.SIGTERM)
	select {
	case <-slow:
	case <-time.After(30 * time.Second):
		t.Error("a second signal did not end the wait")
	}
}

func TestServeCrashesAndAppendsAfterARestart(t *testing.T) {
	t.Parallel()
	first := startServe(t, "")
	before := first.ask("GET", "/", "same")
	crashing := startServe(t, first.log, "--crash-after", "50ms")
	if _ = crashing.Wait(); crashing.ProcessState.ExitCode() != 1 {
		t.Errorf("a crash ended with %v", crashing.ProcessState)
	}
	after := startServe(t, first.log).ask("GET", "/", "same")
	if events := first.events("same"); len(events) != 4 || before.body["instance_id"] == after.body["instance_id"] {
		t.Errorf("two boots logged %q, and answered %v and %v", events, before.body, after.body)
	}
}

func TestServeStopsWhenItsLogIsFull(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	app := startServe(t, "/dev/full")
	app.ask("GET", "/", "lost")
	if _ = app.Wait(); app.ProcessState.ExitCode() != 2 {
		t.Errorf("it ended with %v", app.ProcessState)
	}
}

func TestServeRefusesBadInput(t *testing.T) {
	t.Parallel()
	taken := testkit.Listen(t).Addr().(*net.TCPAddr).String()
	for want, flags := range map[string][]string{
		"reject, close or die": {"--on-term", "linger"},
		"in a header":          {"--app-version", "v\n2"},
		"already in use":       {"--listen", taken},
		"no such file":         {"--listen", "0", "--log", filepath.Join(t.TempDir(), "no", "log")},
		"--listen":             {"8080"},
	} {
		got := bin.Run(t, append([]string{"serve"}, flags...)...)
		if got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q: %+v, want exit 2 and %q", flags, got, want)
		}
	}
}

func TestTheDemoShopLosesWhatItsDeployIsToldTo(t *testing.T) {
	t.Parallel()
	curl := testkit.Need(t, "curl", "apt-get install curl")
	for query, want := range map[string][]string{
		"":                           nil,
		"lose=sessions":              {"sessions_lost"},
		"lose=carts,orders,assets":   {"requests_failed", "writes_lost", "old_assets_gone"},
		"late=1s&twice=1s&version=3": {"page_before_assets", "writes_duplicated"},
	} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			app := startServe(t, "")
			deploy := curl + " -fsX POST '" + app.url + "/deploy?" + query + "'"
			run := parseUserRun(t, bin.Run(t, "--scenario=../../scenarios/users.yaml", "--json=-", "--max-lag=1m",
				"--rps=60", "--deploy-at=0.7", "--stable-for=1s", "--deploy", deploy, anySpeed, app.url))
			if want != nil {
				run.want(t, "fail", want...)
			} else if run.want(t, "pass"); run.Sessions.Users == 0 || run.Writes.Kept == 0 || run.Assets.Checked == 0 {
				t.Errorf("it passed without looking: %+v, %+v, %+v", run.Sessions, run.Writes, run.Assets)
			}
		})
	}
}

func TestReplicasShareTheShopOnlyThroughAFolder(t *testing.T) {
	t.Parallel()
	state := filepath.Join(t.TempDir(), "state")
	cart := startServe(t, "", "--state", state).ask("POST", "/carts", "").body["id"]
	for want, flags := range map[int][]string{200: {"--state", state}, 404: nil} {
		if got := startServe(t, "", flags...).ask("POST", "/carts/"+cart+"/pay", ""); got.code != want {
			t.Errorf("%q: got %+v, want %d", flags, got, want)
		}
	}
}
