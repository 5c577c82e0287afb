package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// secretMark begins every password, cookie, token and captured value of these tests.
const secretMark = "s3cr3t"

// bookkeeper is a server whose handlers run one at a time, so that they can keep
// their books in plain variables.
type bookkeeper struct {
	*httptest.Server
	*http.ServeMux
	sync.Mutex
}

func newBookkeeper(t *testing.T) *bookkeeper {
	b := &bookkeeper{ServeMux: http.NewServeMux()}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.Lock()
		defer b.Unlock()
		b.ServeHTTP(w, r)
	}))
	t.Cleanup(b.Close)
	return b
}

// userRun is the part of a summary that is about users.
type userRun struct {
	Verdict, Next string
	Why           []string
	Counts        struct{ Scheduled, OK, HTTP, Invalid int64 }
	Reasons       map[string]int64
	Story         []struct{ Kind, Text string }
	Proved        []string
	findings

	Sessions *result.Sessions
	Journeys *result.Journeys
	Writes   *result.Writes
	Assets   *result.Assets
}

func parseUserRun(t *testing.T, result testkit.Result) (run userRun) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &run); err != nil {
		t.Fatalf("exit %d, %v: %s", result.Code, err, result.Stderr)
	}
	return run
}

// userArgs writes a scenario beside a file of ten users, and returns the arguments
// that run it for a second.
func userArgs(t *testing.T, url, scenario string) []string {
	rows := "name,password\n"
	for i := range 10 {
		rows += fmt.Sprintf("user%d,%s-password-%d\n", i, secretMark, i)
	}
	dir := folderWith(t, map[string]string{"s.yaml": scenario, "users.csv": rows})
	return []string{"--scenario", filepath.Join(dir, "s.yaml"), "--rps=40", "--dur=1s", "--max-lag=1m", url}
}

// runUsers runs a scenario. It checks that no output holds a secret, and that the
// log gives the same verdict.
func runUsers(t *testing.T, url, scenario string, flags ...string) userRun {
	t.Helper()
	out := t.TempDir()
	args := append(userArgs(t, url, scenario), "--json=-")
	for _, format := range []string{"log", "csv", "html", "markdown", "junit"} {
		args = append(args, "--"+format, filepath.Join(out, format))
	}
	result := bin.Run(t, append(args, flags...)...)
	run := parseUserRun(t, result)

	outputs := map[string]string{"stdout": result.Stdout, "stderr": result.Stderr}
	files, _ := os.ReadDir(out)
	for _, file := range files {
		outputs[file.Name()] = contentOf(t, filepath.Join(out, file.Name()))
	}
	for name, text := range outputs {
		if at := strings.Index(text, secretMark); at >= 0 {
			t.Errorf("%s holds a secret: %s", name, text[max(at-150, 0):min(at+30, len(text))])
		}
	}
	saved := bin.Run(t, "report", "--json=-", filepath.Join(out, "log"))
	if again := parseUserRun(t, saved); saved.Code != result.Code || !reflect.DeepEqual(again, run) {
		t.Errorf("report gave exit %d and\n%+v\nafter exit %d and\n%+v", saved.Code, again, result.Code, run)
	}
	return run
}

// says reports whether the verdict, the story or the closing lines hold a text.
func (run userRun) says(text string) bool {
	return strings.Contains(fmt.Sprint(run.Why, run.Story, run.Proved, run.NotChecked), text)
}

func (run userRun) want(t *testing.T, verdict string, kinds ...string) {
	t.Helper()
	if run.Verdict != verdict {
		t.Errorf("want %s, got %s:\n%q\n%q", verdict, run.Verdict, run.Why, run.Story)
	}
	run.wantKinds(t, kinds...)
}

// wantDetail checks that a run quotes what the server did.
func (run userRun) wantDetail(t *testing.T, detail string) {
	t.Helper()
	if !run.says(detail) {
		t.Errorf("%q is not in:\n%q\n%q", detail, run.Why, run.Story)
	}
}

func TestUnusedUserSectionsAreNullAndTheirGatesCannotPass(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	server.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	result := bin.Run(t, "--dur=0.1", "--max-lag=1m", "--json=-", "--assert=writes_lost==0", server.URL)
	var sections map[string]json.RawMessage
	if err := json.Unmarshal([]byte(result.Stdout), &sections); err != nil || result.Code != 3 {
		t.Fatalf("exit %d, %v: %s", result.Code, err, result.Stderr)
	}
	for _, name := range []string{"sessions", "journeys", "writes", "assets"} {
		if got := string(sections[name]); got != "null" {
			t.Errorf("%s is %q", name, got)
		}
	}
}

func TestBadUserScenariosAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	server.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent", r.URL) })
	manySteps := "requests: [{name: j, steps: [" + strings.Repeat("{path: /},", 51) + "]}]"
	for _, bad := range []struct{ want, scenario, flag string }{
		{"10,000", "users: 10001", "--seed=1"},
		{"limit is 50", manySteps, "--seed=1"},
		{"relogin needs a login", "{users: 2, relogin: 1m}", "--seed=1"},
		{"3 shards cannot share 2 users", "users: 2", "--shard=0/3"},
		{"only a scheme and a host", "assets: true", "--assets-from=http://127.0.0.1:1/static"},
		{"no request has its assets checked", "users: 1", "--assets-from=http://127.0.0.1:1"},
		{"cart", `requests: [{steps: [{path: "/{{captured.cart}}"}, {capture: {cart: {json: id}}}]}]`, "--seed=1"},
	} {
		got := bin.Run(t, append(userArgs(t, server.URL, bad.scenario), bad.flag)...)
		if got.Code != 2 || !strings.Contains(got.Stderr, bad.want) {
			t.Errorf("%s: got %+v, want exit 2 and %q", bad.scenario, got, bad.want)
		}
	}
}

func TestShardsSplitUsersAndWrites(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	accounts, orders := addAccounts(server), addOrders(server)
	orders.copies = func(nth int) int { return min(nth%5, 1) }
	scenario := "users: 7\n" + cookieLogin + "requests:\n- {name: me, path: /me}\n" + countedOrder
	start := time.Now().Add(time.Second).Format(time.RFC3339Nano)

	var shards []*testkit.Process
	var logs []string
	for i := range 3 {
		logs = append(logs, filepath.Join(t.TempDir(), "shard.jsonl"))
		shards = append(shards, bin.Start(t, append(userArgs(t, server.URL, scenario),
			fmt.Sprintf("--shard=%d/3", i), "--start-at", start, "--run-id=r", "--log", logs[i])...))
	}
	for _, shard := range shards {
		shard.Result()
	}
	run := parseUserRun(t, bin.Run(t, append([]string{"report", "--json=-"}, logs...)...))
	server.Lock()
	defer server.Unlock()
	if len(accounts.logins) != 7 || accounts.issued != 7 || *run.Sessions != (result.Sessions{Users: 7}) {
		t.Errorf("the server saw the logins %v, and the run has %+v", accounts.logins, run.Sessions)
	}
	orders.wantAgreement(t, run.Writes)
	run.want(t, "fail", "writes_lost")
}
