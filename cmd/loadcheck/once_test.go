package main_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// club has a login, a cart and orders. It repeats its credentials where it can.
func club(w http.ResponseWriter, r recorded) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.target == "/login" && strings.Contains(r.body, "hunter2pw"):
		w.Header().Set("Set-Cookie", "sid=hunter2sid; Path=/; HttpOnly")
		fmt.Fprint(w, `{"t": "hunter2token", "refresh_token": "hunter2refresh", "note": "hunter2refresh hunter2pw"}`)
	case r.header.Get("Authorization") != "Bearer hunter2token":
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "bad login", "got": %q}`, r.body)
	case r.target == "/broken":
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, "no \x1b[2Jdatabase for hunter2token")
	default:
		w.Header().Set("Location", "/next?access_token=hunter2next")
		fmt.Fprint(w, `{"id": 7}`)
	}
}

const clubScenario = `
users: 50
rps: 500
deploy: touch deployed
follow: touch followed
assert: [p99<1us]
login: {path: /login, json: {password: PASSWORD}, capture: {token: {json: t}}}
headers: {Authorization: "Bearer {{captured.token}}"}
requests:
  - {name: me, weight: 90, path: "/me?api_key=hunter2key"}
  - name: cart
    steps:
      - {name: open, method: POST, path: /carts, capture: {cart: {json: id}}}
      - {name: pay, method: POST, path: "/carts/{{captured.cart}}/pay"}
  - {name: broken, path: /broken}
`

func TestOnceSendsEachRequestOnceAndShowsNoCredential(t *testing.T) {
	t.Parallel()
	const allButBroken = "/login /me?api_key=hunter2key /carts /carts/7/pay"
	for _, c := range []struct {
		flags, password, sent string
		code                  int
		shown                 []string
	}{
		{"--mix me:9,cart:1", "hunter2pw", allButBroken, 0, []string{
			"> Authorization: Bearer ***", "< Set-Cookie: sid=***; Path=/", "cart.pay\n  > POST", "PASS: 3 of 3 requests ok",
			"left out the deploy, the gates and --follow",
		}},
		{"--mix broken:1", "hunter2pw", "/login /broken", 1, []string{"FAILED: status", "database for ***", "FAIL: 0 of 1"}},
		{"", "hunter2wrong", "/login", 2, []string{"< 401 Unauthorized", "bad login"}},
	} {
		server := newRecorder(t, club)
		dir := folderWith(t, map[string]string{"s.yaml": strings.Replace(clubScenario, "PASSWORD", c.password, 1)})
		got := typedIn(t, dir, "loadcheck --once --scenario s.yaml "+c.flags+" "+server.URL)
		var sent []string
		for _, r := range server.seen() {
			sent = append(sent, r.target)
		}
		if got.Code != c.code || strings.Join(sent, " ") != c.sent {
			t.Errorf("%s: want exit %d and %s, but the server saw %v\n%+v", c.flags, c.code, c.sent, sent, got)
		}
		for _, want := range c.shown {
			if !strings.Contains(got.Stdout, want) {
				t.Errorf("%s: want %q in\n%s", c.flags, want, got.Stdout)
			}
		}
		if all := got.Stdout + got.Stderr; strings.Contains(all, "hunter2") || strings.Contains(all, "\x1b") {
			t.Errorf("%s: a credential or an escape code is in\n%s", c.flags, all)
		}
		for _, name := range []string{"deployed", "followed"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				t.Errorf("%s: a command was run, and made the file %s", c.flags, name)
			}
		}
	}
}

// What --once suggests is pasted back, and must then do what was promised.
func TestOnceSuggestsFlagsThatWork(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, func(w http.ResponseWriter, r recorded) {
		switch r.target {
		case "/header":
			w.Header().Set("X-Api-Version", "2")
			w.Header().Set("X-Git-Sha", "abc1234")
		case "/info":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"app": {"name": "a"}, "git": {"commit": {"id": "def5678"}}}`)
		case "/page":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, `<script src="/vendor/jquery-dropdown.js"></script><script src="/index-BxT4_a9z.js"></script>`)
		case "/cookie":
			w.Header().Set("Set-Cookie", "PHPSESSID=hunter2")
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
		}
	})
	for path, want := range map[string]string{
		"/header": "version abc1234", "/info": "version def5678", "/page": "version BxT4_a9z",
		"/cookie": "PASS", "/events": "stream\n", "/plain": "",
	} {
		first := typedIn(t, "", "loadcheck --once "+server.URL+path)
		_, suggestions, _ := strings.Cut(first.Stdout, "To prove more:\n")
		var flags string
		for line := range strings.Lines(suggestions) {
			if strings.HasPrefix(line, "    --") {
				flags += " " + strings.TrimSpace(line)
			}
		}
		if (flags == "") != (want == "") {
			t.Errorf("%s: %+v", path, first)
		}
		again := typedIn(t, "", "loadcheck --once "+server.URL+path+flags)
		if !strings.Contains(again.Stdout, want) || path != "/events" && strings.Contains(again.Stdout, "To prove more") {
			t.Errorf("%s%s: want %q and nothing more to suggest, got %+v", path, flags, want, again)
		}
	}
}
