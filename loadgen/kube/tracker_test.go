package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/validate/history"
)

// A real cluster drives the tracker in package clustertest. These are the states that it cannot be made to show at will.

func decode[T any](t *testing.T, format string, args ...any) map[string]T {
	t.Helper()
	var object T
	if err := json.Unmarshal(fmt.Appendf(nil, format, args...), &object); err != nil {
		t.Fatal(err)
	}
	return map[string]T{"uid": object}
}

func deployment(t *testing.T, image string, replicas, updated int) map[string]workload {
	return decode[workload](t, `{"metadata": {"name": "shop"}, "status": {"replicas": %[3]d, "updatedReplicas": %[3]d,
		"availableReplicas": %[3]d}, "spec": {"replicas": %[2]d, "template": {"spec": {"containers": [{"image": %[1]q}]}}}}`,
		image, replicas, updated)
}

func told(events []history.Event) string {
	var texts []string
	for _, event := range events {
		if text := (&history.Mark{Event: event}).Describe().Text; text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "; ")
}

func TestScalingIsNoRollout(t *testing.T) {
	t.Parallel()
	tracker := newTracker(kubeapi.Deployments, deployment(t, "host/shop:1", 2, 2)["uid"], nil, nil)
	tracker.setWorkload(deployment(t, "host/shop:1", 5, 2))
	if events := tracker.takeEvents(); len(events) > 0 {
		t.Error(told(events))
	}
	tracker.setWorkload(deployment(t, "host/shop:2", 5, 0))
	tracker.setWorkload(deployment(t, "host/shop:2", 5, 5))
	tracker.setWorkload(deployment(t, "host/shop:2", 9, 5))
	if got := told(tracker.takeEvents()); got != "a rollout began: shop:1 → shop:2; the rollout is complete" {
		t.Error(got)
	}
}

func TestARolloutBetweenTwoLoadsIsNotMissed(t *testing.T) {
	t.Parallel()
	first := newTracker(kubeapi.Deployments, deployment(t, "shop:1", 2, 2)["uid"], nil, nil)
	first.continueFrom(history.Template{})
	second := newTracker(kubeapi.Deployments, deployment(t, "shop:2", 2, 1)["uid"], nil, nil)
	second.continueFrom(first.template)
	if before, after := told(first.takeEvents()), told(second.takeEvents()); before != "" || !strings.HasSuffix(after, "shop:1 → shop:2") {
		t.Errorf("%q, then %q", before, after)
	}
}

func TestEachEndOfAContainerIsToldOnce(t *testing.T) {
	t.Parallel()
	const (
		running = `"state": {"running": {}}`
		died    = `{"terminated": {"exitCode": 137, "reason": "OOMKilled"}}`
	)
	for name, c := range map[string]struct {
		owner, list string
		statuses    []string
		crashes     int
	}{
		"every state": {"shop-abc", "containerStatuses", []string{
			running, `"state": ` + died, `"state": {"waiting": {}}, "lastState": ` + died,
			running + `, "restartCount": 1, "lastState": ` + died,
		}, 1},
		"only the restart":               {"shop-abc", "containerStatuses", []string{running, running + `, "restartCount": 1, "lastState": ` + died}, 1},
		"an init container that is done": {"shop-abc", "initContainerStatuses", []string{running, `"state": {"terminated": {}}`}, 0},
		"another workload's pod":         {"shop-canary-abc", "containerStatuses", []string{running, `"state": ` + died}, 0},
	} {
		tracker := newTracker(kubeapi.Deployments, deployment(t, "shop:1", 1, 1)["uid"], nil, nil)
		for version, status := range c.statuses {
			tracker.setPods(decode[pod](t, `{"metadata": {"name": "p", "uid": "uid", "resourceVersion": "%d",
				"ownerReferences": [{"kind": "ReplicaSet", "name": %q}]}, "status": {%q: [{"name": "app", %s}]}}`,
				version, c.owner, c.list, status))
		}
		got := told(tracker.takeEvents())
		if strings.Count(got, "crashed") != c.crashes || strings.Count(got, "out of memory") != c.crashes {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAWorkloadIsNamedAsForKubectl(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"deploy/shop": "deployment/shop", "Deployments.apps/a.b": "deployment/a.b", "sts/db": "statefulset/db",
		"ds/agent": "daemonset/agent", "shop": "", "pod/shop": "", "deploy/": "", "deploy/a,b=c": "", "deploy/../x": "",
	} {
		if got, err := ParseWorkload(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
}
