// Package loadcheck runs a whole deploy check from a Go program or test. It waits
// for the service, sends load, runs the deploy under that load, goes on until the
// service has settled, and gives the verdict that the command would give.
package loadcheck

import "github.com/loadcheck/loadcheck/scenarios"

// A check is described by these types of package scenarios.
type (
	// Plan is everything that one check does. Start from NewPlan or ReadScenario.
	Plan = scenarios.Plan
	// Deploy is the command or the function that runs under load.
	Deploy = scenarios.Deploy
	// Outputs says where the results go.
	Outputs = scenarios.Outputs
)

// NewPlan returns the command's defaults, with a GET of each URL as the load.
func NewPlan(urls ...string) Plan { return scenarios.NewPlan(urls...) }

// ReadScenario returns the plan of a scenario file, with its deploy. Its ${NAME}
// variables are taken from the environment.
func ReadScenario(path string) (Plan, error) { return scenarios.ReadPlan(path) }
