package main_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const readsAndWrites = `url: ${GREEN}/api
against: ${BLUE}
headers: {Authorization: Bearer t0ken}
requests:
  - {name: get, path: /items}
  - {name: head, path: /items, method: HEAD}
  - {name: query, path: /graphql, json: {query: "query { me }"}}
  - {name: mutation, path: /graphql, json: {query: "mutation { pay }"}}
  - {name: post, path: /orders, form: {n: 1}}
  - {name: delete, path: /items, method: DELETE}
  - {name: options, path: /items, method: OPTIONS}
  - name: journey
    steps: [{path: /before}, {path: /cart, method: PUT}, {path: /after}]
`

func answerJSON(w http.ResponseWriter, _ recorded) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"data": {"me": 1}}`)
}

func kindsSeen(server *recorder) (kinds []string) {
	for _, r := range server.seen() {
		kinds = append(kinds, strings.TrimSpace(r.method+" "+r.target+" "+r.body))
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func TestOnlyReadsReachTheURLOfAgainst(t *testing.T) {
	t.Parallel()
	const run = patientRun + "--scenario s.yaml --rps 80 --dur 0.4s "
	for name, line := range map[string]string{
		"a run":  run + "--log 0.jsonl",
		"once":   "loadcheck --scenario s.yaml --once",
		"shards": `for i in 0 1; do ` + run + `--shard $i/2 --run-id r --start-at "$START" --log $i.jsonl & done; wait`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			green, blue := newRecorder(t, answerJSON), newRecorder(t, answerJSON)
			dir := folderWith(t, map[string]string{"s.yaml": readsAndWrites})
			got := typedIn(t, dir, line, "GREEN="+green.URL, "BLUE="+blue.URL,
				"START="+time.Now().Add(500*time.Millisecond).Format(time.RFC3339Nano))
			want := []string{
				"GET /api/before", "GET /api/items", "HEAD /api/items", `POST /api/graphql {"query":"query { me }"}`,
			}
			if seen := kindsSeen(blue); !slices.Equal(seen, want) || len(kindsSeen(green)) != 10 {
				t.Fatalf("the live service got %q, and the candidate %q\n%+v", seen, kindsSeen(green), got)
			}
			if name == "once" {
				return
			}
			log := typedIn(t, dir, "loadcheck report *.jsonl --log -")
			if answers := strings.Count(log.Stdout, `"baseline_answer"`); answers != len(blue.seen()) {
				t.Errorf("the log has %d of the live service's %d answers: %s", answers, len(blue.seen()), log.Stderr)
			}
			if !strings.Contains(log.Stdout, `"against":"${BLUE}"`) || !strings.Contains(log.Stdout, "only the target gets") {
				t.Errorf("the log does not name the baseline as it was written, or what it did not get:\n%.900s", log.Stdout)
			}
			rows := typedIn(t, dir, "loadcheck report *.jsonl --csv -").Stdout
			if counted := strings.Count(rows, "\n") - 1; counted != len(green.seen()) {
				t.Errorf("%d requests are counted, and the candidate got %d", counted, len(green.seen()))
			}
		})
	}
}

func TestAgainstIsRefusedWithItsReason(t *testing.T) {
	t.Parallel()
	green, blue := newRecorder(t, nil), newRecorder(t, nil)
	dir := folderWith(t, map[string]string{"login.yaml": "login: [{path: /login, form: {a: b}}]"})
	for args, want := range map[string]string{
		`--against "$BLUE" --deploy 'touch deployed'`: "cannot go with --deploy",
		`--against "$BLUE" --expect-change`:           "cannot go with --expect-change",
		`--against "$BLUE" --scenario login.yaml`:     "cannot go with a login",
		`--against "$BLUE" -d a=1`:                    "nothing to compare",
		`--against "$GREEN/"`:                         "the target's own URL",
		`--against "$UNSET"`:                          "--against",
	} {
		got := typedIn(t, dir, fmt.Sprintf(`loadcheck "$GREEN" %s`, args), "GREEN="+green.URL, "BLUE="+blue.URL)
		if got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
	if sent := slices.Concat(green.seen(), blue.seen()); len(sent) > 0 {
		t.Errorf("a refused run sent %v", sent)
	}
}
