package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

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

type mergedSummary struct {
	Verdict string
	Counts  struct{ Scheduled, OK, HTTP int }
	Shards  []struct{ Problem string }
}

func printJob(t *testing.T, args ...string) string {
	t.Helper()
	r := bin.Run(t, append([]string{"job", "--image", "loadcheck:test", "--start-in", "1s"}, args...)...)
	if r.Code != 0 {
		t.Fatalf("exit %d: %s", r.Code, r.Stderr)
	}
	return r.Stdout
}

func TestJobOnARealControlPlane(t *testing.T) {
	t.Parallel()
	k := startKubeCluster(t)
	t.Run("from apply to the merged verdict", func(t *testing.T) { t.Parallel(); testJobPasses(kubeCluster{t, k.dir}) })
	t.Run("lost shards end no other", func(t *testing.T) { t.Parallel(); testJobLosesShards(kubeCluster{t, k.dir}) })
}

func (k kubeCluster) waitForJob(name string) {
	k.kubectl("", "wait", "job/"+name, "--for=jsonpath={.status.conditions[0].status}=True", "--timeout=60s")
}

func testJobPasses(k kubeCluster) {
	t, target := k.t, startShardTarget(k.t, nil)
	const token, note, body = "s3cr3t $(BASE)", `$(TOKEN) $$ "ü" \n`, "\x00\xff\r\n"
	k.write("local/bodies/one.bin", []byte(body))
	rows := k.write("local/run/users.csv", []byte("user\r\nann\r\n"))
	scenario := k.write("local/run/load.yaml", []byte(`url: ${BASE}
data: users.csv
requests:
  - path: /{{data.user}}/{{seq}}
    method: POST
    body-file: ../bodies/one.bin
`))
	k.kubectl("", "create", "secret", "generic", "api", "--from-literal=TOKEN="+token, "--from-file="+rows)
	// A late start only adds lag, so that a busy machine cannot fail the test.
	manifest := printJob(t, "--shards=3", "--name=good", "--secret=api", "--secret-file", rows, "--env",
		"BASE="+target.URL, "--",
		"--scenario", scenario, "--rps=30", "--dur=1s", "--max-lag=2m",
		"-H", "Authorization: Bearer ${TOKEN}", "-H", "X-Note: "+note)
	if strings.Contains(manifest, "ann\\r") || strings.Contains(manifest, k.dir) {
		t.Errorf("the manifest shows the secret file or a local path:\n%s", manifest)
	}
	k.kubectl(manifest, "create", "-f", "-")
	var shards []*podProcess
	for _, pod := range k.pods("good", 3) {
		shards = append(shards, k.startPod(pod))
	}
	for _, shard := range shards {
		k.endPod(shard, 0)
	}
	k.waitForJob("good")

	k.kubectl(printJob(t, "--shards=3", "--name=good", "--merge", "--", "--json", "/logs/good.json"), "create", "-f",
		"-")
	k.endPod(k.startPod(k.pods("good-merge", 1)[0]), 0)
	k.waitForJob("good-merge")
	var summary mergedSummary
	text, err := os.ReadFile(filepath.Join(k.dir, "good.json"))
	k.must(err)
	k.must(json.Unmarshal(text, &summary))
	if summary.Verdict != "pass" || summary.Counts.OK != 30 || len(summary.Shards) != 3 {
		t.Errorf("got %+v, want 30 ok in 3 shards", summary)
	}
	var want []string
	for seq := range 30 {
		want = append(want, fmt.Sprintf("/ann/%d|Bearer %s|%s|%s", seq, token, note, body))
	}
	if slices.Sort(want); !slices.Equal(target.requests(), want) {
		t.Errorf("the server saw %q, want %q", target.requests(), want)
	}
}

