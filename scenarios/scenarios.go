// Package scenarios reads workloads as users write them, for loadgen.Run: a
// mix, a YAML scenario, or vegeta's targets. The formats are described in
// docs/scenarios.md, and the YAML files in this folder are examples.
package scenarios

import (
	"github.com/loadcheck/loadcheck/internal/workload"
	"github.com/loadcheck/loadcheck/loadgen"
)

// Load reads a scenario file over loadgen.DefaultConfig, with its ${NAME}
// variables taken from the environment.
//
// The Config is only the load. To act on the keys deploy, follow, wait-ready and
// fail-fast, use the package loadcheck. If the file has a deploy, a run of this
// Config cannot pass unless its Alongside marks a deploy's start and end.
func Load(path string) (loadgen.Config, error) { return workload.Scenario(path) }

// Mix returns the requests that a mix such as "fast:90,slow:10" makes of a URL.
func Mix(url, mix string) ([]loadgen.Request, error) { return workload.Mix(url, mix) }

// Targets reads a file in either of vegeta's formats. However many targets it
// holds, they fall into a few classes.
func Targets(path string) ([]loadgen.Request, error) { return workload.Targets(path) }
