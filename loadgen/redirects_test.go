package loadgen_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

func following(n int, url string) loadgen.Config {
	cfg := few(n, url)
	cfg.Requests[0].FollowRedirects = true
	return cfg
}

func redirectTo(w http.ResponseWriter, status int, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(status)
}

func TestAChainIsOneRequestInOneSlot(t *testing.T) {
	t.Parallel()
	const count, eachHop = 6, 10 * time.Millisecond
	for _, http2 := range []bool{false, true} {
		server := unstartedWitness(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(eachHop)
			if next := map[string]string{"/": "a/b", "/a/b": "../c d?e=f g#h"}[r.URL.Path]; next != "" {
				w.Header().Set("X-App-Version", "v2")
				redirectTo(w, http.StatusFound, next)
			}
		})
		server.Config.Protocols = &http.Protocols{}
		server.Config.Protocols.SetHTTP1(!http2)
		server.Config.Protocols.SetUnencryptedHTTP2(http2)
		server.Start()
		cfg := following(count, server.URL)
		cfg.Network.HTTP2, cfg.Rules.VersionHeader = http2, "X-App-Version"
		run := record(t.Context(), t, cfg).want(t, tally{"ok": count})

		want := slices.Repeat([]string{"GET /", "GET /a/b", "GET /c%20d?e=f%20g"}, count)
		if got := server.saw(requestLine); !slices.Equal(got, want) {
			t.Fatalf("got %q, want one chain after another", got)
		}
		ids := server.saw(func(r asked) string { return r.Header.Get(cfg.Rules.IDHeader) })
		connections := distinct(server.saw(func(r asked) string { return r.RemoteAddr }))
		if opened, _ := run.connections(); len(distinct(ids)) != 3*count || len(connections) != 1 || opened != 1 {
			t.Errorf("%d ids on %d connections, of which %d are recorded", len(distinct(ids)), len(connections), opened)
		}
		for _, r := range run.records {
			if r.Latency-r.Lag < 3*eachHop || r.FirstByte < 3*eachHop || r.ID != ids[3*r.Seq] || r.Version != "v2" {
				t.Errorf("%+v is not the whole chain's", r)
			}
		}
	}
}

