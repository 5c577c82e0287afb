package main_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	cookieLogin = `data: users.csv
login:
- {name: enter, path: /login, json: {name: "{{data.name}}", password: "{{data.password}}"}}
`
	tokenLogin = `data: users.csv
login:
- path: /login
  json: {name: "{{data.name}}", password: "{{data.password}}"}
  capture: {token: {json: token}}
headers: {Authorization: "Bearer {{captured.token}}"}
`
	askWhoIAm = "requests:\n- {name: me, path: '/me?name={{data.name}}'}\n"
)

// accounts is a login, and the route /me behind it.
type accounts struct {
	sessions map[string]loginSession
	logins   map[string]int // by name
	issued   int
	asked    int // requests for /me
	visitors int // requests for /me with no session at all, which asked leaves out
	strayed  int // requests that came with another user's session

	// A test may set these.
	lifetime   time.Duration
	announce   func(token string, end time.Time) *http.Cookie
	oneEach    bool // a login ends its user's older sessions
	loginFails bool
	turnAway   http.HandlerFunc
	beforeAsk  func()
}

type loginSession struct {
	name string
	end  time.Time
}

func addAccounts(server *bookkeeper) *accounts {
	a := &accounts{sessions: map[string]loginSession{}, logins: map[string]int{}, lifetime: time.Hour}
	a.announce = func(token string, _ time.Time) *http.Cookie { return &http.Cookie{Name: "sid", Value: token} }
	a.beforeAsk = func() {}
	a.turnAway = func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "who is "+r.Header.Get("Cookie")+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}
	server.HandleFunc("POST /login", a.logIn)
	server.HandleFunc("GET /me", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie")+r.Header.Get("Authorization") == "" {
			a.visitors++
		} else {
			a.asked++
			a.beforeAsk()
		}
		if name, in := a.who(r); !in {
			a.turnAway(w, r)
		} else if asked := r.FormValue("name"); asked != "" && asked != name {
			a.strayed++
		}
	})
	return a
}

func (a *accounts) logIn(w http.ResponseWriter, r *http.Request) {
	var given struct{ Name, Password string }
	if json.NewDecoder(r.Body).Decode(&given) != nil || a.loginFails {
		http.Error(w, "no entry with "+given.Password, http.StatusForbidden)
		return
	}
	for token, session := range a.sessions {
		if a.oneEach && session.name == given.Name {
			delete(a.sessions, token)
		}
	}
	a.issued++
	a.logins[given.Name]++
	end := time.Now().Add(a.lifetime)
	cookie := a.announce(fmt.Sprintf("%s-session-%d", secretMark, a.issued), end)
	a.sessions[cookie.Value] = loginSession{given.Name, end}
	if cookie.Name != "" {
		http.SetCookie(w, cookie)
	}
	fmt.Fprintf(w, `{"token": %q}`, cookie.Value)
}

func (a *accounts) who(r *http.Request) (name string, in bool) {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie("sid"); err == nil && !isBearer {
		token = cookie.Value
	}
	session, known := a.sessions[token]
	return session.name, known && time.Now().Before(session.end)
}

// loseAt forgets every session just before the nth request for /me.
func (a *accounts) loseAt(nth int) {
	a.beforeAsk = func() {
		if a.asked == nth {
			clear(a.sessions)
		}
	}
}

func TestEachUserKeepsItsOwnSessionAcrossADeploy(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	a := addAccounts(server)
	run := runUsers(t, server.URL, "users: 4\n"+cookieLogin+askWhoIAm,
		"--deploy=exit 0", "--deploy-at=0.2", "--stable-for=0", "--dur=2s", anySpeed)
	run.want(t, "pass")
	run.wantDetail(t, "4 of 4 users")
	if len(a.logins) != 4 || a.issued != 4 || a.strayed != 0 || run.Counts.Scheduled != int64(a.asked) {
		t.Errorf("the server's books are %+v, and the run counted %+v", a, run.Counts)
	}
}

