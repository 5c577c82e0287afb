package main_test

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// scheduleOf returns the seq, class and due time of each row of a --csv.
func scheduleOf(t *testing.T, r testkit.Result) (schedule []string) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(r.Stdout)).ReadAll()
	if err != nil || r.Code != 0 {
		t.Fatalf("exit %d, %v: %s", r.Code, err, r.Stderr)
	}
	for _, row := range rows[1:] {
		schedule = append(schedule, row[0]+" "+row[2]+" "+row[3])
	}
	slices.Sort(schedule)
	return schedule
}

func TestShardsTogetherSendTheScheduleOfOneProcess(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"rows.csv": "word\na\nb\nc\nd\ne\nf\ng\n",
		"load.yaml": `data: rows.csv
requests:
  - {name: read, weight: 7, path: "/read/{{seq}}?n={{random 1 1000000}}"}
  - {name: write, weight: 3, path: "/write/{{seq}}", method: POST, body: "{{data.word}}"}
`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, shape := range map[string][]string{"steady": {"--rps=101"},
		"poisson ramp": {"--rps=200", "--ramp=500ms", "--poisson", "--seed=7"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags := slices.Concat(shape, []string{"--scenario", filepath.Join(dir, "load.yaml"), "--dur=1s",
				"--max-lag=1m"})
			alone, shared := startShardTarget(t, nil), startShardTarget(t, nil)
			whole := bin.Start(t, slices.Concat(flags, []string{"--csv=-", alone.URL})...)
			start, merge := time.Now().Add(500*time.Millisecond).Format(time.RFC3339Nano), []string{"report", "--csv=-"}
			var shards []*testkit.Process
			for i := range 3 {
				log := filepath.Join(t.TempDir(), "shard.jsonl")
				merge = append(merge, log)
				shards = append(shards, bin.Start(t, slices.Concat(flags,
					[]string{fmt.Sprintf("--shard=%d/3", i), "--start-at", start, "--run-id=r", "--log", log,
						shared.URL})...))
			}
			for i, shard := range shards {
				if r := shard.Result(); r.Code != 0 {
					t.Fatalf("shard %d: exit %d: %s%s", i, r.Code, r.Stdout, r.Stderr)
				}
			}
			want := scheduleOf(t, whole.Result())
			if got := scheduleOf(t, bin.Run(t, merge...)); len(want) < 100 || !slices.Equal(got, want) {
				t.Errorf("the merged schedule is\n%q, want\n%q", got, want)
			}
			if got := shared.requests(); len(got) != len(want) || !slices.Equal(got, alone.requests()) {
				t.Errorf("the server saw\n%q from the shards, and from one process\n%q", got, alone.requests())
			}
		})
	}
}

// shardTarget is a server that notes each request as "URI|Authorization|X-Note|body".
type shardTarget struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
}

func startShardTarget(t *testing.T, answer http.HandlerFunc) *shardTarget {
	s := &shardTarget{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.seen = append(s.seen, strings.Join([]string{r.RequestURI, r.Header.Get("Authorization"),
			r.Header.Get("X-Note"), string(body)}, "|"))
		s.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *shardTarget) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.seen))
}
