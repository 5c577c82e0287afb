package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func saveComparedFile(t *testing.T, path, text string) string {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // the write fails if this did
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// comparedCSV is a run of 200 requests that take about this many milliseconds.
func comparedCSV(class string, millis float64) string {
	text := "id,class,due_ms,latency_ms,outcome\n"
	for n := range 200 {
		text += fmt.Sprintf("r%d,%s,%d,%.3f,ok\n", n, class, 50*n, millis*(1+float64(n%10)/500))
	}
	return text
}

func TestCompareExitCodes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for i, drift := range []float64{0.99, 1, 1.01} {
		saveComparedFile(t, at(fmt.Sprintf("old/%d.csv", i)), comparedCSV("api", 100*drift))
		saveComparedFile(t, at(fmt.Sprintf("new/%d.csv", i)), comparedCSV("api", 130*drift))
		saveComparedFile(t, at(fmt.Sprintf("erratic/%d.csv", i)), comparedCSV("api", 90+40*float64(i)))
	}
	saveComparedFile(t, at("other.csv"), comparedCSV("web", 100))
	saveComparedFile(t, at("empty/notes.txt"), "nothing")
	saveComparedFile(t, at("broken/a.jsonl"), "{nonsense}\n")
	kept := saveComparedFile(t, at("kept.json"), "kept")
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{0, "no clear difference", []string{at("old"), at("old")}},
		{1, "api: p50 rose from 101 ms to 131 ms", []string{at("old"), at("new")}},
		{0, "worse", []string{at("old"), at("new"), "--margin", "40%"}},
		{0, "worse", []string{at("old"), at("new"), "--margin-time", "50ms"}},
		{0, "better", []string{at("new"), at("old")}},
		{0, "no clear difference", []string{at("old"), at("erratic")}},
		{1, "One run a side", []string{at("old/1.csv"), at("erratic/1.csv")}},
		{3, "class web was measured only in", []string{at("old"), at("other.csv")}},
		{2, "takes OLD and NEW", []string{at("old")}},
		{2, "not a percentage", []string{at("old"), at("new"), "--margin", "0.1"}},
		{2, "holds no saved run", []string{at("old"), at("empty")}},
		{2, "a.jsonl", []string{at("old"), at("broken")}},
		{2, "would overwrite", []string{at("old"), at("new"), "--json", at("old/0.csv")}},
		{2, "notes.txt", []string{at("old"), at("empty/notes.txt"), "--json", kept}},
	} {
		r := bin.Run(t, append([]string{"compare"}, c.args...)...)
		if said := strings.Join(strings.Fields(r.Stdout+r.Stderr), " "); r.Code != c.code ||
			!strings.Contains(said, c.want) {
			t.Errorf("%q: exit %d, want %d and %q:\n%s%s", c.args, r.Code, c.code, c.want, r.Stdout, r.Stderr)
		}
	}
	if text, _ := os.ReadFile(kept); string(text) != "kept" {
		t.Errorf("a comparison that could not be made left %q in its output", text)
	}
}

func TestCompareReadsLogsAndShards(t *testing.T) {
	t.Parallel()
	before, after := t.TempDir(), t.TempDir()
	healthy := startShardTarget(t, nil)
	failing := startShardTarget(t, func(w http.ResponseWriter,
		_ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	})
	run := func(log string, args ...string) *testkit.Process {
		return bin.Start(t, append([]string{"--rps=200", "--dur=500ms", "--max-lag=1m", "--log", log + ".jsonl",
			"--csv", log + ".csv"}, args...)...)
	}
	start := "--start-at=" + time.Now().Add(300*time.Millisecond).Format(time.RFC3339Nano)
	for _, p := range []*testkit.Process{
		run(filepath.Join(before, "a"), healthy.URL), run(filepath.Join(before, "b"), healthy.URL),
		run(filepath.Join(after, "0"), "--shard=0/2", "--run-id=r", start, failing.URL),
		run(filepath.Join(after, "1"), "--shard=1/2", "--run-id=r", start, failing.URL),
	} {
		p.Result()
	}
	r := bin.Run(t, "compare", before, after, "--json", "-", "--html", filepath.Join(t.TempDir(), "page.html"))
	var got struct {
		Old, New struct{ Runs []struct{} }
		Classes  []struct {
			NewCounts struct{ HTTP int } `json:"new_counts"`
			Changes   []struct{ Metric, Finding string }
		}
	}
	if err := json.Unmarshal([]byte(r.Stdout), &got); err != nil || r.Code != 1 || len(got.Old.Runs) != 2 ||
		len(got.New.Runs) != 1 ||
		got.Classes[0].NewCounts.HTTP != 100 || got.Classes[0].Changes[0].Finding != "regression" {
		t.Errorf("exit %d, %v:\n%s%s", r.Code, err, r.Stdout, r.Stderr)
	}

	log, _ := os.ReadFile(filepath.Join(before, "a.jsonl"))
	cut := saveComparedFile(t, filepath.Join(t.TempDir(), "cut.jsonl"), string(log[:len(log)*3/4]))
	if r := bin.Run(t, "compare", filepath.Join(before, "a.jsonl"), cut, "--margin-time=1m"); r.Code != 3 {
		t.Errorf("a log cut short: exit %d, want 3:\n%s", r.Code, r.Stdout)
	}
	saveComparedFile(t, filepath.Join(before, "copy.jsonl"), string(log))
	if r := bin.Run(t, "compare", before, before); r.Code != 3 {
		t.Errorf("a copy as a repeat: exit %d, want 3:\n%s", r.Code, r.Stdout)
	}
}
