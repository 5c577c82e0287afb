package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// quickDeploy makes a deploy check of a short run.
var quickDeploy = []string{"--deploy=exit 0", "--deploy-at=0.3", "--stable-for=0", "--dur=2s", anySpeed}

func TestALoginThatNoRequestNeedsIsInconclusive(t *testing.T) {
	t.Parallel()
	const home = "requests:\n- {name: home, path: /home}\n"
	for name, c := range map[string]struct {
		scenario, verdict string
		proved            bool
	}{
		"a cookie":              {cookieLogin + home, "inconclusive", false},
		"a token":               {tokenLogin + home, "inconclusive", false},
		"a journey":             {cookieLogin + "requests: [{name: j, steps: [{path: /home}, {path: /home}]}]", "inconclusive", false},
		"a public GraphQL read": {cookieLogin + "requests: [{path: /home, json: {query: '{news}'}}]", "inconclusive", false},
		"one needs it":          {cookieLogin + home + "- {name: me, path: /me}", "pass", true},
		"one needs the token":   {tokenLogin + home + "- {name: me, path: /me}", "pass", true},
		"a later step needs it": {cookieLogin + "requests: [{name: j, steps: [{path: /home}, {path: /me}]}]", "pass", true},
		"its content needs it":  {cookieLogin + "requests: [{path: /home, expect: {contains: user}}]", "pass", true},
		"a write may need it":   {cookieLogin + home + "- {name: buy, path: /buy, json: {}}", "pass", false},
		"a mutation may":        {cookieLogin + "requests: [{path: /buy, json: {query: 'mutation {buy}'}}]", "pass", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			a := addAccounts(server)
			server.HandleFunc("/home", func(w http.ResponseWriter, r *http.Request) {
				name, in := a.who(r)
				if !in && r.Header.Get("Authorization") != "" {
					w.WriteHeader(http.StatusUnauthorized)
				}
				fmt.Fprint(w, "hello ", name)
			})
			server.HandleFunc("/buy", func(_ http.ResponseWriter, r *http.Request) {
				if _, in := a.who(r); !in {
					t.Error("a write was sent without the login")
				}
			})
			run := runUsers(t, server.URL, c.scenario, quickDeploy...)
			run.want(t, c.verdict)
			if run.says("with no new login") != c.proved || run.has("login_unneeded") != (c.verdict != "pass") ||
				a.visitors > 1 {
				t.Errorf("got %+v after %d requests without the login", run, a.visitors)
			}
		})
	}
}

func TestAnUnneededLoginIsSaidBeforeTheLoad(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	addAccounts(server)
	server.HandleFunc("/{$}", func(http.ResponseWriter, *http.Request) {})
	got := bin.Run(t, append(userArgs(t, server.URL, cookieLogin), quickDeploy...)...)
	said, began := strings.Index(got.Stderr, "no request needs the login"), strings.Index(got.Stderr, "deploy command")
	if got.Code != 3 || said < 0 || began < said {
		t.Errorf("got %+v", got)
	}
}

func TestSessionsAreLostEvenIfTheirUsersHadSentNothingYet(t *testing.T) {
	t.Parallel()
	for name, turnAway := range map[string]http.Handler{
		"401":        nil,
		"a redirect": http.RedirectHandler("/login", http.StatusFound),
		"403":        http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			a := addAccounts(server)
			a.loseAt(21)
			if turnAway != nil {
				a.turnAway = turnAway.ServeHTTP
			}
			run := runUsers(t, server.URL, "users: 200\n"+cookieLogin+askWhoIAm, "--concurrency=1")
			if run.Verdict != "fail" || run.Sessions.Lost != 20 {
				t.Errorf("20 users were turned away, and the run has %s with %+v", run.Verdict, run.Sessions)
			}
		})
	}
}

func TestManyUsersWhoStayLoggedInLoseNothing(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	addAccounts(server)
	runUsers(t, server.URL, "users: 200\n"+cookieLogin+askWhoIAm, quickDeploy...).want(t, "pass")
}

func TestSessionsThatAllEndDuringTheDeployProveNothing(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	addAccounts(server)
	runUsers(t, server.URL, "relogin: 250ms\n"+cookieLogin+askWhoIAm,
		"--deploy=sleep 1", "--deploy-at=0.2", "--stable-for=0", "--dur=2.5s", anySpeed).want(t, "inconclusive", "no_session_spanned")
}