func TestLostSessionsAreCountedOnceAndReplaced(t *testing.T) {
	t.Parallel()
	toLogin := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login?next=/me", http.StatusFound) }
	for name, way := range map[string]struct {
		login    string
		turnAway http.HandlerFunc
	}{
		"a cookie gets 401":      {cookieLogin, nil},
		"a token gets 401":       {tokenLogin, nil},
		"a redirect":             {cookieLogin, toLogin},
		"a redirect is accepted": {cookieLogin + "expect: {status: '2xx,3xx'}\n", toLogin},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			a := addAccounts(server)
			a.loseAt(16)
			if way.turnAway != nil {
				a.turnAway = way.turnAway
			}
			run := runUsers(t, server.URL, "users: 3\n"+way.login+askWhoIAm, "--dur=1.5s")
			run.want(t, "fail", "sessions_lost")
			run.wantDetail(t, "relogin")
			if run.Sessions.Lost != 3 || a.issued != 6 || run.Counts.HTTP > run.Counts.Scheduled/2 {
				t.Errorf("got %+v and %+v after %d logins", run.Sessions, run.Counts, a.issued)
			}
		})
	}
}

func TestARouteThatStaysForbiddenIsOneLossForEachUser(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	addAccounts(server)
	asked := 0
	server.HandleFunc("/admin", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-App-Version", "v1")
		if asked++; asked > 8 {
			w.Header().Set("X-App-Version", "v2")
			w.WriteHeader(http.StatusForbidden)
		}
	})
	run := runUsers(t, server.URL, "users: 2\n"+cookieLogin+askWhoIAm+"- {name: admin, path: /admin}", "--dur=2s")
	if run.Sessions.Lost != 2 || run.says("relogin") {
		t.Errorf("got %+v: %q", run.Sessions, run.Why)
	}
}

func TestExpiryIsNotLoss(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]struct {
		scenario string
		announce func(token string, end time.Time) *http.Cookie
	}{
		"Max-Age": {cookieLogin, func(token string, _ time.Time) *http.Cookie {
			return &http.Cookie{Name: "sid", Value: token, MaxAge: 3}
		}},
		"Expires": {cookieLogin, func(token string, end time.Time) *http.Cookie {
			return &http.Cookie{Name: "sid", Value: token, Expires: end}
		}},
		"JWT": {tokenLogin, func(token string, end time.Time) *http.Cookie {
			claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, end.Unix()))
			return &http.Cookie{Value: "eyJhbGciOiJub25lIn0." + claims + "." + token}
		}},
		"relogin": {cookieLogin + "relogin: 1500ms\n", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			a := addAccounts(server)
			a.lifetime = 3 * time.Second
			if way.announce != nil {
				a.announce = way.announce
			} else {
				a.oneEach = true
			}
			run := runUsers(t, server.URL, "users: 3\n"+way.scenario+askWhoIAm, "--dur=3.3s", "--rps=10")
			run.want(t, "pass")
			if logins := int64(a.issued); logins < 6 || logins > 15 || run.Sessions.Logins < 3 {
				t.Errorf("the server saw %d logins, and the run has %+v", logins, run.Sessions)
			}
		})
	}
}

func TestALoginThatFailsBeforeTheLoadEndsTheRun(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	a := addAccounts(server)
	a.loginFails = true
	got := bin.Run(t, userArgs(t, server.URL, "users: 2\n"+cookieLogin+askWhoIAm)...)
	const want = "could not log in: step enter: expected 2xx,3xx, got 403 Forbidden: no entry with ***"
	if got.Code != 2 || !strings.Contains(got.Stderr, want) || a.asked > 0 {
		t.Errorf("got %+v after %d requests", got, a.asked)
	}
}

func TestALoginThatBreaksDuringTheRunIsNoPass(t *testing.T) {
	t.Parallel()
	for verdict, gate := range map[string]string{"fail": "max<1h", "inconclusive": "errors<=5"} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			a := addAccounts(server)
			a.beforeAsk = func() { a.loginFails = true }
			run := runUsers(t, server.URL, "relogin: 500ms\n"+cookieLogin+askWhoIAm, "--assert", gate, "--dur=2s")
			run.want(t, verdict)
			run.wantDetail(t, "step enter")
			if run.Counts.OK != run.Counts.Scheduled || run.Sessions.Lost != 0 {
				t.Errorf("the old session should go on working: %+v, %+v", run.Counts, run.Sessions)
			}
		})
	}
}

func TestSessionsThatEndBeforeTheDeployAreNotBlamedOnIt(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	addAccounts(server).loseAt(5)
	run := runUsers(t, server.URL, cookieLogin+askWhoIAm,
		"--deploy=exit 0", "--deploy-at=1.8", "--stable-for=0", "--dur=2.2s", anySpeed)
	if run.Sessions.Lost != 1 || !strings.Contains(run.Next, "relogin") {
		t.Errorf("got %+v and %q", run.Sessions, run.Next)
	}
}
