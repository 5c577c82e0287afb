package report

import (
	"slices"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Further versions share one more lane.
const maxVersionLanes = 4

// lanes returns the rows of bars above a run's first chart.
func lanes(s *result.Summary) []chart.Lane {
	c := clock{s}
	all := append(c.versionLanes(), c.deployLane(), c.stepLane(), c.followedLane(), c.restartLane())
	all = append(all, c.outageLane(), c.stallLane(), c.retryLane())
	all = append(all, c.otherLanes()...)
	return slices.DeleteFunc(all, func(lane chart.Lane) bool { return len(lane.Bars) == 0 })
}

func (c clock) bar(begin, end result.Millis, count int64, labels ...string) chart.Bar {
	return chart.Bar{From: c.seconds(begin), To: c.seconds(max(begin, end)), Count: count, Labels: labels}
}

// textBar is a bar whose label is as much of a text as there is room for.
func (c clock) textBar(begin, end result.Millis, text string) chart.Bar {
	text = spaced(text)
	bar := c.bar(begin, end, 0)
	bar.Text = safetext.Line(text)
	for _, length := range []int{80, 40, 24, 14} {
		bar.Labels = append(bar.Labels, safetext.Line(safetext.Clip(text, length)))
	}
	bar.Labels = slices.Compact(bar.Labels)
	return bar
}

func (c clock) versionLanes() []chart.Lane {
	var all []chart.Lane
	others := chart.Lane{Colour: chart.VersionColour, Plural: "turns of other versions"}
	for i, v := range c.Versions {
		lane := chart.Lane{Colour: chart.VersionColour}
		name := shortVersion(c.Summary, v.Version)
		for _, span := range c.VersionSpans {
			if span.Version == v.Version {
				lane.Bars = append(lane.Bars, c.bar(span.Start, span.End, 0, "version "+name, name))
			}
		}
		if i < maxVersionLanes {
			all = append(all, lane)
		} else {
			others.Bars = append(others.Bars, lane.Bars...)
		}
	}
	return append(all, others)
}

func (c clock) deployLane() chart.Lane {
	lane := chart.Lane{Colour: chart.DeployColour, Behind: chart.Edges}
	if d := c.Deploy; d != nil && d.Noticed != nil {
		lane.Bars = append(lane.Bars, c.bar(d.Start, *d.End, 0, "deploy"))
	} else if d != nil && d.End != nil {
		lane.Bars = append(lane.Bars, c.bar(d.Start, *d.End, 0, "deploy, "+(*d.End-d.Start).String()))
	} else if d != nil {
		lane.Bars = append(lane.Bars, c.bar(d.Start, c.Duration, 0, "deploy, unfinished"))
	}
	return lane
}

// stepLane marks the lines that the deploy command printed, and the notes of the story.
func (c clock) stepLane() chart.Lane {
	lane := chart.Lane{Colour: chart.DeployColour, Behind: chart.Edges, Plural: "steps"}
	printed := map[string]bool{}
	for _, line := range c.Output {
		if line.Source == result.DeploySource {
			printed[line.Text] = true
			lane.Bars = append(lane.Bars, c.textBar(line.At, line.At, line.Text))
		}
	}
	for _, event := range c.Story {
		if event.Kind == result.EventNote && !printed[event.Text] {
			lane.Bars = append(lane.Bars, c.textBar(event.At, event.At, event.Text))
		}
	}
	return lane
}

func (c clock) followedLane() chart.Lane {
	lane := chart.Lane{Colour: chart.PlainColour, Plural: "followed lines"}
	for _, line := range c.Output {
		if line.Source != result.DeploySource {
			lane.Bars = append(lane.Bars, c.textBar(line.At, line.At, line.Text))
		}
	}
	return lane
}

func (c clock) restartLane() chart.Lane {
	lane := chart.Lane{Colour: chart.PlainColour, Plural: "new instances"}
	// One new instance for each new version is no news.
	if len(c.Restarts) >= len(c.Versions) {
		for _, at := range c.Restarts {
			lane.Bars = append(lane.Bars, c.bar(at, at, 0, "new instance"))
		}
	}
	return lane
}

func (c clock) outageLane() chart.Lane {
	lane := chart.Lane{Colour: chart.BadColour, Behind: chart.Shade, Plural: "outages", Unit: "failed"}
	for _, o := range c.Outages {
		failed := human.Count(o.Failed) + " failed"
		whole := "outage of " + (o.End - o.Start).String() + ", " + failed
		lane.Bars = append(lane.Bars, c.bar(o.Start, o.End, o.Failed, whole, failed))
	}
	return lane
}

func (c clock) stallLane() chart.Lane {
	lane := chart.Lane{Colour: chart.WarnColour, Behind: chart.Shade, Plural: "stalls", Unit: "held"}
	for _, stall := range stalls(c.Summary) {
		held := human.Count(stall.Held) + " held"
		whole := "stall of " + (stall.End - stall.Start).String() + ", " + held
		lane.Bars = append(lane.Bars, c.bar(stall.Start, stall.End, stall.Held, whole, held))
	}
	return lane
}

func (c clock) retryLane() chart.Lane {
	lane := chart.Lane{Colour: chart.WarnColour, Plural: "bursts", Unit: "suspected of a retry"}
	for _, burst := range c.Retries.Bursts {
		earliestDue := burst.At - (burst.Longest - burst.Usual)
		label := human.Count(burst.Count) + " " + lane.Unit
		lane.Bars = append(lane.Bars, c.bar(earliestDue, burst.At, burst.Count, label))
	}
	return lane
}

// otherLanes gives a lane to each kind of event that has none above, such as
// those of streams and sessions.
func (c clock) otherLanes() []chart.Lane {
	drawn := []result.EventKind{
		result.EventDeploy, result.EventOutage, result.EventStall, result.EventVersion,
		result.EventInstance, result.EventRetry, result.EventStability, result.EventNote,
	}
	var all []chart.Lane
	position := map[result.EventKind]int{}
	for _, event := range c.Story {
		if slices.Contains(drawn, event.Kind) {
			continue
		}
		if _, begun := position[event.Kind]; !begun {
			position[event.Kind] = len(all)
			all = append(all, chart.Lane{Colour: chart.PlainColour, Plural: string(event.Kind) + " events"})
		}
		lane := &all[position[event.Kind]]
		lane.Bars = append(lane.Bars, c.textBar(event.At, event.End, event.Text))
		if event.Harm {
			lane.Colour = chart.BadColour
		}
	}
	return all
}