func testJobLosesShards(k kubeCluster) {
	// Shard 1 is answered 502 at once. The others are mid-run until released.
	held := make(chan struct{})
	t, target := k.t, startShardTarget(k.t, func(w http.ResponseWriter, r *http.Request) {
		if seq, _ := strconv.Atoi(r.URL.Path[1:]); seq%4 == 1 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			<-held
		}
	})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	scenario := k.write("local/lossy.yaml", []byte("requests:\n  - path: /{{seq}}\n"))
	k.kubectl(printJob(t, "--shards=4", "--name=lossy", "--", "--scenario", scenario, "--rps=20", "--dur=1s",
		"--max-lag=2m", "--timeout=2m", target.URL),
		"create", "-f", "-")
	var shards []*podProcess
	for _, pod := range k.pods("lossy", 4) {
		shards = append(shards, k.startPod(pod))
	}
	testkit.Eventually(t, "every request", func() bool { return len(target.requests()) == 20 })
	k.endPod(shards[1], 1)
	k.kubectl("", "delete", "pod", shards[2].pod.Metadata.Name, "--wait=false")
	k.must(shards[2].Process.Kill())
	k.endPod(shards[2], -1)
	k.kubectl("", "wait", "job/lossy", "--for=jsonpath={.status.failedIndexes}=1,2", "--timeout=60s")
	if conditions := k.kubectl("", "get", "job/lossy", "-o", "jsonpath={.status.conditions}"); conditions != "" {
		t.Errorf("the Job ended while shards were running: %s", conditions)
	}
	release()
	k.endPod(shards[0], 0)
	k.endPod(shards[3], 0)
	k.waitForJob("lossy")
	for _, pod := range k.pods("lossy", 3) {
		if !slices.ContainsFunc(shards, func(p *podProcess) bool { return p.pod.Metadata.Name == pod.Metadata.Name }) {
			t.Errorf("%s replaced a shard", pod.Metadata.Name)
		}
	}
	if done := k.kubectl("", "get", "job/lossy", "-o", "jsonpath={.status.completedIndexes}"); done != "0,3" {
		t.Errorf("the shards %q completed, want 0,3", done)
	}

	logs, _ := filepath.Glob(filepath.Join(k.dir, "lossy-shard-*.jsonl"))
	for gate, want := range map[string]int{"http==0": 1, "http<=100%": 3} {
		r := bin.Run(t, append([]string{"report", "--json", "-", "--assert", gate}, logs...)...)
		var summary mergedSummary
		k.must(json.Unmarshal([]byte(r.Stdout), &summary))
		if r.Code != want || summary.Counts.OK != 10 || summary.Counts.HTTP != 5 ||
			!strings.Contains(summary.Shards[2].Problem, "cut short") {
			t.Errorf("%s: exit %d, want %d; %+v", gate, r.Code, want, summary)
		}
	}
}

func TestJobPassesOnUsersStreamsAndCurlFlags(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"a.txt": "a", "s.yaml": `
users: 4
login: [{path: /login, json: {password: "${PASSWORD}"}, capture: {token: {json: token}}}]
headers: {Authorization: "Bearer {{captured.token}}"}
dur: 10s
requests: [{path: /orders, body: "{{id}}", verify: {path: "/orders/{{id}}"}}]
`})
	for flags, wants := range map[string][]string{
		"--scenario s.yaml": {"key: \"PASSWORD\"", "activeDeadlineSeconds: 20", "runAsUser: 1000", "fsGroup: 2000",
			"--run-as 1000:2000"},
		"-F f=@a.txt --stream /live --streams 4 --version-url /v --expect-change": {
			"/files/a.txt", "--stream=/live", "--streams=4", "--version-url=/v", "--expect-change=true",
		},
	} {
		r := typedIn(t, dir,
			"loadcheck job --shards 2 --image i --secret s --run-as 1000:2000 -- "+flags+" http://127.0.0.1:1")
		for _, want := range wants {
			if !strings.Contains(r.Stdout, want) {
				t.Errorf("%s: %s is not in\n%s%s", flags, want, r.Stdout, r.Stderr)
			}
		}
	}
}

