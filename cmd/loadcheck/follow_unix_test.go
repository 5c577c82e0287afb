//go:build !windows

package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// loggedMark is a mark of a --log, with the fields of a line of output.
type loggedMark struct {
	Type, Kind, Text string
	At               int64 `json:"at_us"`
	Event            struct {
		Follow  int
		Printed int64 `json:"printed_us"`
	}
}

type loggedMarks []loggedMark

func marksIn(t *testing.T, log string) (marks loggedMarks) {
	t.Helper()
	for line := range strings.Lines(log) {
		var mark loggedMark
		if err := json.Unmarshal([]byte(line), &mark); err != nil {
			t.Fatal(err)
		}
		if mark.Type == "mark" {
			marks = append(marks, mark)
		}
	}
	return marks
}

func (marks loggedMarks) find(t *testing.T, kind, text string) loggedMark {
	t.Helper()
	i := slices.IndexFunc(marks, func(m loggedMark) bool { return m.Kind == kind && strings.Contains(m.Text, text) })
	if i < 0 {
		t.Fatalf("no %s mark holds %q in %+v", kind, text, marks[:min(len(marks), 20)])
	}
	return marks[i]
}

func pidIn(t *testing.T, path string) int {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(contentOf(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestAFollowedCommandThatCannotStartIsInconclusive(t *testing.T) {
	t.Parallel()
	result := bin.Run(t, newRecorder(t, nil).URL, "--dur=3", "--max-lag=1m", "--follow", "tail -f no-such.log")
	if result.Code != 3 || !strings.Contains(result.Stdout, "no-such.log") {
		t.Errorf("exit %d: %s", result.Code, result.Stdout)
	}
}

func TestOutputIsDatedAndFollowedCommandsEndWithTheRun(t *testing.T) {
	t.Parallel()
	server, dir := newRecorder(t, nil), t.TempDir()
	result := typedIn(t, dir, `loadcheck "$URL" --dur 4 --max-lag 1m --log - -H 'Authorization: Bearer sesame-1234' \
		--deploy-at 0.2 --deploy 'echo stopping; sleep 0.3; echo started sesame-1234 >&2; sleep 60 & echo $! >server' \
		--follow 'sleep 60 & echo $! >child; echo watching; wait' \
		--follow 'TOKEN=own-secret-5678; sleep 2.5; echo no cluster for $TOKEN; exit 7' \
		--follow '(sleep 0.2; echo from the background) & true'`, "URL="+server.URL)
	leftRunning := pidIn(t, filepath.Join(dir, "server"))
	defer func() { _ = syscall.Kill(leftRunning, syscall.SIGKILL) }()
	if result.Code != 0 {
		t.Errorf("exit %d: %s", result.Code, result.Stderr)
	}
	marks := marksIn(t, result.Stdout)
	began, ended := marks.find(t, "deploy_start", "").At, marks.find(t, "deploy_end", "stopping\nstarted ***").At
	times := []int64{
		began, marks.find(t, "output_line", "stopping").Event.Printed,
		marks.find(t, "output_line", "started ***").Event.Printed, ended,
	}
	if !slices.IsSorted(times) || times[2] < began+290_000 {
		t.Errorf("the deploy's start, its lines and its end are at %v µs", times)
	}
	for text, follow := range map[string]int{"stopping": 0, "watching": 1, "no cluster": 2, "from the background": 3} {
		if got := marks.find(t, "output_line", text).Event.Follow; got != follow {
			t.Errorf("%q is put down to command %d", text, got)
		}
	}
	marks.find(t, "warning", "failed (exit status 7), so its lines may be missing: no cluster for ***")
	all := result.Stdout + result.Stderr
	if strings.Count(result.Stdout, `"kind":"warning"`) != 1 || strings.Contains(all, "sesame") ||
		strings.Contains(all, "own-secret") {
		t.Errorf("a warning too many, or a credential, in\n%s", all)
	}
	child := pidIn(t, filepath.Join(dir, "child"))
	testkit.Eventually(t, "the followed command's child to end", func() bool { return !alive(child) })
	if !alive(leftRunning) {
		t.Error("the server that the deploy left running was ended")
	}
}

func TestAFloodIsBoundedAndKeepsAFailedRequestsLine(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"app.log": ""})
	appLog, err := os.OpenFile(filepath.Join(dir, "app.log"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer appLog.Close()
	noise := strings.Repeat("all is well\n", 5000)
	server := newRecorder(t, func(w http.ResponseWriter, r recorded) {
		line := ""
		if r.target == "/10" {
			w.WriteHeader(http.StatusInternalServerError)
			line = "panic in " + r.header.Get("X-Request-ID") + "\n"
		}
		fmt.Fprint(appLog, noise+line+noise)
	})
	scenario := fmt.Sprintf("requests: [{name: a, path: '/{{seq}}'}]\nurl: %s\n", server.URL)
	result := typedIn(t, dir, `echo "$SCENARIO" >s.yaml
		loadcheck --scenario s.yaml --dur 2.5 --rps 10 --max-lag 1m --log - --follow 'tail -n +1 -f app.log'`,
		"SCENARIO="+scenario)
	marks := marksIn(t, result.Stdout)
	marks.find(t, "output_line", "panic in ")
	if result.Code != 1 || len(marks) > 6000 {
		t.Errorf("exit %d with %d marks: %s", result.Code, len(marks), result.Stderr)
	}
}
