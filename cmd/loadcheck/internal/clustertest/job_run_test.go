//go:build stacks && linux

package clustertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/testkit"
)

// run starts job --run as the reader. flags come before "--".
func (s *jobSpace) run(flags string, run ...string) *testkit.Process {
	return bin.Start(s.t, s.job("--run --context=reader --start-in=90s "+flags,
		append([]string{"--json=-", "--max-lag=1m"}, run...)...)...)
}

// result waits for a run, and for all that it created to be gone.
func (s *jobSpace) result(process *testkit.Process) sharded {
	s.t.Helper()
	run := readSharded(s.t, process.Result())
	if left := s.kubectl("", "get", "jobs", "-o", "name"); left != "" {
		s.t.Errorf("%s is left", left)
	}
	eventually(s.t, "the end of the pods and the ConfigMap", func() bool {
		return s.kubectl("", "get", "pods,configmaps", "-o", "name", "-l", "app.kubernetes.io/instance") == ""
	})
	return run
}

func (s *jobSpace) awaitRequests(count int) {
	s.t.Helper()
	eventually(s.t, "the load", func() bool { return len(s.requests()) >= count })
}

// cutWay returns a kubeconfig that reaches the API server through a relay, and a function that cuts its connections.
func cutWay(t *testing.T) (kubeconfig string, cut func()) {
	var open sync.Map
	listener := testkit.Listen(t)
	testkit.Serve(t, listener, func(client net.Conn) {
		server, err := net.Dial("tcp", strings.TrimPrefix(apiServer, "https://"))
		if err != nil {
			return
		}
		open.Store(client, true)
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	})
	kubeconfig = t.TempDir() + "/kubeconfig"
	writeKubeconfig(kubeconfig, "https://"+listener.Addr().String())
	return kubeconfig, func() {
		open.Range(func(client, _ any) bool { client.(net.Conn).Close(); return true })
	}
}

func TestStackARunGathersEveryRequestOverABreakingConnection(t *testing.T) {
	t.Parallel()
	const count = 1500
	kubeconfig, cut := cutWay(t)
	var served atomic.Int64
	s := newJobSpace(t, "gathers", func(http.ResponseWriter, *http.Request) {
		if n := served.Add(1); n%400 == 0 {
			cut()
		}
	})
	flags, run, sawAll := s.awkwardLoad()
	log := s.dir + "/run.jsonl"
	args := s.job("--run --context=reader --start-in=90s --shards=3"+flags,
		append(run, "--rps=300", "--dur=5s", "--json=-", "--log", log)...)
	args = append([]string{"KUBECONFIG=" + kubeconfig, string(bin)}, args...)
	merged := s.result(testkit.Binary("env").Start(t, args...))
	if merged.Code != 0 || merged.Counts.OK != count || len(merged.Shards) != 3 {
		t.Errorf("got %+v, want %d ok in 3 shards", merged, count)
	}
	sawAll(count)
	// The kubelet keeps 32 KiB of a container's output.
	if info, err := os.Stat(log); err != nil || info.Size() < 3*3*32<<10 {
		t.Errorf("the log is too small to have outgrown the kubelet's: %v", err)
	}
	again := readSharded(t, bin.Run(t, "report", "--json=-", log))
	if again.Code != 0 || again.Counts != merged.Counts {
		t.Errorf("its log gives %+v", again)
	}
}

func TestStackARunDeploysFromHereUntilSettled(t *testing.T) {
	t.Parallel()
	deployed := t.TempDir() + "/deployed"
	s := newJobSpace(t, "deploys", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(50 * time.Millisecond) // or retries cannot be judged
		_, err := os.Stat(deployed)
		w.Header().Set("X-App-Version", map[bool]string{false: "v1", true: "v2"}[err == nil])
	})
	run := s.result(s.run("--shards=2", s.numbered("--rps=40", "--deploy-at=2s", "--stable-for=2s",
		"--settle-timeout=1m", "--deploy", "echo ${HOME} | tee -a "+deployed, "--expect-version=v2",
		"--version-header=X-App-Version", "--assert=slowdown<1000x", "--assert=suspected_retries<=100%")...))
	if text, _ := os.ReadFile(deployed); run.Code != 0 || string(text) != os.Getenv("HOME")+"\n" {
		t.Errorf("got %+v, after a deploy that wrote %q", run, text)
	}
	s.sawExactly(run.Counts.Scheduled, "/%d|||")
}