func TestAChainSaysWhereItFailed(t *testing.T) {
	t.Parallel()
	server := newWitness(t, func(w http.ResponseWriter, r *http.Request) {
		var left int
		next := map[string]string{
			"/broken": "/502?token=hunter2token", "/ping": "/pong", "/pong": "/ping", "/app": "myapp://open",
			"/cut": "/abort", "/percent": "/100%",
		}[r.URL.Path]
		if _, err := fmt.Sscanf(r.URL.Path, "/count/%d", &left); err == nil && left > 0 {
			next = fmt.Sprint(left - 1)
		}
		switch {
		case next != "":
			redirectTo(w, http.StatusSeeOther, next)
		case r.URL.Path == "/502":
			http.Error(w, r.URL.RawQuery, http.StatusBadGateway)
		case r.URL.Path == "/nowhere":
			w.WriteHeader(http.StatusFound)
		case r.URL.Path == "/abort":
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/slow": // each hop is well within the timeout
			time.Sleep(150 * time.Millisecond)
			redirectTo(w, http.StatusFound, "/slow")
		}
	})
	for _, c := range []struct{ path, expect, reason, detail string }{
		{"/count/10", "", "ok", ""},
		{"/percent", "", "ok", ""},
		{"/count/11", "", "bad_redirect", "hop 11, GET /count/1: got more than 10"},
		{"/broken", "", "status", "hop 2, GET /502: expected 2xx, got 502"},
		{"/broken", "2xx,3xx", "status", "hop 2"},
		{"/broken", "303", "ok", ""},
		{"/cut", "", "closed", "hop 2, GET /abort: "},
		{"/ping", "", "redirect_loop", "a redirect loop: /pong → /ping → /pong"},
		{"/app", "", "bad_redirect", "not an http or https URL"},
		{"/nowhere", "", "status", "got 302"},
		{"/slow", "", "timeout", "GET /slow"},
	} {
		cfg := following(1, server.URL+c.path)
		cfg.Requests[0].Method, cfg.Conn = http.MethodPost, history.Fresh
		_ = cfg.Requests[0].Expect.Status.UnmarshalText([]byte(c.expect))
		if c.path == "/slow" {
			cfg.Timeout = time.Second
		}
		r := record(t.Context(), t, cfg).want(t, tally{c.reason: 1}).records[0]
		if !strings.Contains(r.Detail, c.detail) || strings.Contains(r.Detail, "hunter2") || r.Write != r.Outcome.Failed() {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}

func TestCookiesGoFromHopToHop(t *testing.T) {
	t.Parallel()
	server := newWitness(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("consent"); err != nil && r.URL.Path == "/" {
			http.SetCookie(w, &http.Cookie{Name: "step", Value: "1", Path: "/ask"})
			redirectTo(w, http.StatusFound, "/ask")
		} else if r.URL.Path == "/ask" {
			http.SetCookie(w, &http.Cookie{Name: "consent", Value: "yes"})
			redirectTo(w, http.StatusFound, "http://shop.example/") // it knows itself by its Host header
		}
	})
	chain := []string{"/ given=1", "/ask step=1; given=1", "/ consent=yes; given=1"}
	for users, want := range [][]string{slices.Repeat(chain, 2), append(chain, chain[2])} {
		cfg := following(2, server.URL)
		cfg.Requests[0].Header = http.Header{"Cookie": {"given=1"}, "Host": {"shop.example"}}
		cfg.Users.Count, cfg.Once = users, true
		cfg.Requests = append(cfg.Requests, cfg.Requests[0])
		cfg.Network.Resolve = map[string][]string{"shop.example:80": {"127.0.0.1"}} // so that a fault stays on loopback
		before := len(server.saw(requestLine))
		record(t.Context(), t, cfg).want(t, tally{"ok": 2})
		got := server.saw(func(r asked) string { return r.URL.Path + " " + r.Header.Get("Cookie") })[before:]
		if !slices.Equal(got, want) {
			t.Errorf("with %d users, got %q, want %q", users, got, want)
		}
	}
}

func TestAnotherOriginGetsNoCredential(t *testing.T) {
	t.Parallel()
	var homeURL atomic.Pointer[string]
	other := newWitness(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, `<script src="/app.js"></script>`)
		case "/take":
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "overwritten"})
			redirectTo(w, http.StatusSeeOther, *homeURL.Load()+"/back")
		}
	})
	home := newWitness(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/back" {
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "hunter2sid"})
			redirectTo(w, http.StatusTemporaryRedirect, other.URL+r.URL.Path)
		}
	})
	homeURL.Store(&home.URL)
	send := func(r loadgen.Request, want string) {
		cfg := following(2, "")
		r.URL = strings.Replace(home.URL, "//", "//ann:hunter2pw@", 1) + r.URL
		r.Header = http.Header{"X-Tenant": {"hunter2tenant"}, "Cookie": {"a=hunter2a"}, "Content-Type": {"text/plain"}}
		r.FollowRedirects = true
		cfg.Requests, cfg.Users.Count, cfg.Secrets = []loadgen.Request{r}, 1, []string{"hunter2variable"}
		record(t.Context(), t, cfg).want(t, tally{want: 2})
	}
	send(loadgen.Request{URL: "/take", Method: http.MethodPost, Body: []byte("note=hello")}, "ok")
	send(loadgen.Request{URL: "/take", Method: http.MethodPost, Body: []byte("password=hunter2")}, "bad_redirect")
	send(loadgen.Request{URL: "/take", Method: http.MethodPost, Body: []byte("a hunter2variable")}, "bad_redirect")
	send(loadgen.Request{URL: "/page", Assets: true}, "ok")

	want := []string{"GET /app.js", "GET /page", "POST /take note=hello"}
	if got := distinct(other.saw(requestLine)); !slices.Equal(got, want) {
		t.Errorf("the other origin got %q, want %q", got, want)
	}
	headers := func(r asked) string { return fmt.Sprint(r.URL.Path, r.Header) }
	if got := fmt.Sprint(other.saw(headers)); strings.Contains(got, "hunter2") || strings.Contains(got, "Authorization") {
		t.Errorf("the other origin got %s", got)
	}
	for _, got := range home.saw(headers) {
		isWhole := strings.Contains(got, "sid=hunter2sid") && strings.Contains(got, "Authorization")
		if strings.HasPrefix(got, "/back") && !isWhole {
			t.Errorf("back on its own origin, a chain sent %s", got)
		}
	}
}

