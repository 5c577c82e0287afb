// Package kube is the source that reads a workload's rollouts from its cluster. It only reads.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Cluster says where a workload is. It serves one load at a time.
type Cluster struct {
	Context, Namespace string // kubectl's current ones if they are empty

	// last is what the previous load saw, so that a rollout which begins between two loads is not missed.
	last history.Template
}

var resources = map[string]kubeapi.Resource{
	"deployment": kubeapi.Deployments, "statefulset": kubeapi.StatefulSets, "daemonset": kubeapi.DaemonSets,
}

var (
	shortKinds   = map[string]string{"deploy": "deployment", "sts": "statefulset", "ds": "daemonset"}
	workloadName = regexp.MustCompile(`^([A-Za-z]+)(?:\.apps)?/([a-z0-9][-.a-z0-9]*)$`)
)

// ParseWorkload takes a workload as kubectl does, and returns it in full, such as "deployment/shop".
func ParseWorkload(text string) (string, error) {
	if parts := workloadName.FindStringSubmatch(text); parts != nil {
		written := strings.ToLower(parts[1])
		for _, kind := range []string{shortKinds[written], written, strings.TrimSuffix(written, "s")} {
			if _, known := resources[kind]; known {
				return kind + "/" + parts[2], nil
			}
		}
	}
	return "", errors.New("write deploy/NAME, statefulset/NAME or daemonset/NAME")
}

// watcher follows a workload, its pods and the namespace's endpoints.
type watcher struct {
	cluster  *Cluster
	workload string

	workloads *kubeapi.Mirror[workload]
	pods      *kubeapi.Mirror[pod]
	slices    *kubeapi.Mirror[endpointSlice]
	watching  context.Context
	stop      context.CancelFunc

	mu      sync.Mutex
	tracker tracker
	down    int // how many of the mirrors are
}

// Source returns the source for a workload.
func (c *Cluster) Source(workload string) loadgen.Source {
	w := &watcher{cluster: c, workload: workload}
	w.watching, w.stop = context.WithCancel(context.Background())
	return loadgen.Source{Before: w.connect, Beside: w.follow, Close: w.stop}
}

func (w *watcher) connect(ctx context.Context, _ *loadgen.Session) error {
	defer context.AfterFunc(ctx, w.stop)()
	err := w.open()
	if status, ok := errors.AsType[*kubeapi.Status](err); ok && status.Code == http.StatusForbidden {
		err = fmt.Errorf("%w\nIt needs to list and watch the workload, pods and endpointslices: "+
			"see docs/kubernetes.md", err)
	}
	if err != nil {
		return fmt.Errorf("--kube %s: %w", w.workload, err)
	}
	return nil
}

func (w *watcher) open() error {
	full, err := ParseWorkload(w.workload)
	if err != nil {
		return err
	}
	kind, name, _ := strings.Cut(full, "/")
	client, err := kubeapi.New(w.cluster.Context, w.cluster.Namespace)
	if err != nil {
		return err
	}
	byName := url.Values{"fieldSelector": {"metadata.name=" + name}}
	if w.workloads, err = kubeapi.NewMirror[workload](w.watching, client, resources[kind], byName); err != nil {
		return err
	}
	current, exists := only(w.workloads.Objects())
	if !exists {
		return fmt.Errorf("the namespace %s has none: give --namespace or --context", client.Namespace)
	}
	selector, err := metav1.LabelSelectorAsSelector(current.Spec.Selector)
	if err != nil {
		return err
	}
	byLabels := url.Values{"labelSelector": {selector.String()}}
	if w.pods, err = kubeapi.NewMirror[pod](w.watching, client, kubeapi.Pods, byLabels); err != nil {
		return err
	}
	if w.slices, err = kubeapi.NewMirror[endpointSlice](w.watching, client, kubeapi.EndpointSlices, nil); err != nil {
		return err
	}
	w.tracker = newTracker(resources[kind], current, w.pods.Objects(), w.slices.Objects())
	w.tracker.continueFrom(w.cluster.last)
	return nil
}

func only[T any](objects map[string]T) (object T, exists bool) {
	for _, object := range objects {
		return object, true
	}
	return object, false
}

func (w *watcher) follow(ctx context.Context, session *loadgen.Session) {
	gap := func(length time.Duration, cause error) {
		session.Mark(history.Mark{Event: &history.ClusterGap{For: history.Micros(length), Problem: cause.Error()}})
	}
	down := func(isDown bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if isDown {
			w.down++
		} else {
			w.down--
		}
		session.Mark(history.Mark{Event: &history.ClusterWatches{Down: w.down}})
	}
	w.markEvents(session)
	var mirrors sync.WaitGroup
	mirrors.Go(func() { w.workloads.Follow(w.watching, marking(w, session, w.tracker.setWorkload), down, gap) })
	mirrors.Go(func() { w.pods.Follow(w.watching, marking(w, session, w.tracker.setPods), down, gap) })
	mirrors.Go(func() { w.slices.Follow(w.watching, marking(w, session, w.tracker.setSlices), down, gap) })
	<-ctx.Done()
	// A connection that died in silence looks like a quiet cluster.
	asked := time.Now()
	if err := w.workloads.Ping(w.watching); err != nil {
		gap(time.Since(asked), err)
	}
	w.stop()
	mirrors.Wait()
	w.cluster.last = w.tracker.template
}

// marking returns a function that gives the tracker a new state, and the history the events that follow from it.
func marking[T any](w *watcher, session *loadgen.Session, set func(map[string]T)) func(map[string]T) {
	return func(all map[string]T) {
		w.mu.Lock()
		defer w.mu.Unlock()
		set(all)
		w.markEvents(session)
	}
}

func (w *watcher) markEvents(session *loadgen.Session) {
	for _, event := range w.tracker.takeEvents() {
		session.Mark(history.Mark{Event: event})
	}
}
