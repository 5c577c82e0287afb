package loadgen_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// until makes a run of one request a second go on until done holds.
func until(t *testing.T, url string, done func() bool) loadgen.Config {
	cfg := few(0, url)
	cfg.RPS = 1
	cfg.Sources = []loadgen.Source{{Control: func(_ context.Context, s *loadgen.Session) {
		defer s.Stop()
		testkit.Eventually(t, "polls", done)
	}}}
	return cfg
}

func TestVersionsComeOnlyFromPolls(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	server := testkit.NewRawServer(t, func(x *testkit.Exchange) {
		header := x.Request.Header
		switch {
		case x.Request.URL.Path == "/":
			x.Respond(200, "", "X-App-Version: of-the-load")
		case x.Nth > 1 || x.Request.Method != http.MethodGet || header.Get("Authorization") == "" ||
			header.Get("Content-Type") != "":
			t.Errorf("poll %d of its connection: %+v", x.Nth, x.Request)
		default:
			switch polls.Add(1) {
			case 1:
				x.Hang() // which must not hold up the next
			case 2:
				x.Respond(503, "no "+header.Get("Authorization"))
			default:
				x.Respond(200, "<script src=app-5e1f.js>")
			}
		}
	})
	cfg := until(t, server.URL, func() bool { return polls.Load() >= 8 })
	cfg.VersionURL, cfg.Rules.VersionRegex = "/page?key=hunter2", `app-(\w+)\.js`
	cfg.Requests[0].Method = "POST"
	cfg.Requests[0].Header = http.Header{"Authorization": {"Bearer hunter3"}, "Content-Type": {"text/plain"}}
	r := record(t.Context(), t, cfg)

	seen := tally{}
	for _, poll := range eventsOf[*history.VersionPoll](r) {
		seen[poll.Version+poll.Problem]++
	}
	if len(seen) != 2 || seen["5e1f"] < 3 || seen["expected 2xx, got 503 Service Unavailable: no ***"] != 1 {
		t.Errorf("the polls saw %v", seen)
	}
	if r.start.Load.VersionURL != server.URL+"/page" || r.records[0].Version != "" ||
		len(r.records) != server.Paths()[""] {
		t.Errorf("%+v\n%+v", r.start.Load, r.records)
	}
}

func TestShardsShareThePolls(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *testkit.Exchange) { x.Respond(200, "v1\n") })
	cfg := until(t, server.URL, func() bool { return server.Paths()["version"] >= 4 })
	cfg.VersionURL, cfg.Shard = server.URL+"/version", history.Shard{Index: 1, Count: 3}
	polls := eventsOf[*history.VersionPoll](record(t.Context(), t, cfg))
	for _, poll := range polls {
		if nth := time.Duration(poll.Due) / (50 * time.Millisecond); nth%3 != 1 || poll.Version != "v1" {
			t.Errorf("%+v", poll)
		}
	}
	if len(polls) == 0 {
		t.Error("no poll was answered")
	}
}

func TestOneRequestsOwnHeadersStayOnItsHost(t *testing.T) {
	t.Parallel()
	other := testkit.NewRawServer(t, func(x *testkit.Exchange) {
		if r := x.Request; r.Header.Get("X-Own") != "" || r.Header.Get("X-Shared") == "" || r.Host == "tenant" {
			t.Errorf("%+v", r)
		}
		x.Respond(200, "v1")
	})
	cfg := until(t, okServer(t).URL, func() bool { return len(other.IDs()) > 0 })
	cfg.VersionURL = strings.Replace(other.URL, "127.0.0.1", "info.test", 1)
	cfg.Network.Resolve = map[string][]string{strings.TrimPrefix(cfg.VersionURL, "http://"): {"127.0.0.1"}}
	cfg.Requests = append(cfg.Requests, cfg.Requests[0])
	cfg.Requests[0].Header = http.Header{"Host": {"tenant"}, "X-Shared": {"1"}, "X-Own": {"1"}}
	cfg.Requests[1].Header = http.Header{"Host": {"tenant"}, "X-Shared": {"1"}}
	record(t.Context(), t, cfg)
}

func TestABadVersionURLIsRefused(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"version", "ftp://app.test/", "http://u:hunter2@app.test:x/"} {
		cfg := few(1, "http://app.test/")
		cfg.VersionURL = url
		err := cfg.Validate()
		if err == nil || !strings.Contains(err.Error(), "version URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestPollsCarryCookiesOnlyIfTheyMust(t *testing.T) {
	t.Parallel()
	for _, private := range []bool{false, true} {
		var with, without atomic.Int32
		server := testkit.NewRawServer(t, func(x *testkit.Exchange) {
			switch {
			case x.Request.URL.Path != "/version":
				x.Respond(200, "", "Set-Cookie: replica=blue-1")
			case x.Request.Header.Get("Cookie") != "":
				with.Add(1)
				x.Respond(200, "v1")
			case private:
				x.Respond(401, "")
			default:
				without.Add(1)
				x.Respond(200, "v1")
			}
		})
		cfg := until(t, server.URL, func() bool { return with.Load()+without.Load() >= 4 })
		cfg.VersionURL = "/version"
		cfg.Users.Login = []loadgen.Step{{Request: loadgen.Request{URL: server.URL + "/login"}}}
		if record(t.Context(), t, cfg); (with.Load() > 0) != private {
			t.Errorf("private %v: %d polls had the cookie", private, with.Load())
		}
	}
}
