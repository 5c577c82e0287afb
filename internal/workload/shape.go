package workload

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/loadgen"
)

func stagesValue(p *[]loadgen.Stage) *parse.Value {
	return &parse.Value{Repeats: true, Read: func(text string) error {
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
	duration, durationErr := positive(parse.Duration)(length)
	from, fromErr := parse.Number(low)
	to, toErr := parse.Number(high)
	if errors.Join(durationErr, fromErr, toErr) != nil {
		return loadgen.Stage{}, fmt.Errorf("%q is not a stage: write TIME:RATE (30s:100) or TIME:FROM-TO (30s:0-100)", text)
	}
	return loadgen.Stage{From: from, To: to, Duration: duration}, nil
}

// displaced reports whether a flag overrides a scenario's key: by its own name,
// or because the two describe the load's shape in ways that exclude each other.
func (s *Settings) displaced(key string) bool {
	rivals := map[string][]string{"stages": {"rps", "ramp"}, "ramp": {"stages"}, "rps": {"stages"}, "dur": {"stages"}}
	for _, flag := range append(rivals[key], key) {
		if s.given[flag] == byFlag {
			return true
		}
	}
	return false
}

// shape settles the stages, the rate after them and the run's length.
func (s *Settings) shape(cfg *loadgen.Config) error {
	if len(cfg.Stages) == 0 {
		if s.Deploy.Command != "" && !s.has("dur") {
			cfg.Duration = 0
		}
		if s.ramp > 0 {
			cfg.Stages = []loadgen.Stage{{To: cfg.RPS, Duration: s.ramp}}
		}
		if cfg.Duration != 0 && s.ramp > cfg.Duration {
			return fmt.Errorf("--ramp %v is longer than the run, %v: the ramp is a part of --dur", s.ramp, cfg.Duration)
		}
		return nil
	}
	var total time.Duration
	var peak float64
	for _, stage := range cfg.Stages {
		if total += stage.Duration; total < 0 {
			return errors.New("the stages are too long")
		}
		peak = max(peak, stage.From, stage.To)
	}
	if !s.has("dur") {
		cfg.Duration = total
	}
	last := cfg.Stages[len(cfg.Stages)-1].To
	switch outlasts := cfg.Duration > total; {
	case s.ramp > 0:
		return errors.New("give --ramp or --stages, not both: a first stage such as 10s:0-100 is a ramp")
	case peak == 0:
		return errors.New("the stages send no request")
	case s.has("rps") && !outlasts:
		return errors.New("--rps would have no effect: the stages set the rate for the whole run")
	case s.has("rps"):
	case !outlasts:
		cfg.RPS = peak
	case last == 0:
		return errors.New("--dur outlasts the stages, which end at a rate of 0: give --rps for the rest of the run")
	default:
		cfg.RPS = last
	}
	return nil
}
