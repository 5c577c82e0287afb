//go:build stacks && linux

package clustertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// jobSpace is a namespace that enforces the restricted level, where the reader has only the Role in the docs. It has a
// target that pods can reach.
type jobSpace struct {
	t         *testing.T
	namespace string
	dir, url  string

	mu   sync.Mutex
	seen []string // each request, as "URI|Authorization|X-Note|body"
}

func newJobSpace(t *testing.T, namespace string, answer http.HandlerFunc) *jobSpace {
	needCluster(t)
	s := &jobSpace{t: t, namespace: namespace, dir: t.TempDir()}
	kubectl(t, "", "create", "namespace", namespace)
	kubectl(t, "", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	page, err := os.ReadFile(os.Getenv(programsVariable) + "/docs/sharding.md")
	must(err)
	s.kubectl(string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]), "create", "-f", "-")
	s.kubectl("", "create", "rolebinding", readerUser, "--role=loadcheck-job", "--user="+readerUser)

	target := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.seen = append(s.seen, strings.Join(
			[]string{r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("X-Note"), string(body)}, "|"))
		s.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	target.Listener.Close()
	target.Listener, err = net.Listen("tcp", nodeIP+":0")
	must(err)
	target.Start()
	t.Cleanup(target.Close)
	s.url = target.URL
	return s
}

func (s *jobSpace) kubectl(stdin string, args ...string) string {
	s.t.Helper()
	return kubectl(s.t, stdin, append([]string{"--namespace", s.namespace}, args...)...)
}

func (s *jobSpace) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	must(os.MkdirAll(filepath.Dir(path), 0o700))
	must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *jobSpace) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.seen))
}

// numbered returns the flags of a load whose paths are its sequence numbers.
func (s *jobSpace) numbered(flags ...string) []string {
	return append(flags, "--scenario", s.write("numbered.yaml", "requests:\n  - path: /{{seq}}\n"), s.url)
}

// sawExactly fails unless the target got each of the first requests of a schedule once, and no other.
func (s *jobSpace) sawExactly(count int, format string, args ...any) {
	s.t.Helper()
	var want []string
	for seq := range count {
		want = append(want, fmt.Sprintf(format, append([]any{seq}, args...)...))
	}
	if got := s.requests(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("the target saw %d requests, want %d: %.500q", len(got), count, strings.Join(got, " "))
	}
}

// job returns a command line for small pods. The machine is busy, so they may be late.
func (s *jobSpace) job(flags string, run ...string) []string {
	return slices.Concat(
		[]string{"job", "--name=check", "--image=loadcheck:test", "--cpu=1m", "--memory=64Mi", "-n", s.namespace},
		strings.Fields(flags), []string{"--"}, run)
}

func (s *jobSpace) pod(shard int) string {
	s.t.Helper()
	return s.kubectl("", "get", "pods", "-o", "jsonpath={.items[*].metadata.name}",
		"-l", fmt.Sprint("batch.kubernetes.io/job-completion-index=", shard))
}

// sharded is a merged run's result.
type sharded struct {
	Code    int
	Verdict string
	Counts  struct{ Scheduled, OK, HTTP int }
	Shards  []struct{ Problem string }
}

func readSharded(t *testing.T, ended testkit.Result) sharded {
	t.Helper()
	run := sharded{Code: ended.Code}
	if err := json.Unmarshal([]byte(ended.Stdout), &run); err != nil {
		t.Fatalf("%v\n%s", err, ended.Stderr)
	}
	t.Log(ended.Stderr)
	return run
}