func TestJobRefuses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const url = "http://127.0.0.1:1/"
	for _, c := range []struct {
		want string
		args []string
	}{
		{"no run to shard", nil},
		{"--shards, from 1", []string{"--shards=0", "--", url}},
		{"--name: want lower-case", []string{"--name=My_Run", "--", url}},
		{"--memory: want a size", []string{"--memory=512m", "--", url}},
		{"--merge needs the --name", []string{"--merge"}},
		{"a path in /logs/", []string{"--merge", "--name=a", "--", "--html", "a.html"}},
		{"did you mean --rps", []string{"--", "--rsp", "1", url}},
		{"nosuch", []string{"--", "--assert", "nosuch.p99<1s", url}},
		{"--shard cannot be part", []string{"--", "--shard=0/2", url}},
		{"--json cannot be part", []string{"--", "--json", "a.json", url}},
		{"every shard would run", []string{"--", "--deploy", "true", url}},
		{"every shard would run", []string{"--", "--scenario", file("deploy.yaml", "deploy: exit 0\n"), url}},
		{"the pods have no shell", []string{"--", "--follow", "true", url}},
		{"the pods have no shell", []string{"--", "--scenario", file("follow.yaml", "follow: 'true'\n"), url}},
		{"by reflection", []string{"--", "--proto", file("a.proto", ""), "grpc://127.0.0.1:1"}},
		{"run it here first", []string{"--", "--once", url}},
		{"other than root", []string{"--run-as=0:0", "--", url}},
		{"the user:password", []string{"--", "-u", "ann:hunter2", url}},
		{"the header Cookie", []string{"--", "-b", "a=hunter2", url}},
		{"the body's field password", []string{"--", "-d", "password=hunter2", url}},
		{"the query parameter token", []string{"--", "--version-url", "/v?token=hunter2", url}},
		{"the query parameter token", []string{"--", "--stream", "ws://127.0.0.1:1/?token=hunter2", url}},
		{"the body's field password", []string{"--", "--scenario",
			file("login.yaml", "login: [{path: /, json: {password: hunter2}}]"), url}},
		{"the header X-Api-Key", []string{"--", "--scenario",
			file("steps.yaml", "requests: [{steps: [{path: /, headers: {X-Api-Key: hunter2}}]}]"), url}},
		{"give --secret-file " + file("accounts.csv", "word\nhunter2\n"), []string{"--", "--users=1", "--scenario",
			file("accounts.yaml", "data: accounts.csv\nlogin: [{path: /, json: {password: '{{data.word}}'}}]"), url}},
		{"has passed", []string{"--", "--start-at=2001-01-01T00:00:00Z", url}},
		{"named plainly", []string{"--", "--body", "@-", url}},
		{"the pods need ${TOKEN}", []string{"--", "-H", "X-Token: ${TOKEN}", url}},
		{"with --env NAME=VALUE", []string{"--secret=s", "--", "--rps", "${RPS}", url}},
		{"over 1 MiB", []string{"--", "--body", "@" + file("big", strings.Repeat("x", 1<<20+1)), url}},
		{"write a relative path", []string{"--", "--targets",
			file("abs.txt", "POST "+url+"\n@"+file("body", "x")+"\n")}},
		{"does not read", []string{"--secret=s", "--secret-file", file("unused", "x"), "--", url}},
		{"private key", []string{"--", "--body", "@" + file("key", "-----BEGIN PRIVATE KEY-----hunter2"), url}},
		{"the header Authorization", []string{"--", "-H", "authorization: Bearer hunter2", url}},
		{"the user:password", []string{"--", "http://ann:hunter2%21@127.0.0.1:1/"}},
		{"the user:password", []string{"--", "--proxy", "ann:hunter2@127.0.0.1:1", url}},
		{"the query parameter api_key", []string{"--", url + "?api_key=hunter2%2a"}},
		{"the body's field password", []string{"--", "--body", `{"password": "hunter2"}`, url}},
		{"--env API_TOKEN", []string{"--env", "API_TOKEN=hunter2", "--", url}},
		{"--secret-file", []string{"--", "--targets", file("targets.txt", "GET "+url+"\nCookie: id=hunter2\n")}},
		{"the header X-Api-Key", []string{"--", "--scenario", file("key.yaml", "headers:\n  X-Api-Key: hunter2\n"),
			url}},
	} {
		r := bin.Run(t, append([]string{"job", "--shards=2", "--image=i"}, c.args...)...)
		if r.Code != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, c.want) ||
			strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("%q: exit %d, %q; want exit 2, %q", c.args, r.Code, r.Stderr, c.want)
		}
	}
}
