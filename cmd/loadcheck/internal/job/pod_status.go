package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// podObject is what is read of a pod.
type podObject struct {
	kubeapi.Metadata
	Spec   struct{ Hostname string } // the Job's name, a dash and the index
	Status struct {
		cause
		Phase      string
		Conditions []struct {
			cause
			Type, Status string
		}
		ContainerStatuses []struct {
			Name  string
			State containerState
		}
	}
}

type containerState struct {
	Waiting    *cause
	Running    *struct{}
	Terminated *struct {
		cause
		ExitCode int
	}
}

// cause is the cluster's own reason for something.
type cause struct{ Reason, Message string }

// String is empty, or begins with a space.
func (c cause) String() string {
	if text := strings.Trim(c.Reason+": "+c.Message, ": "); text != "" {
		return " (" + brief(text) + ")"
	}
	return ""
}

// brief makes others' text fit in a finding.
func brief(text string) string {
	return safetext.Line(safetext.Clip(strings.Join(strings.Fields(text), " "), 400))
}

// podView is what the cluster says of a shard's pod.
type podView struct {
	name, uid      string
	running, ended bool
	// fate completes "the pod …" if it is past saving, and obstacle if it has yet to run.
	fate, obstacle string
}

// index returns which shard the pod sends.
func (p podObject) index() (int, error) {
	return strconv.Atoi(p.Spec.Hostname[strings.LastIndex(p.Spec.Hostname, "-")+1:])
}

func (p podObject) view() podView {
	v := podView{name: p.Name, uid: p.UID}
	var container containerState
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == "loadcheck" { // a mesh may have added others
			container = status.State
		}
	}
	v.ended = container.Terminated != nil || p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded"
	v.running = container.Running != nil && !v.ended
	for _, condition := range p.Status.Conditions {
		switch condition.Type + "=" + condition.Status {
		case "DisruptionTarget=True":
			v.fate = "was evicted" + condition.String()
		case "PodScheduled=False":
			v.obstacle = "was not scheduled" + condition.String()
		}
	}
	if waiting := container.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" {
		v.obstacle = "did not start" + waiting.String()
		if waiting.Reason == "ErrImageNeverPull" || waiting.Reason == "InvalidImageName" {
			v.fate = cmp.Or(v.fate, v.obstacle)
		}
	}
	switch exit := container.Terminated; {
	case v.fate != "":
	case p.Status.Reason == "Evicted":
		v.fate = "was evicted" + p.Status.String()
	case p.Status.Phase == "Failed" && p.Status.Reason != "":
		v.fate = "failed" + p.Status.String()
	case p.DeletionTimestamp != "":
		v.fate = "was deleted"
	case exit != nil && exit.ExitCode > 128: // as a shell has it
		v.fate = fmt.Sprintf("was killed by signal %d%s", exit.ExitCode-128, cause{Reason: exit.Reason})
	case exit != nil && exit.ExitCode != 0:
		v.fate = fmt.Sprintf("exited with status %d%s", exit.ExitCode, exit)
	}
	return v
}
