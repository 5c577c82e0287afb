package export_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// filler gives every field of a value something other than zero, and no two numbers or texts the same.
type filler struct{ count int64 }

// allowedValues are for the types that cannot hold just anything.
var allowedValues = []any{
	history.Fresh, history.StaleRedial, history.InFlight, history.NewConn, history.Transport,
	history.StreamCut, history.SessionLost,
	history.CheckID | history.CheckJSON, time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC),
}

func (f *filler) fill(t *testing.T, v reflect.Value) {
	f.count++
	for _, value := range allowedValues {
		if reflect.TypeOf(value) == v.Type() {
			v.Set(reflect.ValueOf(value))
			return
		}
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Duration](), v.Type() == reflect.TypeFor[history.Micros]():
		v.SetInt(f.count * int64(time.Microsecond))
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(f.count).Convert(v.Type()))
	case kind == reflect.String:
		v.SetString(fmt.Sprint("text", f.count))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(t, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fill(t, v.Index(0))
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(t, key)
		f.fill(t, value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(t, field)
		}
	case kind != reflect.Interface:
		t.Fatalf("this test cannot fill a %s yet", v.Type())
	}
}

// eventKinds finds the kinds in the source of package history, so that one which is not registered shows.
func eventKinds(t *testing.T) (kinds []history.MarkKind) {
	files, _ := filepath.Glob("../validate/history/*.go")
	declaration := regexp.MustCompile(`Kind\(\) MarkKind\s*\{\s*return "(\w+)"`)
	for _, file := range files {
		for _, name := range declaration.FindAllStringSubmatch(fileText(t, file), -1) {
			kind := history.MarkKind(name[1])
			if history.NewEvent(kind) == nil {
				t.Fatalf("%s does not register the event %s", file, kind)
			}
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == 0 {
		t.Fatal("found no kinds of event")
	}
	slices.Sort(kinds)
	return kinds
}

func fileText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r", "")
}

// filledRun sets every field of a history and of each kind of event.
func filledRun(t *testing.T) *historytest.Run {
	run := &historytest.Run{}
	f := &filler{}
	f.fill(t, reflect.ValueOf(run).Elem())
	run.Start.Shard = history.Shard{} // a lone shard would be read as a merge
	for _, kind := range eventKinds(t) {
		event := history.NewEvent(kind)
		f.fill(t, reflect.ValueOf(event).Elem())
		run.Marks = append(run.Marks, history.Mark{At: time.Second, Kind: kind, Event: event})
	}
	return run
}

func TestALogHoldsEveryField(t *testing.T) {
	t.Parallel()
	run := filledRun(t)
	log := saved(t, export.NewLog, run.Play)
	// With a space in each line, records take the slow path.
	for _, file := range []string{log, strings.ReplaceAll(log, "\n{", "\n{ ")} {
		if got := kept(t, reading(file)); !reflect.DeepEqual(&got, run) {
			t.Errorf("a field is missing from the format:\ngot  %+v\nwant %+v\nfrom %s", got, *run, log)
		}
	}
	if got := kept(t, reading(saved(t, newCSV, run.Play))); !reflect.DeepEqual(got.Records, run.Records) {
		t.Errorf("from the CSV, got %+v\nwant %+v", got.Records, run.Records)
	}
}

// The sample stands for the logs that people have kept: add lines to it, but change none.
func TestAVersion2LogOpensWhole(t *testing.T) {
	t.Parallel()
	sample := fileText(t, "testdata/version2.jsonl")
	copied := strings.Split(saved(t, export.NewLog, reading(sample)), "\n")
	for i, line := range strings.Split(strings.TrimSpace(sample), "\n") {
		var want, got any
		_ = json.Unmarshal([]byte(line), &want)
		_ = json.Unmarshal([]byte(copied[i]), &got)
		if want == nil || !holds(got, want) {
			t.Errorf("line %d was read and written as\n%s, but is\n%s", i+1, copied[i], line)
		}
	}
	for _, mark := range kept(t, reading(sample)).Marks {
		if mark.Event != nil && history.NewEvent(mark.Kind) == nil {
			t.Errorf("%s is no longer a kind of event", mark.Kind)
		}
	}
}

// holds reports whether one JSON value has all of another. Its objects may have more.
func holds(got, want any) bool {
	object, isObject := want.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(got, want)
	}
	gotObject, _ := got.(map[string]any)
	for key, value := range object {
		if !holds(gotObject[key], value) {
			return false
		}
	}
	return true
}

