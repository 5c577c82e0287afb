package scenarios

import (
	"github.com/loadcheck/loadcheck/loadgen"
)

// ReadPlan returns the whole run that a scenario file describes.
// Its duration is zero unless the file gives one.
func ReadPlan(path string) (Plan, error) {
	s := New(nil)
	s.scenarioPath = path
	err := s.complete()
	if !s.Options.Given("dur") && !s.Options.Given("stages") {
		s.plan.Load.Duration = 0
	}
	return s.plan, err
}

// Load returns only the load of a scenario file, for loadgen.Run. Its ${NAME}
// variables are taken from the environment.
//
// To act on the keys deploy, follow, wait-ready and fail-fast, use the package
// loadcheck. If the file has a deploy, a run of this Config cannot pass by itself.
func Load(path string) (loadgen.Config, error) {
	s := New(nil)
	s.scenarioPath = path
	err := s.complete()
	load := s.plan.Load
	if load.Duration == 0 { // nothing here runs the deploy whose settling would end the run
		load.Duration = loadgen.DefaultConfig().Duration
	}
	// Only the caller can run the deploy. Unless it marks one, the run cannot pass.
	if s.plan.HasDeploy() {
		load.Criteria.Deploy = true
		load.Warnings = append(load.Warnings,
			"the scenario has a deploy command, which loadgen.Run does not run: the package loadcheck does")
	}
	return load, err
}
