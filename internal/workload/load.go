package workload

import (
	"github.com/loadcheck/loadcheck/internal/runner"
	"github.com/loadcheck/loadcheck/loadgen"
)

// LoadPlan returns the whole run that a scenario file describes, for the
// runner to check. Its duration is zero unless the file gives one.
func LoadPlan(path string) (runner.Plan, error) {
	s := New(nil)
	s.scenarioPath = path
	err := s.complete()
	if !s.Options.Given("dur") && !s.Options.Given("stages") {
		s.plan.Load.Duration = 0
	}
	return s.plan, err
}

// Scenario returns only the load of a scenario file.
func Scenario(path string) (loadgen.Config, error) {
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

// Mix returns the requests of a mix such as "fast:90,slow:10".
func Mix(target, mix string) ([]loadgen.Request, error) {
	s := New(nil)
	s.requests.mix = mix
	if err := s.SetURL(target); err != nil {
		return nil, err
	}
	err := s.compileTraffic()
	return s.plan.Load.Requests, err
}

// Targets returns the requests of a file in one of vegeta's formats.
func Targets(path string) ([]loadgen.Request, error) {
	s := New(nil)
	s.requests.targetsPath = path
	err := s.compileTraffic()
	return s.plan.Load.Requests, err
}
