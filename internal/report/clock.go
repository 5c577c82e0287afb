package report

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict"
)

// clock writes the instants of a run. All count from one origin: the deploy's
// start if there was one, and otherwise the run's.
type clock struct{ *verdict.Summary }

func (c clock) origin() verdict.Millis {
	if c.Deploy == nil {
		return 0
	}
	return c.Deploy.Start
}

// offset writes how long after the origin an instant was.
func (c clock) offset(at verdict.Millis) string {
	if c.Deploy == nil {
		return fmt.Sprintf("%.2f s", time.Duration(at).Seconds())
	}
	return fmt.Sprintf("%+.2f s", time.Duration(at-c.origin()).Seconds())
}

// seconds places an instant on a chart's time axis.
func (c clock) seconds(at verdict.Millis) float64 {
	return float64(time.Duration(at-c.origin()).Microseconds()) / 1e6
}

// originNote says what offsets count from.
func (c clock) originNote() string {
	if c.Deploy == nil {
		return "times count from the run's start"
	}
	return "times count from the deploy's start, " + c.Deploy.Start.String() + " into the run"
}
