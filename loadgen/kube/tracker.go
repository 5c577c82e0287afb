package kube

import (
	"cmp"
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/validate/history"
)

// tracker turns the states of a workload, its pods and its endpoints into events.
type tracker struct {
	kind     kubeapi.Resource
	workload workload
	template history.Template
	rollout  history.Rollout        // the latest event; until there is one, it is complete
	pods     map[string]*trackedPod // by UID
	routed   map[string]bool        // likewise, with other workloads' pods
	events   []history.Event
}

type trackedPod struct {
	pod
	isNew, wasReady, hasStarted bool
	ends                        map[string]int // by container
}

func newTracker(kind kubeapi.Resource, w workload, pods map[string]pod, endpoints map[string]endpointSlice) tracker {
	t := tracker{kind: kind, workload: w, pods: map[string]*trackedPod{}}
	t.rollout = history.Rollout{State: history.RolloutComplete, To: w.revision()}
	t.setPods(pods)
	t.setSlices(endpoints)
	t.events = nil // that is how things stand, and no change
	return t
}

// continueFrom tells of the template as the load begins. If an earlier load saw another, its rollout is under way.
func (t *tracker) continueFrom(last history.Template) {
	if last.Digest == "" {
		last.Revision = t.rollout.To
	}
	t.template, t.rollout.To = last, last.Revision
	t.events = append(t.events, &last)
	t.setWorkload(map[string]workload{t.workload.UID: t.workload})
}

func (t *tracker) takeEvents() (events []history.Event) {
	events, t.events = t.events, nil
	return events
}

func (t *tracker) setWorkload(all map[string]workload) {
	w, exists := only(all)
	if !exists {
		return // it may be made again, and its pods show what users get meanwhile
	}
	t.workload = w
	if revision := w.revision(); revision != t.rollout.To {
		t.rollout = history.Rollout{State: history.RolloutProgressing, Begins: true, From: t.rollout.To, To: revision}
		t.template = history.Template{Revision: revision, Number: t.template.Number + 1}
		t.events = append(t.events, new(t.rollout), new(t.template))
		// The pods have their own watch, which may be ahead of this one.
		for _, p := range t.pods {
			p.isNew = !p.hasStarted && !p.isTerminating()
		}
	}
	t.reviewRollout()
}

// reviewRollout adds an event if the rollout's state has changed. One that was complete stays so: scaling is no rollout.
func (t *tracker) reviewRollout() {
	if t.rollout.State == history.RolloutComplete {
		return
	}
	state, detail := t.workload.state(t.kind)
	for _, p := range t.sortedPods() {
		switch {
		case state == history.RolloutComplete && p.isTerminating():
			state = history.RolloutProgressing // the status does not count it, but it may yet be killed with work in hand
		case !p.isNew || p.isTerminating() || p.isReady():
		case state == history.RolloutStalled || state == history.RolloutProgressing && p.obstacle() != "":
			detail = "pod " + p.Name + " " + p.whyUnready()
			if state != history.RolloutStalled {
				state = history.RolloutStuck
			}
		}
	}
	if state != t.rollout.State {
		t.rollout.State, t.rollout.Detail, t.rollout.Begins = state, detail, false
		t.events = append(t.events, new(t.rollout))
	}
}

func (t *tracker) sortedPods() []*trackedPod {
	return slices.SortedFunc(maps.Values(t.pods), func(a, b *trackedPod) int { return cmp.Compare(a.Name, b.Name) })
}

func (t *tracker) setPods(all map[string]pod) {
	for uid, p := range all {
		if t.pods[uid] == nil && t.workload.owns(p) {
			t.pods[uid] = &trackedPod{isNew: t.rollout.From.Digest != "", ends: map[string]int{}}
		}
		if known := t.pods[uid]; known != nil && known.ResourceVersion != p.ResourceVersion {
			t.updatePod(known, p)
		}
	}
	for _, p := range t.sortedPods() {
		if _, exists := all[p.UID]; !exists {
			delete(t.pods, p.UID)
			t.add(p, history.PodGone, "")
		}
	}
	t.reviewRollout()
}

func (t *tracker) updatePod(p *trackedPod, now pod) {
	before := p.pod
	p.pod = now
	if now.isRunning() && !before.isRunning() {
		p.hasStarted = true
		t.add(p, history.PodStarted, "")
	}
	if now.isTerminating() && !before.isTerminating() {
		t.add(p, history.PodTerminating, "")
	}
	for i, c := range now.statuses() {
		ends, how := c.ends()
		isInitDone := i >= len(now.Status.ContainerStatuses) && how.ExitCode == 0
		if ends > p.ends[c.Name] && !isInitDone {
			step := history.PodCrashed
			if now.isTerminating() {
				step = history.PodExited
			}
			p.hasStarted = true
			event := t.add(p, step, c.Name)
			event.ExitCode, event.Reason = how.ExitCode, how.Reason
		}
		p.ends[c.Name] = max(ends, p.ends[c.Name])
	}
	switch {
	case now.isReady() && !before.isReady():
		p.wasReady = true
		t.add(p, history.PodReady, "")
	case before.isReady() && !now.isReady() && !now.isTerminating():
		t.add(p, history.PodUnready, "")
	}
}

func (t *tracker) setSlices(all map[string]endpointSlice) {
	before := t.routed
	t.routed = map[string]bool{}
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				t.routed[endpoint.TargetRef.UID] = true
			}
		}
	}
	for _, p := range t.sortedPods() {
		switch {
		case t.routed[p.UID] && !before[p.UID]:
			t.add(p, history.PodRouted, "")
		case before[p.UID] && !t.routed[p.UID]:
			t.add(p, history.PodUnrouted, "")
		}
	}
}

// add tells of a step of a pod, or of one of its containers.
func (t *tracker) add(p *trackedPod, step history.PodStep, containerName string) *history.PodChange {
	event := &history.PodChange{
		Pod: p.Name, Step: step, New: p.isNew, WasReady: p.wasReady,
		Container: p.container(containerName).settings(), GraceSeconds: p.Spec.TerminationGracePeriodSeconds,
	}
	for uid := range t.pods {
		if t.routed[uid] {
			event.Routed++
		}
	}
	t.events = append(t.events, event)
	return event
}
