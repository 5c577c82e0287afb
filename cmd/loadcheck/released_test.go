package main_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// These tests keep two promises to each release: its files open whole, and scripts written against it work.

func releasedFile(name string) string { return "testdata/released/" + name }

func releasedLines(t *testing.T, name string) []string {
	t.Helper()
	return strings.Split(strings.TrimSpace(contentOf(t, releasedFile(name))), "\n")
}

// flatJSON holds every value of a JSON document by its path, such as "asserts[errors<1%].result". Objects and lists
// stand as "{}" and "[]".
type flatJSON map[string]any

func flattenJSON(t *testing.T, text string) flatJSON {
	t.Helper()
	var document map[string]any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	flat := flatJSON{}
	for key, value := range document {
		flat.add(key, value)
	}
	return flat
}

func (f flatJSON) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		f[path] = "{}"
		for key, inner := range value {
			f.add(path+"."+key, inner)
		}
	case []any:
		f[path] = "[]"
		for i, inner := range value {
			key := any(i)
			// A gate is known by its expression, since a later release may imply more of them.
			if gate, ok := inner.(map[string]any); ok && path == "asserts" {
				key = gate["expr"]
			}
			f.add(fmt.Sprintf("%s[%v]", path, key), inner)
		}
	default:
		f[path] = value
	}
}

var listPosition = regexp.MustCompile(`\[[^\]]*\]`)

// fields returns the Go type of each field, whatever its position in a list. Null gives way to any other value.
func (f flatJSON) fields() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for path, value := range f {
		if field := listPosition.ReplaceAllString(path, "[]"); types[field] == nil {
			types[field] = reflect.TypeOf(value)
		}
	}
	return types
}

var (
	// Sentences may be reworded, added or dropped.
	sentenceList = regexp.MustCompile(`^(why|warnings|caveats|proved|not_checked)\[|_note$`)
	outcomeGate  = regexp.MustCompile(`^asserts\[(transport|http|invalid)==0\]`)
	// These fields must stay, but they hold sentences, times that depend on how an event is dated, or the bounds of a
	// percentile, which depend on the test.
	freeValue = regexp.MustCompile(`^story\[|^(headline|next)$|\.(detail|advice)$|^versions\[\d+\]\.(first|last)_ms$|` +
		`\.changes\[[12]\]\.(low|high)$`)
)

// wantReleasedJSON checks that a result has every field and figure of the released one.
func wantReleasedJSON(t *testing.T, result testkit.Result, name string) {
	t.Helper()
	want := flattenJSON(t, contentOf(t, releasedFile(name)))
	got := flattenJSON(t, result.Stdout)
	if name == "retried.jsonl.summary.json" {
		want["verdict"] = "fail" // its backend log shows double executions, which used to pass
	}
	exitCodes := map[any]int{"pass": 0, "fail": 1, "inconclusive": 3}
	if result.Code != exitCodes[want["verdict"]] {
		t.Errorf("exit %d for what was a %s:\n%s", result.Code, want["verdict"], result.Stderr)
	}
	maps.DeleteFunc(want, func(path string, _ any) bool { return sentenceList.MatchString(path) })
	if _, hasBaseline := got["asserts[added_errors==0]"]; hasBaseline { // that gate stands in for these
		maps.DeleteFunc(want, func(path string, _ any) bool { return outcomeGate.MatchString(path) })
	}
	gotFields := got.fields()
	for field, wantType := range want.fields() {
		if gotType, ok := gotFields[field]; !ok || wantType != nil && gotType != wantType {
			t.Errorf("the field %s is gone, or is no longer a %v", field, wantType)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if !freeValue.MatchString(path) && got[path] != want[path] {
			t.Errorf("%s is %v, and was %v", path, got[path], want[path])
		}
	}
}

func TestReleasedRunsGiveTheSameFigures(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"plain.jsonl", "plain.csv", "passed-deploy.jsonl", "failed-deploy.jsonl", "failed-deploy.csv", "retried.jsonl",
		"shop-deploy.jsonl", "shop-deploy.csv",
	} {
		t.Run(name, func(t *testing.T) {
			wantReleasedJSON(t, bin.Run(t, "report", "--json=-", releasedFile(name)), name+".summary.json")
		})
	}
	t.Run("shards", func(t *testing.T) {
		result := bin.Run(t, "report", "--json=-", releasedFile("shard0.jsonl"), releasedFile("shard1.jsonl"))
		wantReleasedJSON(t, result, "shards.summary.json")
	})
	t.Run("compare", func(t *testing.T) {
		before, after := releasedFile("passed-deploy.jsonl"), releasedFile("failed-deploy.jsonl")
		wantReleasedJSON(t, bin.Run(t, "compare", "--json=-", before, after), "comparison.json")
	})
}