// An event may name a stream, a user or a command that the run does not have.
func TestAnyNumberInALogCanBeJudgedAndShown(t *testing.T) {
	testkit.LongAndSerial(t)
	t.Parallel()
	run := filledRun(t)
	run.Start.Merged = 0
	run.Start.Criteria.Asserts, run.Start.Criteria.BackendLogs = nil, nil
	log := saved(t, export.NewLog, run.Play)
	numbers := regexp.MustCompile(`":(\d+)[,}]`).FindAllStringSubmatchIndex(log, -1)
	for _, number := range []string{"-1", "4000000000000"} {
		accepted := 0
		for _, at := range numbers {
			place := log[max(0, at[2]-40):at[2]]
			a := verdict.New(verdict.Options{})
			err := reading(log[:at[2]] + number + log[at[3]:])(a)
			switch {
			case err == nil:
				accepted++
				if err := showUnpassed(a); err != nil {
					t.Errorf("with %s after %s: %v", number, place, err)
				}
			case strings.Contains(log[strings.LastIndex(log[:at[2]], "\n")+1:at[2]], `"event":`):
				t.Errorf("an event with %s after %s was refused: %v", number, place, err)
			}
			_ = a.Close()
		}
		if accepted <= len(numbers)/2 {
			t.Errorf("only %d of %d logs with %s were accepted", accepted, len(numbers), number)
		}
	}
}

// showUnpassed writes the summary of a run that must not pass.
func showUnpassed(a *verdict.Analyzer) error {
	s, err := a.Summary()
	if err != nil {
		return err
	}
	if s.Verdict == result.Pass {
		return errors.New("the run passed")
	}
	return errors.Join(export.WriteJSON(io.Discard, s), markdown.Write(io.Discard, report.Run(s, nil)))
}

// withLine returns the log of a run that passes, with one more line after its start.
func withLine(t *testing.T, line string) string {
	log := saved(t, export.NewLog, historytest.Steady(20, time.Second).Play)
	return strings.Replace(log, "\n", "\n"+line+"\n", 1)
}

func TestAMarkOfALaterReleaseIsKeptAndCannotPass(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]result.Verdict{
		`{"type":"mark","at_us":5,"kind":"later","event":{"lost":[1,"<"]}}`:            result.Inconclusive,
		`{"type":"mark","at_us":5,"kind":"later","text":"no event"}`:                   result.Inconclusive,
		`{"type":"mark","at_us":5,"kind":"later","event":{"seen":1},"ignorable":true}`: result.Pass,
	} {
		log := withLine(t, line)
		if copied := saved(t, export.NewLog, reading(log)); !strings.Contains(copied, line) {
			t.Errorf("%s was copied as\n%s", line, copied)
		}
		for _, file := range []string{log, saved(t, newCSV, reading(log))} {
			if s := analysisOf(t, reading(file)); s.Verdict != want {
				t.Errorf("%s: %s, %q", line, s.Verdict, s.Why)
			}
		}
	}
}

func TestALogThatLostAnEventCannotPass(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 2} {
		run := historytest.Steady(20, time.Second)
		run.Marks = []history.Mark{
			{Event: &history.VersionPoll{Version: "v1"}}, {Event: &history.OutputLine{}, Ignorable: true},
		}
		for kind, want := range map[string]result.Verdict{"version_poll": result.Inconclusive, "output_line": result.Pass} {
			logs := shardLogs(t, run, shards)
			logs[0] = regexp.MustCompile(`.*"`+kind+`".*\n`).ReplaceAllString(logs[0], "")
			if s := analysisOf(t, reading(logs...)); s.Verdict != want {
				t.Errorf("%d shards without the %s: %s, %q", shards, kind, s.Verdict, s.Why)
			}
		}
	}
}

func TestABrokenMarkIsAnError(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]string{
		`"kind":"version_poll"`:                           "line 2: the version_poll mark has no event",
		`"kind":"version_poll","event":null`:              "has no event",
		`"kind":"version_poll","event":[]`:                "event is broken: it has a value of the wrong type (array)",
		`"kind":"version_poll","event":{"version":2}`:     "event is broken: version has a value of the wrong type",
		`"kind":"version_poll","event":{"due_us":1e30}`:   "event is broken",
		`"kind":"output_line","event":7,"ignorable":true`: "event is broken",
		`"text":"a note"`:                                 "the mark has no kind",
	} {
		wantReadError(t, want, withLine(t, `{"type":"mark","at_us":5,`+fields+`}`))
	}
}

func TestAMergeKeepsEveryCriterionOfAnyShard(t *testing.T) {
	t.Parallel()
	want := filledRun(t).Start.Criteria
	run := historytest.Steady(4, time.Second)
	plain := saved(t, export.NewLog, run.Shard(0, 2).Play)
	run.Start.Criteria = want
	got := kept(t, reading(plain, saved(t, export.NewLog, run.Shard(1, 2).Play))).Start.Criteria
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
