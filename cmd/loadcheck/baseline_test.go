package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// imperfectService fails one request in 50 all along. Once the deploy has made its file, it also does as it is told.
func imperfectService(t *testing.T, afterDeploy func(n int64) (status int, delay time.Duration)) (url, deploy string) {
	deployed := filepath.Join(t.TempDir(), "deployed")
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, status, delay := requests.Add(1), http.StatusOK, time.Duration(0)
		if _, err := os.Stat(deployed); err == nil {
			status, delay = afterDeploy(n)
		}
		if n%50 == 1 {
			status = http.StatusInternalServerError
		}
		time.Sleep(delay)
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "s"})
		if r.URL.Path != "/login" && len(r.Cookies()) == 0 && r.URL.Path != "/" {
			status = http.StatusUnauthorized
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, fmt.Sprintf("echo > %q", deployed)
}

func TestADeployIsJudgedAgainstItsBaseline(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after func(n int64) (int, time.Duration)
		code  int
		kind  string
	}{
		"harmless": {func(int64) (int, time.Duration) { return http.StatusOK, 0 }, 0, ""},
		"slower":   {func(int64) (int, time.Duration) { return http.StatusOK, 400 * time.Millisecond }, 1, "slowdown"},
		"more errors": {func(n int64) (int, time.Duration) {
			return map[bool]int{true: http.StatusInternalServerError, false: http.StatusOK}[n%5 == 0], 0
		}, 1, "errors_rose"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, deploy := imperfectService(t, c.after)
			args := []string{
				url, "--deploy", deploy, "--deploy-at=2s", "--stable-for=2s", "--settle-timeout=4s", "--rps=200",
				"--concurrency=500",
			}
			if c.kind != "slowdown" {
				args = append(args, anySpeed)
			}
			run := judge(t, args...)
			run.want(t, c.code, nil)
			run.wantKinds(t, c.kind)
		})
	}
}

func TestALoginIsNotGivenUpForOneOfTheServicesOwnErrors(t *testing.T) {
	t.Parallel()
	url, deploy := imperfectService(t, func(int64) (int, time.Duration) { return http.StatusOK, 0 })
	scenario := filepath.Join(t.TempDir(), "scenario.yaml")
	if err := os.WriteFile(scenario, []byte("users: 2\nlogin: [{path: /login}]\nrequests: [{path: /me}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	judge(t, url, "--scenario", scenario, "--deploy", deploy, "--deploy-at=2s", "--stable-for=1s", "--rps=200",
		anySpeed).want(t, 0, nil)
}

func TestACSVPassesOnlyIfItsDeployDid(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for gate, want := range map[string]int{"--assert=errors==0": 0, "--expect-change": 3} {
		csv := filepath.Join(t.TempDir(), "run.csv")
		live := bin.Run(t, server.URL, "--deploy=exit 0", "--deploy-at=0.5", "--stable-for=0.5", "--rps=100",
			"--max-lag=1m", "--settle-timeout=3s", "--csv", csv, gate, anySpeed)
		if saved := bin.Run(t, "report", csv, anySpeed); live.Code != want || saved.Code != want {
			t.Errorf("%s: %+v, and then %+v", gate, live, saved)
		}
	}
}
