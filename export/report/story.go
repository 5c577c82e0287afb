package report

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func storySection(s *result.Summary, plot *Plot) Section {
	blocks := []Block{from(Page, timeCharts(s, plot)), upTo(Screen, timeline(s)), story(s)}
	return Section{Title: "What happened", Label: "Story", Blocks: append(blocks, outputBlocks(s)...)}
}

func story(s *result.Summary) Story {
	c := clock{s}
	story := Story{Origin: c.originNote()}
	for _, event := range s.Story {
		moment := Moment{
			Offset: c.offset(event.At),
			Clock:  c.wall(event.At),
			Cell:   Cell{Text: event.Text, Tone: eventTone(event)},
			Minor:  event.Kind == result.EventNote,
			Output: excerpt(s, event.Output),
		}
		if event.Kind != result.EventDeploy && event.Kind != result.EventStability {
			moment.Zoom = c.zoom(firstMark(s, event), max(event.At, event.End))
		}
		story.Moments = append(story.Moments, moment)
	}
	return story
}

// firstMark returns where on the chart an event begins. Retried requests are drawn
// when they were due, which is before they were restarted.
func firstMark(s *result.Summary, event result.Event) result.Millis {
	first := event.At
	for _, suspect := range s.Retries.Suspects {
		if event.Kind == result.EventRetry && suspect.Due+suspect.Latency >= event.At {
			first = min(first, suspect.Due)
		}
	}
	return first
}

func eventTone(event result.Event) Tone {
	switch {
	case event.Kind == result.EventStall || event.Kind == result.EventRetry:
		return Warn
	case event.Harm || event.Kind == result.EventOutage:
		return Bad
	default:
		return Plain
	}
}

// stalls returns the stalls, but for those that suspected retries explain.
func stalls(s *result.Summary) []result.Stall {
	return slices.DeleteFunc(slices.Clone(s.Stalls), func(stall result.Stall) bool { return stall.Retried })
}

// longestStall returns the stall that held a request longest.
func longestStall(s *result.Summary) (result.Stall, bool) {
	all := stalls(s)
	if len(all) == 0 {
		return result.Stall{}, false
	}
	return slices.MaxFunc(all, func(a, b result.Stall) int { return cmp.Compare(a.Longest, b.Longest) }), true
}
