//go:build stacks && linux

package clustertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// shop is a workload with a Service, behind a proxy that stands in for an ingress.
type shop struct {
	t          *testing.T
	workload   string // as kubectl takes it
	url        string
	kubeconfig string // loadcheck's, if it is not kubectl's
}

// soundShop does all that a rollout needs to lose nothing. Each test takes something away. With all the tests' pods
// on two cores, the routes can be over 3 s behind, so its preStop sleep is twice that.
const soundShop = `
apiVersion: apps/v1
kind: %[2]s
metadata: {name: %[1]s}
spec:
  %[3]s
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      automountServiceAccountToken: false
      containers:
      - name: app
        image: app:v1
        imagePullPolicy: Never
        ports: [{containerPort: 8080}]
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 2, timeoutSeconds: 5}
        lifecycle: {preStop: {sleep: {seconds: 7}}}
        resources: {limits: {memory: 64Mi}}
        env: [{name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}
`

// newShop starts a shop of a kind, with a strategic merge patch on the sound one.
func newShop(t *testing.T, kind, patch string) shop {
	t.Helper()
	needCluster(t)
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(path.Base(t.Name())), "-")
	name = name[max(0, len(name)-20):]
	own := map[string]string{"DaemonSet": "minReadySeconds: 0"}[kind]
	workload, service, _ := strings.Cut(fmt.Sprintf(soundShop, name, kind, cmp.Or(own, "replicas: 2")), "---")
	workload = kubectl(t, workload, "patch", "--local", "-f", "-", "-o", "yaml", "--patch", cmp.Or(patch, "{}"))
	kubectl(t, workload+"---"+service, "create", "-f", "-")
	s := shop{t: t, workload: strings.ToLower(kind) + "/" + name}

	clusterIP := kubectl(t, "", "get", "service", name, "-o", "jsonpath={.spec.clusterIP}")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: clusterIP})
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	ingress := httptest.NewServer(proxy)
	t.Cleanup(ingress.Close)
	s.url = ingress.URL
	s.awaitRest()
	return s
}

// awaitRest waits until the rollout is over, its old pods are gone, and requests get through.
func (s shop) awaitRest() {
	s.t.Helper()
	kubectl(s.t, "", "rollout", "status", s.workload, "--timeout=3m")
	_, name, _ := strings.Cut(s.workload, "/")
	if old := kubectl(s.t, "", "get", "pods", "-l", "app="+name, "-o",
		"jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}"); old != "" {
		kubectl(s.t, "", append([]string{"wait", "--for=delete", "--timeout=3m", "pod"}, strings.Fields(old)...)...)
	}
	inARow := 0
	eventually(s.t, "the Service", func() bool {
		response, err := http.Get(s.url)
		if inARow++; err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			inARow = 0
		}
		return inARow == 10
	})
}

// patching returns the command that applies a patch. It does not wait for the rollout.
func (s shop) patching(patch string) string {
	file := s.t.TempDir() + "/patch.yaml"
	must(os.WriteFile(file, []byte(patch), 0o600))
	return "kubectl --kubeconfig ~/kubeconfig patch " + s.workload + " --patch-file " + file
}

// inApp returns the patch that gives the container some settings.
func inApp(settings string) string {
	return "spec: {template: {spec: {containers: [{name: app, " + settings + "}]}}}"
}

// judged is a run's result.
type judged struct {
	Code     int
	Output   string `json:"-"`
	Verdict  string
	Counts   struct{ Scheduled, OK int }
	Findings []finding
	Rollout  struct {
		From, To string
		Causes   []finding
	}
}

type finding struct{ Kind, Level, Fix string }

func (j judged) has(kind string) bool {
	return slices.ContainsFunc(slices.Concat(j.Findings, j.Rollout.Causes), func(f finding) bool { return f.Kind == kind })
}

// start begins a run with --kube. The machine is busy with the other tests' pods, so speed is not judged.
func (s shop) start(flags ...string) (wait func() judged) {
	process := testkit.Binary("env").Start(s.t, append([]string{
		"KUBECONFIG=" + cmp.Or(s.kubeconfig, os.Getenv("KUBECONFIG")), string(bin), s.url, "--kube", s.workload, "--stable-for=2s", "--settle-timeout=8s", "--assert=slowdown<1000x",
		"--assert=suspected_retries<=100%", "--assert=stall<=1m", "--json=-",
	}, flags...)...)
	return func() judged {
		s.t.Helper()
		ended := process.Result()
		j := judged{Code: ended.Code, Output: ended.Stderr}
		if err := json.Unmarshal([]byte(ended.Stdout), &j); err != nil {
			s.t.Fatalf("%v\n%s", err, ended.Stderr)
		}
		s.t.Logf("%s", j.Output[max(0, strings.Index(j.Output, "\nRequests ")):])
		return j
	}
}

// deploy judges the rollout of a patch.
func (s shop) deploy(patch string, flags ...string) judged {
	s.t.Helper()
	return s.start(append([]string{"--deploy-at=2s", "--deploy", s.patching(patch)}, flags...)...)()
}

func (j judged) want(t *testing.T, verdict, kind string) {
	t.Helper()
	if j.Verdict != verdict || kind != "" && !j.has(kind) {
		t.Fatalf("%s with %+v and %+v, want %s with %q\n%s", j.Verdict, j.Findings, j.Rollout.Causes, verdict, kind, j.Output)
	}
}
