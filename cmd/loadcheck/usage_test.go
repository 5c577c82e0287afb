package main_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// recorder is a server that remembers what it was sent.
type recorder struct {
	*httptest.Server
	mu       sync.Mutex
	requests []recorded
}

type recorded struct {
	method, target, body string
	header               http.Header
}

// unstartedRecorder answers as respond does, or with an empty 200.
func unstartedRecorder(t *testing.T, respond func(http.ResponseWriter, recorded)) *recorder {
	rec := &recorder{}
	rec.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Header.Set("Host", r.Host)
		got := recorded{r.Method, r.RequestURI, string(body), r.Header}
		rec.mu.Lock()
		rec.requests = append(rec.requests, got)
		rec.mu.Unlock()
		if respond != nil {
			respond(w, got)
		}
	}))
	t.Cleanup(rec.Close)
	return rec
}

func newRecorder(t *testing.T, respond func(http.ResponseWriter, recorded)) *recorder {
	rec := unstartedRecorder(t, respond)
	rec.Start()
	return rec
}

func (rec *recorder) seen() []recorded {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return slices.Clone(rec.requests)
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// typedIn runs a command line in a shell, as a user would type it.
func typedIn(t *testing.T, dir, line string, env ...string) testkit.Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), testkit.Need(t, "sh", "install a POSIX shell"), "-c", line)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.Env = append(append(os.Environ(), env...),
		"PATH="+filepath.Dir(string(bin))+string(filepath.ListSeparator)+os.Getenv("PATH"))
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return testkit.Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func TestUsageErrorsSendNothingAndLoseNothing(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, nil)
	files := map[string]string{
		"old.json": "precious", "body": "b", "app.log": "l", "d.csv": "a\n1", "bad.yaml": "rps: 1\ntimout: 2",
		"s.yaml": "data: d.csv\nrequests: [{path: '/{{data.a}}'}]", "t.txt": "POST " + server.URL + "\n@body",
	}
	dir := folderWith(t, files)
	for args, want := range map[string]string{
		`""`:                                      "the URL is empty",
		`--assert transport==0`:                   "is $URL unset?",
		`--deploy true`:                           "add --demo",
		`--stable-for 1s`:                         "add --demo",
		`--scenario s.yaml`:                       "there is no target",
		`--unix-socket s`:                         "needs a URL",
		`--demo "$URL"`:                           "not both",
		`"$URL" "$URL"`:                           "one URL",
		`u:hunter2@"${URL#http://}"`:              "put http:// or https:// before it",
		`reprot run.jsonl`:                        "did you mean report?",
		`--rps 1 serve`:                           "the command goes before its flags",
		`"$URL" --concurency 1`:                   "did you mean --concurrency?",
		`"$URL" --duration=1s`:                    "did you mean --dur?",
		`"$URL" -rate=5`:                          "did you mean --rps?",
		`"$URL" -Uuser:hunter2`:                   "unknown flag -U",
		`"$URL" -u hunter2`:                       "USER:PASSWORD",
		`"$URL" -b hunter2`:                       "NAME=VALUE",
		`"$URL" -duration=5s`:                     "did you mean --dur?",
		`"$URL" -body body`:                       "did you mean --body?",
		`"$URL" -I -d a`:                          "sends no body",
		`"$URL" -F a=b -d a`:                      "already has a body",
		`"$URL" -F 'a=b;c'`:                       "--form-string",
		`"$URL" -d @body --csv body`:              "which is an input",
		`"$URL" --json '{"a":"hunter2"}'`:         "--body",
		`"$URL" --json '[1]'`:                     "--body",
		`"$URL" --json @body`:                     "--body",
		`"$URL" --streams 2`:                      "without --stream",
		`--stream /events`:                        "the run has no URL",
		`--expect-change`:                         "add --demo",
		`"$URL" --token=hunter2`:                  "unknown flag --token",
		`--rps http://u:hunter2@h/?key=hunter2`:   "not a number",
		`"$URL" --rps NaN`:                        "not a number",
		`"$URL" --rps 0`:                          "more than zero",
		`"$URL" --dur 0 --deploy true`:            "more than zero",
		`"$URL" --timeout -1s`:                    "negative",
		`"$URL" --dur 1 --warmup 1`:               "warm-up",
		`"$URL" --conn pooled`:                    "reuse, fresh or both",
		`"$URL" --shard 2/2`:                      "not a shard",
		`"$URL" --start-at noon`:                  "RFC 3339",
		`"$URL" --require json`:                   "only id and version",
		`"$URL" --mix a:1 --assert 'b.p99<1s'`:    `no class "b"`,
		`"$URL" --assert p99`:                     "METRIC OP VALUE",
		`"$URL" --deploy ""`:                      "is a variable unset?",
		`"$URL" --deploy true --dur 10s`:          "--deploy-at 10s is not before",
		`"$URL" -H 'Bearer hunter2'`:              "no colon",
		`"$URL" -H "$(printf 'A: hunter2\nB:c')"`: "line break",
		`"$URL" --body @none`:                     "none",

		`"$URL" --scenario bad.yaml`: `bad.yaml: line 2: unknown key "timout" in the scenario: the nearest is "timeout"`,

		`"$URL" --csv --html`:                        "--csv needs a value",
		`"$URL" --csv`:                               "needs an argument",
		`"$URL" --csv no/such/folder`:                "no/such/folder",
		`"$URL" --prometheus nonsense:x`:             "--prometheus",
		`"$URL" --body @body --csv ./body`:           "--csv would overwrite body",
		`"$URL" --scenario s.yaml --log s.yaml`:      "which is an input",
		`"$URL" --scenario s.yaml --csv d.csv`:       "which is an input",
		`--targets t.txt --html body`:                "which is an input",
		`"$URL" --backend-log app.log --log app.log`: "which is an input",
		`report`:                   "needs a saved run",
		`report none.jsonl`:        "none.jsonl",
		`report d.csv --csv d.csv`: "which is an input",
	} {
		command, flags := "", args
		if rest, ok := strings.CutPrefix(args, "report"); ok {
			command, flags = "report", rest
		}
		got := typedIn(t, dir, "loadcheck "+command+" --json old.json "+flags, "URL="+server.URL)
		if got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) ||
			strings.Contains(got.Stderr, "hunter2") {
			t.Errorf("loadcheck %s: got %+v, want exit 2 and %q", args, got, want)
		}
		for name, content := range files {
			if now := contentOf(t, filepath.Join(dir, name)); now != content {
				t.Fatalf("loadcheck %s changed %s to %q", args, name, now)
			}
		}
	}
	if left, _ := os.ReadDir(dir); len(server.seen()) > 0 || len(left) != len(files) {
		t.Errorf("the server saw %v, and the folder holds %v", server.seen(), left)
	}
}