func TestARedirectToTheLoginIsALostSession(t *testing.T) {
	t.Parallel()
	// The login's form, a page that its steps never ask for, the home page, and no loss at all.
	for _, loggedOut := range []string{"/login", "/signin?next=/me/", "/", ""} {
		var visits, generation atomic.Int64
		server := newWitness(t, func(w http.ResponseWriter, r *http.Request) {
			sid := fmt.Sprint(generation.Load())
			cookie, err := r.Cookie("sid")
			switch path := r.URL.Path; {
			case path == "/login" && r.Method == http.MethodPost:
				http.SetCookie(w, &http.Cookie{Name: "sid", Value: sid})
				redirectTo(w, http.StatusSeeOther, "/welcome")
			case path == "/me":
				redirectTo(w, http.StatusMovedPermanently, "/me/")
			case path == "/save":
				redirectTo(w, http.StatusSeeOther, "/")
			case path == "/me/" && (err != nil || cookie.Value != sid):
				redirectTo(w, http.StatusFound, cmp.Or(loggedOut, "/signin"))
			case path == "/me/" && visits.Add(1) == 4 && loggedOut != "":
				generation.Add(1)
			}
		})
		at := func(method, path string) loadgen.Request {
			return loadgen.Request{Class: path, Method: method, URL: server.URL + path, FollowRedirects: true}
		}
		cfg := few(20, "")
		cfg.Requests = []loadgen.Request{at("GET", "/me"), at("POST", "/save")}
		cfg.Users.Login = []loadgen.Step{{Request: at("GET", "/")}, {Request: at("POST", "/login")}}
		run := record(t.Context(), t, cfg)

		lost, failed := 0, map[string]bool{}
		for _, end := range eventsOf[*history.SessionEnd](run) {
			if end.Ending == history.SessionLost {
				lost++
			}
		}
		for _, r := range run.records {
			failed[r.Class] = failed[r.Class] || r.Outcome.Failed()
		}
		probe := eventsOf[*history.LoginProbe](run)[0]
		if want := min(len(loggedOut), 1); lost != want || failed["/me"] != (want == 1) || failed["/save"] ||
			probe.NeededBy != "/me" {
			t.Errorf("sent to %q: %d sessions lost, failures in %v, and the probe found %+v", loggedOut, lost, failed, probe)
		}
	}
}

func TestASideThatRedirectsToTheOtherIsNotComparedWithIt(t *testing.T) {
	t.Parallel()
	live := newWitness(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			redirectTo(w, http.StatusFound, "/home")
		}
	})
	candidate := newWitness(t, func(w http.ResponseWriter, _ *http.Request) {
		redirectTo(w, http.StatusTemporaryRedirect, live.URL+"/canonical")
	})
	cfg := following(1, candidate.URL)
	cfg.Against.URL = live.URL
	answers := eventsOf[*history.BaselineAnswer](record(t.Context(), t, cfg).want(t, tally{"bad_redirect": 1}))
	if got := live.saw(requestLine); !slices.Equal(got, []string{"GET /", "GET /home"}) || len(answers) != 1 {
		t.Errorf("the live service got %q, for %d answers", got, len(answers))
	}
}
