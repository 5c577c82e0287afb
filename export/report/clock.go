package report

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// TimeOfDay is the layout of a wall-clock time whose date is known from elsewhere.
const TimeOfDay = "15:04:05.000Z07:00"

// clock writes the instants of a run. All count from one origin: the deploy's
// start if there was one, and otherwise the run's.
type clock struct{ *result.Summary }

func (c clock) origin() result.Millis {
	if c.Deploy == nil {
		return 0
	}
	return c.Deploy.Start
}

func (c clock) originName() string {
	if c.Deploy == nil {
		return "the run's start"
	}
	return "the deploy's start"
}

// originNote says what offsets count from, and when that was.
func (c clock) originNote() string {
	note := "times count from " + c.originName()
	if date := c.Time(c.origin()).String(); date != "" {
		return note + ", " + date
	}
	return note + ifSet(", which the run reached after ", time.Duration(c.origin()))
}

// offset writes how long after the origin an instant was: "+3.12 s", "+1 h 5 min 3 s".
func (c clock) offset(at result.Millis) string {
	d := time.Duration(at - c.origin()).Round(10 * time.Millisecond)
	sign := ifTrue("+", c.Deploy != nil)
	if d < 0 {
		sign, d = "-", -d
	}
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%s%.2f s", sign, d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%s%d min %d s", sign, d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%s%d h %d min %d s", sign, d/time.Hour, d%time.Hour/time.Minute, d%time.Minute/time.Second)
	}
}

// rough is like offset, with fewer digits.
func (c clock) rough(at result.Millis) string {
	return ifTrue("+", c.Deploy != nil && at > c.origin()) + (at - c.origin()).String()
}

// wall writes an instant by the wall clock, with its date unless that is the
// origin's. It is empty for a history without a clock, such as a CSV.
func (c clock) wall(at result.Millis) string {
	t := time.Time(c.Time(at))
	if t.IsZero() || t.Format(time.DateOnly) != time.Time(c.Time(c.origin())).Format(time.DateOnly) {
		return c.Time(at).String()
	}
	return t.Format(TimeOfDay)
}

// both writes an instant's offset, and the date and time by which a log can be searched for it.
func (c clock) both(at result.Millis) string {
	date := c.Time(at).String()
	return c.offset(at) + ifTrue(" ("+date+")", date != "")
}

// brief is like both, where the date is known from elsewhere.
func (c clock) brief(at result.Millis) string {
	return c.offset(at) + ifTrue(" ("+c.wall(at)+")", c.wall(at) != "")
}

// seconds places an instant on a chart's time axis.
func (c clock) seconds(at result.Millis) float64 {
	return float64(time.Duration(at-c.origin()).Microseconds()) / 1e6
}

// whole returns the stretch of time that the run's charts cover.
func (c clock) whole() chart.Span {
	begin, end := extent(c.Summary)
	return chart.Span{c.seconds(result.Millis(begin)), c.seconds(result.Millis(end))}
}

// zoom returns a stretch of the run with a margin on both sides, or nil if the
// charts do not reach it.
func (c clock) zoom(begin, end result.Millis) *chart.Span {
	const leastMargin = 1 // second
	whole := c.whole()
	from, to := c.seconds(begin), c.seconds(max(begin, end))
	margin := max((to-from)/3, leastMargin)
	part := chart.Span{max(from-margin, whole[0]), min(to+margin, whole[1])}
	if part[0] >= part[1] {
		return nil
	}
	return &part
}