// awkwardLoad returns the flags of job and of a run with files, a Secret and text that the kubelet could mangle, and a
// function that checks what the target saw.
func (s *jobSpace) awkwardLoad() (flags string, run []string, sawAll func(count int)) {
	const token, note, body = "s3cr3t $(BASE)", `$(TOKEN) $$ "ü" \n`, "\x00\xff\r\n"
	s.write("bodies/one.bin", body)
	rows := s.write("run/users.csv", "user\r\nann\r\n")
	scenario := s.write("run/load.yaml", `url: ${BASE}
data: users.csv
requests:
  - path: /{{data.user}}/{{seq}}
    method: POST
    body-file: ../bodies/one.bin
`)
	s.kubectl("", "create", "secret", "generic", "api", "--from-literal=TOKEN="+token, "--from-file="+rows)
	run = []string{"--scenario", scenario, "--max-lag=2m", "-HAuthorization: Bearer ${TOKEN}", "-HX-Note: " + note}
	return " --secret=api --secret-file=" + rows + " --env=BASE=" + s.url, run,
		func(count int) { s.sawExactly(count, "/ann/%d|Bearer %s|%s|%s", token, note, body) }
}

// claimLogs gives the namespace the default claim, and returns its folder.
func (s *jobSpace) claimLogs() string {
	logs := "/run/tmp/logs-" + s.namespace
	must(os.Mkdir(logs, 0o777))
	must(os.Chmod(logs, 0o777))
	s.kubectl(fmt.Sprintf(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteMany],
  capacity: {storage: 1Gi}, hostPath: {path: %s}, claimRef: {namespace: %[1]s, name: loadcheck-logs}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: loadcheck-logs}, spec: {accessModes: [ReadWriteMany],
  volumeName: %[1]s, resources: {requests: {storage: 1Gi}}}}`, s.namespace, logs)[1:], "create", "-f", "-")
	return logs
}

// apply creates a printed Job, and waits for it as the docs do.
func (s *jobSpace) apply(name string, args []string) (wait func()) {
	s.t.Helper()
	printed := bin.Run(s.t, args...)
	if printed.Code != 0 || strings.Contains(printed.Stdout, `ann\r`) || strings.Contains(printed.Stdout, s.dir) {
		s.t.Fatalf("there is no manifest, or it shows the secret file or a local path: %+v", printed)
	}
	s.kubectl(printed.Stdout, "create", "--warnings-as-errors", "-f", "-")
	return func() {
		s.kubectl("", "wait", "job/"+name, "--for=jsonpath={.status.conditions[0].status}=True", "--timeout=2m")
	}
}

func TestStackAPrintedJobAndItsMergePass(t *testing.T) {
	t.Parallel()
	s := newJobSpace(t, "printed", nil)
	logs := s.claimLogs()
	flags, run, sawAll := s.awkwardLoad()
	s.apply("check", s.job("--shards=2 --start-in=1s"+flags, append(run, "--rps=30", "--dur=1s")...))()
	s.apply("check-merge", s.job("--shards=2 --merge", "--json=/logs/check.json"))()
	summary, err := os.ReadFile(logs + "/check.json")
	must(err)
	merged := readSharded(t, testkit.Result{Stdout: string(summary), Stderr: s.kubectl("", "logs", "job/check-merge")})
	if merged.Verdict != "pass" || merged.Counts.OK != 30 || len(merged.Shards) != 2 {
		t.Errorf("got %+v, want 30 ok in 2 shards", merged)
	}
	sawAll(30)
}

func TestStackAPrintedShardThatFailsEndsNoOtherAndIsNotRunAgain(t *testing.T) {
	t.Parallel()
	held := make(chan struct{})
	s := newJobSpace(t, "printed-failing", func(w http.ResponseWriter, r *http.Request) {
		if strings.ContainsAny(r.URL.Path, "13579") {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			<-held
		}
	})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	logs := s.claimLogs()
	wait := s.apply("check", s.job("--shards=2 --start-in=1s",
		s.numbered("--rps=10", "--dur=1s", "--max-lag=2m", "--timeout=2m")...))
	s.kubectl("", "wait", "job/check", "--for=jsonpath={.status.failedIndexes}=1", "--timeout=2m")
	release()
	wait()
	merged := readSharded(t, bin.Run(t, "report", "--json=-", logs+"/check-shard-0.jsonl", logs+"/check-shard-1.jsonl"))
	if merged.Code != 1 || merged.Counts.OK != 5 || merged.Counts.HTTP != 5 {
		t.Errorf("got %+v, want 5 ok and 5 failed", merged)
	}
	s.sawExactly(10, "/%d|||")
}