func TestStackARunWaitsForTheRolloutThatItReadsFromHere(t *testing.T) {
	t.Parallel()
	s := newShop(t, "Deployment", "spec: {replicas: 1}")
	_, name, _ := strings.Cut(s.workload, "/")
	service := kubectl(t, "", "get", "service", name, "-o", "jsonpath=http://{.spec.clusterIP}")
	ended := bin.Run(t, "job", "--run", "--shards=2", "--image=loadcheck:test", "--cpu=1m", "--start-in=90s", "--",
		service, "--kube", s.workload, "--deploy-at=2s", "--deploy", s.patching(inApp("image: app:v2")), "--conn=fresh",
		"--stable-for=2s", "--max-lag=1m", "--assert=slowdown<1000x", "--assert=stall<=1m", "--json=-")
	run := judged{Output: ended.Stderr}
	t.Log(run.Output)
	must(json.Unmarshal([]byte(ended.Stdout), &run))
	if run.want(t, "pass", ""); run.Rollout.From != "app:v1" || run.Rollout.To != "app:v2" {
		t.Errorf("got %+v", run.Rollout)
	}
}

func TestStackARunNamesLostPodsAndStartsNoDeploy(t *testing.T) {
	t.Parallel()
	s := newJobSpace(t, "loses", nil)
	deployed := s.dir + "/deployed"
	process := s.run("--shards=3", s.numbered("--rps=30", "--deploy-at=100s", "--deploy", "touch "+deployed)...)
	s.awaitRequests(30)
	evicted, killed := s.pod(1), s.pod(2)
	// Nothing but a port-forward reaches a pod.
	address := s.kubectl("", "get", "pod", killed, "-o", fmt.Sprint("jsonpath={.status.podIP}:", job.PodPort))
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		t.Error("a pod listens on the cluster's network")
	}
	id := s.kubectl("", "get", "pod", killed, "-o", "jsonpath={.status.containerStatuses[0].containerID}")
	must(exec.Command("ctr", "--address", runtimeAt, "--namespace=k8s.io", "tasks", "kill", "--signal=KILL",
		strings.TrimPrefix(id, "containerd://")).Run())
	s.kubectl(fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, evicted),
		"create", "--raw", "/api/v1/namespaces/loses/pods/"+evicted+"/eviction", "-f", "-")
	run := s.result(process)
	if _, err := os.Stat(deployed); run.Code != 3 || err == nil || run.Shards[0].Problem != "" ||
		!strings.Contains(run.Shards[1].Problem, evicted+" was evicted (EvictionByEvictionAPI") ||
		!strings.Contains(run.Shards[2].Problem, killed+" was killed by signal 9") {
		t.Errorf("got %+v", run)
	}
	// Only the pod that was killed can take its latest records with it.
	if seen := len(s.requests()); run.Counts.OK > seen || run.Counts.OK < seen-20 {
		t.Errorf("%d requests are ok, and the target saw %d", run.Counts.OK, seen)
	}
}

