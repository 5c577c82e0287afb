package history

import "strconv"

//nolint:gochecknoinits // so that an event is added in one file
func init() { register(&Template{}, &Rollout{}, &PodChange{}, &ClusterWatches{}, &ClusterGap{}) }

// TraitRollout is the pod template of the workload of Criteria.Kube.
const TraitRollout Trait = "pod template"

// Template is the pod template of the workload of Criteria.Kube: as a load begins, and whenever it changes.
type Template struct {
	Revision
	// Number counts the changes, since a rollback brings a template that has been seen before.
	Number int `json:"number"`
}

// Kind implements Event.
func (*Template) Kind() MarkKind { return "pod_template" }

// Sightings serves Mark.Sightings.
func (e *Template) Sightings() []Sighting {
	return []Sighting{{Trait: TraitRollout, Value: strconv.Itoa(e.Number), Sure: true}}
}

// RolloutState is how a rollout stands.
type RolloutState string

// The states. A rollout may leave any of them, and a new revision begins another.
const (
	RolloutProgressing RolloutState = "progressing"
	// RolloutStuck may still resolve itself, as when an image cannot be pulled. RolloutStalled is the cluster's own word
	// that it has given up.
	RolloutStuck   RolloutState = "stuck"
	RolloutStalled RolloutState = "stalled"
	// RolloutComplete says that every new pod is available, and that every old one is gone.
	RolloutComplete RolloutState = "complete"
)

// Rollout says that the workload of Criteria.Kube has a new pod template, or that the rollout of one has a new state.
// Like every event of a cluster, it is dated by when we learned of it.
type Rollout struct {
	State RolloutState `json:"state"`
	// Begins is set in a revision's first event.
	Begins bool     `json:"begins,omitempty"`
	From   Revision `json:"from"`
	To     Revision `json:"to"`
	// Detail says why it is stuck or has stalled.
	Detail string `json:"detail,omitempty"`
}

// Revision is one pod template of a workload.
type Revision struct {
	Digest string `json:"digest"`
	Images string `json:"images"`
}

// Kind implements Event.
func (*Rollout) Kind() MarkKind { return "rollout" }

// Describe returns the event's description.
func (e *Rollout) Describe() Description {
	d := Description{Severity: Info, InStory: true, Text: "the rollout is " + string(e.State)}
	switch {
	case e.Begins && e.From.Images == e.To.Images:
		d.Text = "a rollout began, with the same images"
	case e.Begins:
		d.Text = "a rollout began: " + e.From.Images + " → " + e.To.Images
	case e.Detail != "":
		d.Text += ": " + e.Detail
	}
	return d
}

// PodStep is a step in the life of a pod.
type PodStep string

// The steps. A pod is routed to while some EndpointSlice lists it as ready.
const (
	PodStarted     PodStep = "started"
	PodReady       PodStep = "ready"
	PodUnready     PodStep = "unready"
	PodRouted      PodStep = "routed"
	PodUnrouted    PodStep = "unrouted"
	PodTerminating PodStep = "terminating"
	PodExited      PodStep = "exited"  // a container, after the pod was told to stop
	PodCrashed     PodStep = "crashed" // a container, unasked; it is then restarted
	PodGone        PodStep = "gone"
)

// PodChange is a step that one of the workload's pods took. It holds all that is needed to judge it.
type PodChange struct {
	Pod  string  `json:"pod"`
	Step PodStep `json:"step"`
	// New says that the pod was made since the latest rollout began, and WasReady that it has been ready.
	New      bool `json:"new,omitempty"`
	WasReady bool `json:"was_ready,omitempty"`
	// Routed counts the workload's pods that are routed to after this step.
	Routed int `json:"routed"`
	// Container is the one that ended, or else the first that has a port.
	Container Container `json:"container"`
	// GraceSeconds is how long the pod may take to stop.
	GraceSeconds int64 `json:"grace_seconds"`

	// These are set for a container's end. Reason is the kubelet's, such as "OOMKilled".
	ExitCode int    `json:"exit_code,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Container holds the settings of a container that bear on a rollout.
type Container struct {
	Name     string `json:"name"`
	Port     int    `json:"port,omitempty"`
	HasProbe bool   `json:"has_probe,omitempty"` // of readiness
	// PreStopSeconds is how long its preStop hook sleeps: zero if it has none, and Unknown if it does something else.
	PreStopSeconds int64  `json:"pre_stop_seconds,omitempty"`
	MemoryLimit    string `json:"memory_limit,omitempty"`
}

// Kind implements Event.
func (*PodChange) Kind() MarkKind { return "pod" }

// Describe returns the event's description.
func (e *PodChange) Describe() Description {
	d := Description{Severity: Minor, InStory: true}
	switch e.Step {
	case PodReady, PodUnready, PodGone:
		d.Text = "is " + string(e.Step)
	case PodRouted:
		d.Text = "joined the endpoints"
	case PodUnrouted:
		d.Text = "left the endpoints"
	case PodTerminating:
		d.Text = "was told to stop"
	case PodExited, PodCrashed:
		d.Text = string(e.Step) + " (" + e.Ending() + ")"
	default:
		d.Text = string(e.Step)
	}
	if d.Text = "pod " + e.Pod + " " + d.Text; e.Step == PodCrashed {
		d.Severity = Info
	}
	return d
}

// OutOfMemory reports whether the container was killed for using more than its limit.
func (e *PodChange) OutOfMemory() bool { return e.Reason == "OOMKilled" }

// Ending says how a container ended.
func (e *PodChange) Ending() string {
	if e.OutOfMemory() {
		return "out of memory"
	}
	return "exit code " + strconv.Itoa(e.ExitCode)
}

// ClusterWatches says that one of the watches of the cluster has broken, or has resumed.
type ClusterWatches struct {
	Down int `json:"down"` // how many are now
}

// Kind implements Event.
func (*ClusterWatches) Kind() MarkKind { return "cluster_watches" }

// ClusterGap is a time, up to its mark, in which the cluster's events were missed or came late.
type ClusterGap struct {
	For     Micros `json:"for_us"`
	Problem string `json:"problem"`
}

// Kind implements Event.
func (*ClusterGap) Kind() MarkKind { return "cluster_gap" }

// Describe returns the event's description.
func (e *ClusterGap) Describe() Description {
	return Description{Severity: Info, Text: "the watch of the cluster had a gap", Detail: e.Problem}
}