func TestARunFlagOnAnotherCommandIsExplained(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{"job": "goes after --", "report": "which this command does not take"} {
		if got := bin.Run(t, command, "--rps", "5"); got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", command, got, want)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"help flags": "\nDeploys:\n", "-h": "--deploy", "help report": "loadcheck report [flags] FILE...",
		"--version": "loadcheck ",
	} {
		if got := bin.Run(t, strings.Fields(args)...); got.Code != 0 || !strings.Contains(got.Stdout, want) {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
}

func TestTheDemoSaysSoFirst(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"", "--quiet --prometheus 0", "--demo --assert errors==0"} {
		got := bin.Run(t, strings.Fields(args+" --dur 0.1 --max-lag 1m --json -")...)
		first, _, _ := strings.Cut(got.Stderr, "\n")
		if got.Code != 0 || !strings.Contains(first, "demo backend") || !strings.HasPrefix(got.Stdout, "{") ||
			!strings.Contains(got.Stdout, "demo backend") {
			t.Errorf("%q: got %+v", args, got)
		}
	}
}

func TestAClosedStdoutIsAnError(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"--csv -", ""} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		reader.Close()
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), string(bin), strings.Fields("--dur 0.1 "+args)...)
		cmd.Stdout, cmd.Stderr = writer, &stderr
		_ = cmd.Run()
		writer.Close()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), "pipe") {
			t.Errorf("%q: %v\n%s", args, cmd.ProcessState, &stderr)
		}
	}
}

func TestReportFlagsReplaceSavedValues(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "run.jsonl")
	if got := bin.Run(t, "--demo", "--rps=400", "--dur=0.2", "--max-lag=1m", "--assert=max<1us", "--expect-version=v9",
		"--log", log); got.Code != 1 {
		t.Fatalf("%+v", got)
	}
	for flags, want := range map[string]int{
		"": 1, "--assert=max<1h": 1, "--expect-version=v1": 1, "--assert=max<1h --expect-version=v1": 0,
	} {
		if got := bin.Run(t, append([]string{"report", log}, strings.Fields(flags)...)...); got.Code != want {
			t.Errorf("%q: want exit %d, got %+v", flags, want, got)
		}
	}
}