func TestStackARunWhosePodNeverStartsSendsNoLoad(t *testing.T) {
	t.Parallel()
	const smallPodsOnly = `apiVersion: v1
kind: LimitRange
metadata: {name: small}
spec: {limits: [{type: Container, max: {memory: 1Mi}}]}`
	for namespace, c := range map[string]struct{ flags, rule, want string }{
		"no-room":   {"--shards=1 --cpu=1000 --start-in=8s", "", "was not scheduled (Unschedulable: 0/1 nodes"},
		"bad-image": {"--shards=1 --image=Not:A:Name", "", "did not start (InvalidImageName"},
		"too-large": {"--shards=1 --start-in=8s", smallPodsOnly, "was not created (FailedCreate"},
		"bad-login": {"--shards=2", "", "could not log in"},
	} {
		t.Run(namespace, func(t *testing.T) {
			t.Parallel()
			var logins atomic.Int64
			s := newJobSpace(t, namespace, func(w http.ResponseWriter, _ *http.Request) {
				if logins.Add(1) > 1 {
					w.WriteHeader(http.StatusUnauthorized)
				}
			})
			if c.rule != "" {
				s.kubectl(c.rule, "create", "-f", "-")
			}
			scenario := s.write("users.yaml", "users: 2\nlogin: [{path: /login}]\nrequests: [{path: /load}]\n")
			run := s.result(s.run(c.flags, "--scenario", scenario, "--deploy-at=0s", "--deploy", "rm "+scenario, s.url))
			// A user who has logged in tries one request, to learn whether it needs the login.
			_, err := os.Stat(scenario)
			if err != nil || run.Code != 3 || !strings.Contains(fmt.Sprint(run.Shards), c.want) ||
				strings.Count(fmt.Sprint(s.requests()), "/load") > min(1, int(logins.Load())) {
				t.Errorf("got %+v after %q", run, s.requests())
			}
		})
	}
}

func TestStackARunFailsFastWithTheLinesThatItFollowed(t *testing.T) {
	t.Parallel()
	s := newJobSpace(t, "fails", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	log := s.dir + "/run.jsonl"
	run := s.result(s.run("--shards=1",
		s.numbered("--dur=10m", "--fail-fast", "--follow=echo $((6*7)) lines; sleep 600", "--log", log)...))
	if text, _ := os.ReadFile(log); run.Code != 1 || !strings.Contains(string(text), "42 lines") {
		t.Errorf("got %+v and %.2000s", run, text)
	}
	s.sawExactly(run.Counts.HTTP, "/%d|||")
}

func TestStackAnInterruptedRunGathersAndCleansUp(t *testing.T) {
	t.Parallel()
	s := newJobSpace(t, "interrupted", nil)
	process := s.run("--shards=2", s.numbered("--rps=50", "--dur=10m")...)
	s.awaitRequests(50)
	must(process.Signal(os.Interrupt))
	if run := s.result(process); run.Code != 3 || run.Counts.OK != len(s.requests()) {
		t.Errorf("got %+v, and the target saw %d", run, len(s.requests()))
	}
}

func TestStackARunInterruptedBeforeItsLoadCleansUp(t *testing.T) {
	t.Parallel()
	s := newJobSpace(t, "impatient", nil)
	process := s.run("--shards=1 --cpu=1000", s.numbered()...)
	eventually(t, "the pod", func() bool { return s.pod(0) != "" })
	must(process.Signal(os.Interrupt))
	if run := s.result(process); run.Code != 3 || len(s.requests()) > 0 {
		t.Errorf("got %+v", run)
	}
}

func TestStackARunNeedsEachRightInItsRole(t *testing.T) {
	t.Parallel()
	s := newJobSpace(t, "refused", nil)
	s.kubectl("", "create", "configmap", "taken")
	for flags, want := range map[string]string{
		"--context=stranger": "create jobs, delete jobs, create configmaps, list pods, watch pods, " +
			"get pods/portforward, create pods/portforward and list events",
		"--context=nobody": "nobody",
		"--name=taken":     "already exists",
	} {
		run := s.run("--shards=1 "+flags, s.numbered()...).Result()
		if run.Code != 2 || !strings.Contains(run.Stderr, want) {
			t.Errorf("%s: %+v", flags, run)
		}
	}
	run := s.run("--shards=1", s.numbered("--kube=deploy/shop")...).Result()
	if run.Code != 2 || !strings.Contains(run.Stderr, `"reader" cannot list`) ||
		!strings.Contains(run.Stderr, s.namespace) {
		t.Errorf("--kube: %+v", run)
	}
	if made := s.kubectl("", "get", "jobs,events", "-o", "name"); made != "" || len(s.requests()) > 0 {
		t.Errorf("there are %q and %d requests", made, len(s.requests()))
	}
}
