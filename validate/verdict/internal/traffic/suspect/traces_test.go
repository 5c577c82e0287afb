package suspect_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic/suspect"
)

// recording is a run and the ids of the requests that really ran twice.
type recording struct {
	requests []suspect.Request
	classes  []string
	twice    map[string]bool
}

func (r recording) detect() suspect.Findings {
	var d suspect.Detector
	for _, request := range r.requests {
		d.Add(request)
	}
	return d.Finish(len(r.classes))
}

type score struct{ right, wrong, missed int }

func (s *score) add(r recording) {
	right := 0
	for _, named := range r.detect().Suspects {
		if r.twice[named.ID] {
			right++
		} else {
			s.wrong++
		}
	}
	s.right += right
	s.missed += len(r.twice) - right
}

func (s score) precision() float64 { return float64(s.right) / float64(s.right+s.wrong) }
func (s score) recall() float64    { return float64(s.right) / float64(s.right+s.missed) }

func (s score) String() string {
	return fmt.Sprintf("%d right, %d wrong, %d missed: precision %.3f, recall %.3f", s.right, s.wrong, s.missed,
		s.precision(), s.recall())
}

// readRecording reads a CSV whose executions column holds the backends' count.
func readRecording(t *testing.T, path string) recording {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	r := recording{twice: map[string]bool{}}
	for _, row := range rows[1:] {
		field := func(name string) string { return row[slices.Index(rows[0], name)] }
		millis := func(name string) time.Duration {
			if !slices.Contains(rows[0], name) {
				return -1
			}
			d, err := time.ParseDuration(field(name) + "ms")
			if err != nil {
				t.Fatal(err)
			}
			return d
		}
		if !slices.Contains(r.classes, field("class")) {
			r.classes = append(r.classes, field("class"))
		}
		r.requests = append(r.requests, suspect.Request{
			ID: field("id"), Class: slices.Index(r.classes, field("class")), OK: field("outcome") == "ok",
			Due: millis("due_ms"), Lag: millis("lag_ms"), Latency: millis("latency_ms"),
		})
		if n := field("executions"); n != "0" && n != "1" {
			r.twice[field("id")] = true
		}
	}
	return r
}

func TestRecordedRuns(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.csv")
	var total score
	for _, path := range paths {
		if strings.Contains(path, "queued-slow-only") {
			continue // no client can tell it from a retry
		}
		r := readRecording(t, path)
		var one score
		one.add(r)
		total.add(r)
		t.Log(path, one)
		if len(r.twice) == 0 && one.wrong > 0 {
			t.Errorf("%s: nothing was retried, yet %d requests are suspected", path, one.wrong)
		}
	}
	t.Log(total)
	if !(total.precision() >= 0.95 && total.recall() >= 0.85) {
		t.Errorf("got %v, want precision 0.95 and recall 0.85", total)
	}
}

func TestRetriesAreNotLearntAsUsual(t *testing.T) {
	for _, name := range []string{"haproxy-killed-late-mix", "haproxy-rolling", "nginx-rolling-sparse"} {
		var s score
		if s.add(readRecording(t, "testdata/more/"+name+".csv")); !(s.precision() >= 0.95 && s.recall() >= 0.85) {
			t.Errorf("%s: got %v", name, s)
		}
	}
}

func TestBurstDatesTheKill(t *testing.T) {
	found := readRecording(t, "testdata/nginx-killed.csv").detect()
	if len(found.Bursts) != 1 {
		t.Fatalf("got %+v, want one burst", found.Bursts)
	}
	b := found.Bursts[0]
	if b.Count != 30 || found.Classes[0].Count != 30 || b.At.Round(100*time.Millisecond) != 7500*time.Millisecond ||
		b.Usual.Round(10*time.Millisecond) != 3*time.Second || b.Longest != 5930690*time.Microsecond {
		t.Errorf("got %+v and %+v", b, found.Classes)
	}
}

func TestSaysWhenItCannotTell(t *testing.T) {
	short := readRecording(t, "testdata/nginx-graceful.csv")
	short.requests = short.requests[:8]
	for want, r := range map[string]recording{
		"too noisy": readRecording(t, "testdata/very-noisy.csv"),
		"too fast":  readRecording(t, "testdata/queued-mix.csv"),
		"too few":   short,
	} {
		if got := r.detect().Classes[max(slices.Index(r.classes, "fast"), 0)].Note; !strings.HasPrefix(got, want) {
			t.Errorf("got the note %q, want %q", got, want)
		}
	}
	for _, name := range []string{"slower-version", "paused-replica", "nginx-graceful"} {
		if got := readRecording(t, "testdata/"+name+".csv").detect().Classes[0]; got != (suspect.Class{}) {
			t.Errorf("%s: got %+v, want a plain zero", name, got)
		}
	}
}
