package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestGraphQLErrorsFailWhereverTheRequestIs(t *testing.T) {
	t.Parallel()
	const me = `path: /api, json: {query: "query Me { me { id } }"}`
	for name, c := range map[string]struct {
		scenario string
		flags    []string
		fails    bool
	}{
		"plain":      {scenario: "requests: [{" + me + "}]", fails: true},
		"a template": {scenario: `requests: [{path: /api, json: {query: "{ item(id: {{seq}}) { id } }"}}]`, fails: true},
		"a GET":      {scenario: `requests: [{path: "/api?query=%7Bme%7D"}]`, fails: true},
		"a journey":  {scenario: "requests: [{name: j, steps: [{path: /}, {" + me + "}]}]", fails: true},
		"skipped":    {scenario: "requests: [{" + me + "}]", flags: []string{"--skip=graphql"}},
		"a search":   {scenario: `requests: [{path: /api, json: {query: "red {shoes}"}}]`},
		"a document": {scenario: "requests: [{path: /api}]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			var asked int64
			server.HandleFunc("/{$}", func(http.ResponseWriter, *http.Request) {})
			server.HandleFunc("/api", func(w http.ResponseWriter, _ *http.Request) {
				errors := "[]"
				if asked++; asked > 10 {
					errors = `[{"message":"no such column"},{"message":"second"}]`
				}
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"data":{"me":null},"errors":%s}`, errors)
			})
			run := runUsers(t, server.URL, c.scenario, c.flags...)
			if c.fails != (run.Verdict == "fail") || c.fails && run.Reasons["graphql_errors"] != asked-10 ||
				!c.fails && run.Verdict != "pass" {
				t.Errorf("got %s and %v after %d requests", run.Verdict, run.Reasons, asked)
			}
		})
	}
}

func TestALoginWithGraphQLErrorsEndsTheRun(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	server.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"errors":[{"message":"unknown account"}]}`)
	})
	got := bin.Run(t, userArgs(t, server.URL, `login: [{path: /api, json: {query: "mutation { logIn }"}}]`)...)
	if got.Code != 2 || !strings.Contains(got.Stderr, "unknown account") {
		t.Errorf("got %+v", got)
	}
}

func TestCORSThatIsLostFails(t *testing.T) {
	t.Parallel()
	const app, own = "https://app.example", "own"
	for name, c := range map[string]struct {
		origin, before, after, flag string
		fails                       bool
	}{
		"gone":                  {app, app, "", "--seed=1", true},
		"* with a cookie":       {app, app, "*", "-HCookie: a=b", true},
		"* with basic":          {app, app, "*", "-HAuthorization: Basic YTpi", true},
		"* with a bearer token": {app, app, "*", "-HAuthorization: Bearer abcdef", false},
		"*":                     {app, app, "*", "--seed=1", false},
		"never allowed":         {app, "", "", "--seed=1", false},
		"skipped":               {app, app, "", "--skip=cors", false},
		"the same origin":       {own, "*", "", "--seed=1", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			asked := 0
			server.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
				allowed := c.before
				if asked++; asked > 10 {
					allowed = c.after
				}
				if allowed != "" {
					w.Header().Set("Access-Control-Allow-Origin", allowed)
				}
				w.Header().Set("Access-Control-Allow-Credentials", "true")
			})
			origin := strings.Replace(c.origin, own, server.URL, 1)
			run := runUsers(t, server.URL, "requests: [{path: /}]", "-H", "Origin: "+origin, c.flag, "--concurrency=1")
			if c.fails && run.Reasons["cors"] != 30 || c.fails == (run.Verdict == "pass") {
				t.Errorf("got %s and %v", run.Verdict, run.Reasons)
			}
		})
	}
}

func TestALoginThatLosesCORSFails(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	a := addAccounts(server)
	server.HandleFunc("POST /enter", func(w http.ResponseWriter, r *http.Request) {
		if a.issued == 0 {
			w.Header().Set("Access-Control-Allow-Origin", "*")
		}
		a.logIn(w, r)
	})
	scenario := "relogin: 300ms\n" + strings.Replace(cookieLogin, "/login", "/enter", 1) + askWhoIAm
	run := runUsers(t, server.URL, scenario, "-H", "Origin: https://app.example")
	run.want(t, "fail")
	run.wantDetail(t, "CORS")
}