func TestReleasedShardMergesWithTodays(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "shard1.jsonl")
	flags := "--demo --rps 50 --dur 1 --shard 1/2 --run-id released --require id,version --expect-version v1 " +
		"--expect-contains version --max-lag 30s"
	shard := bin.Run(t, append(strings.Fields(flags), "--log", log)...)
	merged := bin.Run(t, "report", "--json=-", anySpeed, releasedFile("shard0.jsonl"), log)
	got := flattenJSON(t, merged.Stdout)
	if merged.Code != 0 || got["counts.ok"] != 50.0 || got["shards[1].counts.ok"] != 25.0 {
		t.Errorf("today's shard said:\n%s%s\nThe merge said:\n%s", shard.Stdout, shard.Stderr, merged.Stderr)
	}
}

func TestReleasedScenarioSendsTheSameRequests(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, func(w http.ResponseWriter, _ recorded) { fmt.Fprint(w, "ok") })
	if r := bin.Run(t, "--scenario", releasedFile("scenario.yaml"), server.URL); r.Code != 0 {
		t.Errorf("exit %d: %s%s", r.Code, r.Stdout, r.Stderr)
	}
	var got []string
	for _, r := range server.seen() {
		got = append(got, strings.TrimSpace(fmt.Sprintln(r.method, r.target, r.header.Get("X-Shop"), r.body)))
	}
	slices.Sort(got)
	if want := releasedLines(t, "scenario.requests.txt"); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestReleasedExperimentRuns(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "nginx", "apt-get install nginx-light")
	result := bin.Run(t, "lab", "--quick", "--json=-", releasedFile("experiment.yaml"))
	if result.Code != 0 {
		t.Fatalf("exit %d: %s", result.Code, result.Stderr)
	}
	fields := flattenJSON(t, result.Stdout).fields()
	for _, field := range releasedLines(t, "lab-fields.txt") {
		if _, ok := fields[field]; !ok {
			t.Errorf("the field %s is gone", field)
		}
	}
}

func TestReleasedFlagsRemain(t *testing.T) {
	t.Parallel()
	help := map[string]string{}
	for _, line := range releasedLines(t, "flags.txt") {
		words := strings.Fields(line) // the command, the flag, perhaps its letter, and perhaps VALUE
		command := words[0]
		if help[command] == "" {
			help[command] = bin.Run(t, "help", strings.Replace(command, "run", "flags", 1)).Stdout
		}
		pattern := words[1]
		if len(words) > 2 && strings.HasPrefix(words[2], "-") {
			pattern = words[2] + ", " + pattern
		}
		if slices.Contains(words, "VALUE") {
			pattern += ` [A-Z\[]`
		} else {
			pattern += `(  |$)`
		}
		if !regexp.MustCompile(`(?m)^ +(-\w, )?` + pattern).MatchString(help[command]) {
			t.Errorf("the help no longer has: %s", line)
		}
	}
}

func TestReleasedColumnsKeepTheirPlaces(t *testing.T) {
	t.Parallel()
	for _, line := range releasedLines(t, "columns.txt") {
		flag, want := strings.Fields(line)[0], strings.Fields(line)[1]
		header, _, _ := strings.Cut(bin.Run(t, "report", flag+"=-", releasedFile("plain.jsonl")).Stdout, "\n")
		if !strings.HasPrefix(header+",", want+",") {
			t.Errorf("%s has the header\n%s, which does not begin with\n%s", flag, header, want)
		}
	}
}
