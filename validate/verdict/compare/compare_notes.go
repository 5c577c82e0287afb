package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// noteGaps adds what keeps a comparison from passing, short of a regression.
func (c *Comparison) noteGaps(olds, news map[string]*classRuns) {
	for _, run := range slices.Concat(c.Old.Runs, c.New.Runs) {
		if unsent := run.Summary.Counts.Unsent; unsent > 0 {
			c.Why = append(c.Why, fmt.Sprintf("%s left %s unsent", run.Name, human.Plural(unsent, "request")))
		} else if !run.Summary.Complete {
			c.Why = append(c.Why, run.Name+" is incomplete: 'loadcheck report' on it says how")
		}
	}
	c.noteOneSided(c.Old, olds, news)
	c.noteOneSided(c.New, news, olds)
	hasMedian := func(class ClassComparison) bool { return class.Changes[1].Finding != TooFewSamples }
	if !slices.ContainsFunc(c.Classes, hasMedian) {
		c.Why = append(c.Why, "no class has enough requests on both sides to be compared")
	}
}

func (c *Comparison) noteOneSided(side Side, own, other map[string]*classRuns) {
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if runs := len(own[name].samples); other[name] == nil {
			c.Why = append(c.Why,
				fmt.Sprintf("class %s was measured only in %s, so it was not compared", name, side.Name))
		} else if runs < len(side.Runs) {
			c.Warnings = append(c.Warnings,
				fmt.Sprintf("class %s is in only %d of the %d runs of %s", name, runs, len(side.Runs), side.Name))
		}
	}
}

// noteLimits adds what the reader must know to weigh the intervals.
func (c *Comparison) noteLimits() {
	c.noteSettings()
	if slices.ContainsFunc(c.New.Runs, goesBeyondRequests) {
		c.Warnings = append(c.Warnings, "only requests are compared: 'loadcheck report' on each run judges its "+
			"sessions, writes, assets and streams")
	}
	switch olds, news := len(c.Old.Runs), len(c.New.Runs); {
	case olds+news <= 2:
		c.Caveats = append(c.Caveats, "One run a side shows that these two runs differ, not that the systems do: "+
			"the intervals leave out what varies from run to run, and count one outage as many separate errors. "+
			"Give each side a folder of 3 or more repeats.")
	case min(olds, news) < 3:
		c.Caveats = append(c.Caveats,
			"With fewer than 3 runs on a side the spread between runs is barely known, "+
				"so only large changes are clear.")
	}
	for _, class := range c.Classes {
		if errors := class.Changes[0]; max(errors.Old, errors.New) >= 1 {
			c.Caveats = append(c.Caveats,
				"Percentiles include failed requests, so quick failures can make latency look better.")
			break
		}
	}
}

func goesBeyondRequests(r Run) bool {
	load := r.Summary.Start.Load
	return load.Users != nil || len(load.Streams) > 0
}

// noteSettings warns of runs that were not given the same load.
func (c *Comparison) noteSettings() {
	// A CSV holds no settings.
	runs := slices.Concat(c.Old.Runs, c.New.Runs)
	runs = slices.DeleteFunc(runs, func(r Run) bool { return r.Summary.Start.Load.RPS == 0 })
	for _, setting := range []struct {
		name string
		of   func(history.Load) string
	}{
		{"rate", func(l history.Load) string { return fmt.Sprint(l.RPS) }},
		{"load shape", func(l history.Load) string { return fmt.Sprintf("%q", l.Shape) }},
		{"--conn", func(l history.Load) string { return string(l.Conn) }},
		{"--stale", func(l history.Load) string { return string(l.Stale) }},
		{"--http2", func(l history.Load) string { return fmt.Sprint(l.HTTP2) }},
		{"--timeout", func(l history.Load) string { return l.Timeout.String() }},
		{"--warmup", func(l history.Load) string { return l.Warmup.String() }},
	} {
		value := func(r Run) string { return setting.of(r.Summary.Start.Load) }
		if i := slices.IndexFunc(runs, func(r Run) bool { return value(r) != value(runs[0]) }); i >= 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf(
				"the runs differ in %s (%s in %s, %s in %s), which may explain a change",
				setting.name, value(runs[0]), runs[0].Name, value(runs[i]), runs[i].Name))
		}
	}
}
