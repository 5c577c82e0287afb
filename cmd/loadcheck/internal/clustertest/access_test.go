//go:build stacks && linux

package clustertest

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// manifestInDocs returns the block of YAML in docs/kubernetes.md that holds a text.
func manifestInDocs(t *testing.T, text string) string {
	t.Helper()
	page, err := os.ReadFile(os.Getenv(programsVariable) + "/docs/kubernetes.md")
	must(err)
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		if bytes.Contains(block[1], []byte(text)) {
			return string(block[1])
		}
	}
	t.Fatalf("no manifest has %q", text)
	return ""
}

var grantOnce sync.Once

// readerOf returns the context of a user who has only the Role that the docs give.
func readerOf(t *testing.T) string {
	grantOnce.Do(func() {
		kubectl(t, manifestInDocs(t, "verbs:"), "apply", "-f", "-")
		kubectl(t, "", "create", "rolebinding", readerUser, "--role=loadcheck", "--user="+readerUser)
	})
	return readerUser
}

// relay stands between loadcheck and the API server, so that a test can break the way. With no cgroups nothing runs out
// of memory, so it also gives each exit with the code 137 the reason that the kubelet then would.
type relay struct {
	*httptest.Server
	kubeconfig string
	isDown     atomic.Bool
	writes     atomic.Int64
}

func newRelay(t *testing.T) *relay {
	server, _ := url.Parse(apiServer)
	proxy := &httputil.ReverseProxy{}
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableCompression: true}
	proxy.ErrorLog, proxy.FlushInterval = log.New(io.Discard, "", 0), -1
	proxy.Rewrite = func(r *httputil.ProxyRequest) {
		r.SetURL(server)
		r.Out.Header.Del("Accept-Encoding")
	}
	proxy.ModifyResponse = func(response *http.Response) error {
		body := response.Body
		rewritten, w := io.Pipe()
		response.Body, response.ContentLength = rewritten, -1
		response.Header.Del("Content-Length")
		go func() {
			defer body.Close()
			var err error
			for lines, line := bufio.NewReader(body), ""; err == nil; {
				line, err = lines.ReadString('\n')
				_, _ = io.WriteString(w, strings.ReplaceAll(line, `137,"reason":"Error"`, `137,"reason":"OOMKilled"`))
			}
			w.CloseWithError(err)
		}()
		return nil
	}
	r := &relay{kubeconfig: t.TempDir() + "/kubeconfig"}
	r.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet {
			r.writes.Add(1)
		}
		if r.isDown.Load() {
			http.Error(w, "down", http.StatusBadGateway)
		} else {
			proxy.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	writeKubeconfig(r.kubeconfig, r.URL)
	return r
}

func TestStackAMissingRightOrWorkloadSendsNoLoad(t *testing.T) {
	t.Parallel()
	needCluster(t)
	var requests atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer target.Close()
	kubectl(t, "", "create", "deployment", "guarded", "--image=app:v1", "--replicas=0")
	kubectl(t, "", "create", "role", "lists", "--verb=list", "--resource=deployments,pods,endpointslices")
	kubectl(t, "", "create", "rolebinding", "lists", "--role=lists", "--user="+strangerUser)
	for flags, want := range map[string]string{
		"deploy/guarded --context stranger": "cannot watch",
		"deploy/guarded --context nobody":   "nobody",
		"deploy/guarded -n elsewhere":       "elsewhere has none",
		"sts/guarded":                       "default has none",
	} {
		run := bin.Run(t, append([]string{target.URL, "--deploy=true", "--kube"}, strings.Fields(flags)...)...)
		if run.Code != 2 || !strings.Contains(run.Stderr, want) || requests.Load() > 0 {
			t.Errorf("%s: %+v after %d requests", flags, run, requests.Load())
		}
	}
}

func TestStackAWatchThatBreaksResumes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		down          time.Duration
		verdict, kind string
	}{"at once": {0, "pass", ""}, "after a gap": {4 * time.Second, "inconclusive", "cluster_gap"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, way := newShop(t, "Deployment", ""), newRelay(t)
			s.kubeconfig = way.kubeconfig
			begun := t.TempDir() + "/begun"
			wait := s.start("--deploy-at=2s", "--deploy", "touch "+begun+"; "+s.patching(inApp("image: app:v2")))
			eventually(t, "the deploy", func() bool { _, err := os.Stat(begun); return err == nil })
			way.isDown.Store(c.down > 0)
			way.CloseClientConnections()
			time.Sleep(c.down)
			way.isDown.Store(false)
			run := wait()
			if run.want(t, c.verdict, c.kind); run.Rollout.To != "app:v2" || way.writes.Load() > 0 {
				t.Errorf("%+v, after %d writes", run.Rollout, way.writes.Load())
			}
		})
	}
}
