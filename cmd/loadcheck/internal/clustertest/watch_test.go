//go:build stacks && linux

package clustertest

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func TestStackARolloutThatSomethingElseStartsIsAwaited(t *testing.T) {
	t.Parallel()
	s := newShop(t, "Deployment", "spec: {strategy: {type: Recreate}}")
	log := t.TempDir() + "/run.jsonl"
	wait := s.start("--wait-deploy=1m", "--log", log)
	time.Sleep(5 * time.Second) // for a baseline
	kubectl(t, "", "set", "image", s.workload, "app=app:v2")
	wait().want(t, "fail", "no_replica")
	if again := bin.Run(t, "report", log); again.Code != 1 || !strings.Contains(again.Stdout, "maxUnavailable: 0") {
		t.Errorf("%+v", again)
	}
}

// The manifest runs as the docs give it, but for its image and its target. It has only its own Role.
func TestStackTheWatchManifestGatesEachRollout(t *testing.T) {
	t.Parallel()
	s := newShop(t, "Deployment", "")
	_, name, _ := strings.Cut(s.workload, "/")
	addressOf := func(service string) string {
		return "http://" + kubectl(t, "", "get", "service", service, "-o", "jsonpath={.spec.clusterIP}")
	}
	readerOf(t)
	kubectl(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 1Gi},
		accessModes: [ReadWriteOnce], hostPath: {path: `+worldWritable(t)+`}}}`, "create", "-f", "-")
	kubectl(t, strings.NewReplacer(
		"image: IMAGE", "image: loadcheck:test", "deploy/shop", "deploy/"+name,
		"http://shop/", addressOf(name)+", --conn=fresh, --stable-for=3s, --settle-timeout=10s, --assert=slowdown<1000x, "+
			"--assert=stall<=1m, --assert=suspected_retries<=100%",
	).Replace(manifestInDocs(t, "kind: PersistentVolumeClaim")), "apply", "-f", "-")
	kubectl(t, "", "rollout", "status", "deploy/loadcheck", "--timeout=3m")
	watch := addressOf("loadcheck")

	var deploys []struct{ Verdict, Headline string }
	get := func(path string) (status int) {
		response, err := http.Get(watch + path)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		if path == "/deploys" {
			must(json.NewDecoder(response.Body).Decode(&deploys))
		}
		return response.StatusCode
	}
	eventually(t, "the watch", func() bool { return get("/healthz") == http.StatusOK })
	for i, c := range []struct {
		command []string
		status  int
	}{
		{[]string{"set", "image", s.workload, "app=app:v9"}, http.StatusPreconditionFailed},
		{[]string{"rollout", "undo", s.workload}, http.StatusOK},
	} {
		time.Sleep(4 * time.Second) // for a baseline
		kubectl(t, "", c.command...)
		eventually(t, "a verdict", func() bool {
			return get("/deploys") == http.StatusOK && len(deploys) > i && deploys[0].Verdict != "running"
		})
		if got := get("/gate"); got != c.status || len(deploys) != i+1 {
			t.Fatalf("%v: %d with %+v", c.command, got, deploys)
		}
	}
}

// worldWritable returns a folder that a pod's user can write to. The kubelet applies no fsGroup to a hostPath.
func worldWritable(t *testing.T) string {
	const dir = "/run/disk"
	if err := errors.Join(os.Mkdir(dir, 0o777), os.Chmod(dir, 0o777)); err != nil {
		t.Fatal(err)
	}
	return dir
}
