package main_test

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// judged is a finished run as a script sees it. The names are spelled out here,
// not borrowed from the code, so that a rename fails a test.
type judged struct {
	testkit.Result
	Rows []csvRow `json:"-"`

	findings
	Verdict     string
	Headline    string
	Why, Proved []string
	Complete    bool
	Warnings    []string
	Counts      map[string]int
	Reasons     map[string]int
	Statuses    map[string]int
	Connections map[string]int
	Checks      map[string]int
	TooLarge    map[string]int     `json:"checks_too_large"`
	Latency     map[string]float64 `json:"latency_ms"`
	Duration    float64            `json:"duration_ms"`
	Classes     map[string]struct{ Counts map[string]int }
	ConnModes   map[string]struct{ Counts map[string]int } `json:"conn_modes"`
	Outages     []struct {
		Start  float64 `json:"start_ms"`
		End    float64 `json:"end_ms"`
		Failed int
	}
	Versions []struct {
		Version string
		Count   int
	}
	Stability string
	Deploy    struct {
		Start    float64 `json:"start_ms"`
		End      float64 `json:"end_ms"`
		ExitCode *int    `json:"exit_code"`
		TimedOut bool    `json:"timed_out"`
		Output   string
	}
}

// findings are what a run has to say, by kind.
type findings struct {
	Findings   []struct{ Kind, Text, Next string }
	NotChecked []struct{ Kind, What, Flag string } `json:"not_checked"`
}

func (f findings) has(kind string) bool {
	for _, found := range f.Findings {
		if found.Kind == kind {
			return true
		}
	}
	for _, unchecked := range f.NotChecked {
		if unchecked.Kind == kind {
			return true
		}
	}
	return false
}

func (f findings) wantKinds(t *testing.T, kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		if kind != "" && !f.has(kind) {
			t.Errorf("no finding %q among %+v", kind, f)
		}
	}
}

type csvRow map[string]string

func (r csvRow) number(column string) float64 {
	n, _ := strconv.ParseFloat(r[column], 64)
	return n
}

// judging is a run that writes its JSON and CSV.
type judging struct {
	*testkit.Process
	t   *testing.T
	dir string
}

const anySpeed = "--assert=" + testkit.AnySpeed

// startJudging allows any lag, so that a busy machine leaves nothing unsent.
func startJudging(t *testing.T, args ...string) judging {
	dir := t.TempDir()
	outputs := []string{"--json", filepath.Join(dir, "run.json"), "--csv", filepath.Join(dir, "run.csv"), "--max-lag", "1m"}
	return judging{bin.Start(t, append(outputs, args...)...), t, dir}
}

func judge(t *testing.T, args ...string) judged {
	t.Helper()
	return startJudging(t, args...).wait()
}

func (j judging) wait() judged {
	j.t.Helper()
	run := judged{Result: j.Result()}
	text, err := os.ReadFile(filepath.Join(j.dir, "run.json"))
	if err == nil {
		err = json.Unmarshal(text, &run)
	}
	if err != nil {
		j.t.Fatalf("%v\n%+v", err, run.Result)
	}
	file, err := os.Open(filepath.Join(j.dir, "run.csv"))
	if err != nil {
		j.t.Fatal(err)
	}
	defer file.Close()
	table, err := csv.NewReader(file).ReadAll()
	if err != nil {
		j.t.Fatal(err)
	}
	for _, cells := range table[1:] {
		row := csvRow{}
		for i, name := range table[0] {
			row[name] = cells[i]
		}
		run.Rows = append(run.Rows, row)
	}
	if len(run.Rows) != run.Counts["scheduled"] {
		j.t.Errorf("%d CSV rows for %d scheduled requests", len(run.Rows), run.Counts["scheduled"])
	}
	return run
}

// want checks the exit code, and the requests by reason; "ok" stands for none.
func (run judged) want(t *testing.T, code int, reasons map[string]int) {
	t.Helper()
	got := map[string]int{}
	maps.Copy(got, run.Reasons)
	if run.Counts["ok"] > 0 {
		got["ok"] = run.Counts["ok"]
	}
	if run.Code != code || reasons != nil && !maps.Equal(got, reasons) {
		t.Errorf("exit %d with %v, want %d with %v\n%s%s", run.Code, got, code, reasons, run.Stdout, run.Stderr)
	}
}
