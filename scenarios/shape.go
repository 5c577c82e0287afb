package scenarios

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
)

func stagesValue(p *[]loadgen.Stage) *option.Value {
	return &option.Value{Repeats: true, Set: func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			stage, err := parseStage(part)
			if err != nil {
				return err
			}
			*p = append(*p, stage)
		}
		return nil
	}}
}

func parseStage(text string) (loadgen.Stage, error) {
	length, rates, _ := strings.Cut(text, ":")
	low, high, changes := strings.Cut(rates, "-")
	if !changes {
		high = low
	}
	duration, durationErr := parse.Positive(parse.Duration)(length)
	from, fromErr := parse.Number(low)
	to, toErr := parse.Number(high)
	if errors.Join(durationErr, fromErr, toErr) != nil {
		const forms = "TIME:RATE (30s:100) or TIME:FROM-TO (30s:0-100)"
		return loadgen.Stage{}, fmt.Errorf("%q is not a stage: write %s", text, forms)
	}
	return loadgen.Stage{From: from, To: to, Duration: duration}, nil
}

// shapeLoad works out the stages, the rate after them and the run's length.
func shapeLoad(plan *Plan, ramp time.Duration, options option.Table) error {
	cfg := &plan.Load
	if options.Given("deploy-at") {
		plan.Deploy.MaxBaseline = 0
	}
	if len(cfg.Stages) > 0 && ramp > 0 {
		return errors.New("give --ramp or --stages, not both: a first stage such as 10s:0-100 is a ramp")
	}
	if plan.AwaitsDeploy() && !options.Given("deploy-timeout") {
		plan.Deploy.Timeout = 0
	}
	if len(cfg.Stages) > 0 && plan.AwaitsDeploy() {
		return errors.New("a deploy may come at any time, so the load must be steady: leave out --stages")
	}
	if len(cfg.Stages) > 0 {
		return fitStages(cfg, options)
	}
	if (plan.Deploy.Command != "" || plan.AwaitsDeploy()) && !options.Given("dur") {
		if options.Given("stable-for") && cfg.Criteria.StableFor == 0 {
			return errors.New("with --stable-for 0 nothing would end the run after the deploy: give --dur")
		}
		cfg.Duration = 0 // until the service has settled
	}
	if cfg.Duration != 0 && ramp > cfg.Duration {
		return fmt.Errorf("--ramp %v is longer than the run, %v: the ramp is a part of --dur", ramp, cfg.Duration)
	}
	if ramp > 0 {
		cfg.Stages = []loadgen.Stage{{To: cfg.RPS, Duration: ramp}}
	}
	return nil
}

// fitStages takes the run's length and its last rate from the stages, unless
// they were given.
func fitStages(cfg *loadgen.Config, options option.Table) error {
	var total time.Duration
	var peak float64
	for _, stage := range cfg.Stages {
		total += stage.Duration
		if total < 0 {
			return errors.New("the stages are too long")
		}
		peak = max(peak, stage.From, stage.To)
	}
	if !options.Given("dur") {
		cfg.Duration = total
	}
	last := cfg.Stages[len(cfg.Stages)-1].To
	switch outlasts := cfg.Duration > total; {
	case peak == 0:
		return errors.New("the stages send no request")
	case options.Given("rps") && !outlasts:
		return errors.New("--rps would have no effect: the stages set the rate for the whole run")
	case options.Given("rps"):
	case !outlasts:
		cfg.RPS = peak
	case last == 0:
		return errors.New("--dur outlasts the stages, which end at a rate of 0: give --rps for the rest of the run")
	default:
		cfg.RPS = last
	}
	return nil
}
