package result

// EventCluster is the kind of the story's lines about a rollout's failure.
const EventCluster EventKind = "cluster"

// Rollout is what the cluster showed of a workload. The figures of a run that saw no rollout are empty.
type Rollout struct {
	Workload string  `json:"workload"`
	From     string  `json:"from"` // the images
	To       string  `json:"to"`
	Start    *Millis `json:"start_ms"`
	End      *Millis `json:"end_ms"` // when the last old pod was gone
	Restarts int64   `json:"restarts"`
	// Causes say why requests failed, the one that explains the most first.
	Causes []Finding `json:"causes"`
}
