package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/validate/history"
)

// workload is a Deployment, a StatefulSet or a DaemonSet.
type workload struct {
	kubeapi.Metadata
	Spec struct {
		Replicas       int
		Paused         bool
		Selector       *metav1.LabelSelector
		Template       json.RawMessage
		UpdateStrategy struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
	}
	Status struct {
		ObservedGeneration                                              int64
		Replicas, UpdatedReplicas, AvailableReplicas                    int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
		Conditions                                                      []condition
	}
}

type condition struct{ Type, Status, Reason, Message string }

func (w workload) revision() history.Revision {
	var template struct{ Spec podSpec }
	_ = json.Unmarshal(w.Spec.Template, &template) // the server has checked it
	var images []string
	for _, c := range template.Spec.Containers {
		images = append(images, c.Image[strings.LastIndex(c.Image, "/")+1:])
	}
	digest := sha256.Sum256(w.Spec.Template)
	return history.Revision{Digest: fmt.Sprintf("%x", digest[:8]), Images: strings.Join(images, ", ")}
}

// state says how the rollout stands by the workload's own status, which is what kubectl rollout status goes by.
func (w workload) state(kind kubeapi.Resource) (state history.RolloutState, detail string) {
	status := w.Status
	wanted, updated, available := w.Spec.Replicas, status.UpdatedReplicas, status.AvailableReplicas
	toUpdate := wanted - w.Spec.UpdateStrategy.RollingUpdate.Partition
	if kind == kubeapi.DaemonSets {
		wanted, updated, available = status.DesiredNumberScheduled, status.UpdatedNumberScheduled, status.NumberAvailable
		toUpdate = wanted
	}
	timedOut := slices.ContainsFunc(status.Conditions, func(c condition) bool {
		return c.Reason == "ProgressDeadlineExceeded"
	})
	switch {
	case status.ObservedGeneration < w.Generation:
		return history.RolloutProgressing, ""
	case updated >= toUpdate && available >= wanted && (kind != kubeapi.Deployments || status.Replicas == updated):
		return history.RolloutComplete, ""
	case timedOut:
		return history.RolloutStalled, "it passed its progress deadline"
	case w.Spec.Paused:
		return history.RolloutStuck, "it is paused"
	case w.Spec.UpdateStrategy.Type == "OnDelete":
		return history.RolloutStuck, "its strategy is OnDelete, and old pods remain"
	}
	for _, c := range status.Conditions {
		if c.Type == "ReplicaFailure" && c.Status == "True" {
			return history.RolloutStuck, c.Message
		}
	}
	return history.RolloutProgressing, ""
}

// owns tells the workload's pods from others that its selector matches. A ReplicaSet is named after its Deployment.
func (w workload) owns(p pod) bool {
	for _, owner := range p.OwnerReferences {
		withoutHash := owner.Name[:max(0, strings.LastIndex(owner.Name, "-"))]
		if owner.Name == w.Name || owner.Kind == "ReplicaSet" && withoutHash == w.Name {
			return true
		}
	}
	return false
}

type pod struct {
	kubeapi.Metadata
	Spec   podSpec
	Status struct {
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type podSpec struct {
	InitContainers, Containers    []container
	TerminationGracePeriodSeconds int64
}

type container struct {
	Name, Image    string
	Ports          []struct{ ContainerPort int }
	ReadinessProbe *struct{}
	Resources      struct{ Limits struct{ Memory string } }
	Lifecycle      struct {
		PreStop *struct {
			Sleep struct{ Seconds int64 }
			Exec  struct{ Command []string }
		}
	}
}

type containerStatus struct {
	Name             string
	RestartCount     int
	State, LastState struct {
		Waiting    struct{ Reason string }
		Running    *struct{}
		Terminated *ending
	}
}

type ending struct {
	ExitCode int
	Reason   string
}

var sleepCommand = regexp.MustCompile(`\bsleep (\d{1,6})\b`)

func (c container) settings() history.Container {
	s := history.Container{Name: c.Name, HasProbe: c.ReadinessProbe != nil, MemoryLimit: c.Resources.Limits.Memory}
	if len(c.Ports) > 0 {
		s.Port = c.Ports[0].ContainerPort
	}
	if hook := c.Lifecycle.PreStop; hook != nil {
		s.PreStopSeconds = cmp.Or(hook.Sleep.Seconds, history.Unknown)
		if sleep := sleepCommand.FindStringSubmatch(strings.Join(hook.Exec.Command, " ")); sleep != nil {
			s.PreStopSeconds, _ = strconv.ParseInt(sleep[1], 10, 64)
		}
	}
	return s
}

// container returns the one with a name. For no name, that is the first that has a port, or else the first.
func (p pod) container(name string) container {
	all := slices.Concat(p.Spec.Containers, p.Spec.InitContainers, []container{{}})
	return all[max(0, slices.IndexFunc(all, func(c container) bool {
		return c.Name == name && name != "" || name == "" && len(c.Ports) > 0
	}))]
}

func (p pod) isTerminating() bool { return p.DeletionTimestamp != "" }

func (p pod) isReady() bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c condition) bool {
		return c.Type == "Ready" && c.Status == "True"
	})
}

func (p pod) isRunning() bool {
	return slices.ContainsFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return c.State.Running != nil })
}

func (p pod) statuses() []containerStatus {
	return slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses)
}

// obstacle says what keeps a pod from running, if that is more than time. Being unschedulable is not: a node may be on
// its way.
func (p pod) obstacle() string {
	for _, c := range p.statuses() {
		reason := c.State.Waiting.Reason
		if reason != "" && reason != "ContainerCreating" && reason != "PodInitializing" {
			return reason
		}
	}
	return ""
}

// whyUnready says what a pod is waiting for.
func (p pod) whyUnready() string {
	for _, c := range p.Status.Conditions {
		if c.Reason == "Unschedulable" {
			return "cannot be scheduled"
		}
	}
	if reason := p.obstacle(); reason != "" {
		return "is in " + reason
	}
	return "is not ready"
}

// ends counts how often a container has ended, and returns its last end. The kubelet shows that in the container's
// state until it backs off or starts it again, and only the new start raises the count.
func (c containerStatus) ends() (int, *ending) {
	switch {
	case c.State.Terminated != nil:
		return c.RestartCount + 1, c.State.Terminated
	case c.State.Running == nil && c.LastState.Terminated != nil:
		return c.RestartCount + 1, c.LastState.Terminated
	default:
		return c.RestartCount, cmp.Or(c.LastState.Terminated, &ending{})
	}
}

type endpointSlice struct {
	kubeapi.Metadata
	Endpoints []struct {
		Conditions struct{ Ready *bool } // nil stands for true
		TargetRef  struct{ UID string }
	}
}
