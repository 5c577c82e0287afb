package report

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/validate/verdict"
)

func storySection(s *verdict.Summary, plot *verdict.Plot) Section {
	blocks := []Block{from(Page, timeCharts(s, plot)), sized{timeline(s), Small, Screen}, story(s)}
	return Section{Title: "What happened", Label: "Story", Blocks: append(blocks, outputBlocks(s)...)}
}

func story(s *verdict.Summary) Story {
	c := clock{s}
	story := Story{Origin: c.originNote()}
	for _, event := range s.Story {
		moment := Moment{
			Offset: c.offset(event.At),
			Clock:  c.wall(event.At),
			Cell:   Cell{Text: event.Text, Tone: eventTone(event)},
			Minor:  event.Kind == verdict.EventNote,
			Output: excerpt(s, event.Output),
		}
		if event.Kind != verdict.EventDeploy && event.Kind != verdict.EventStability {
			moment.Zoom = c.zoom(event.At, event.End)
		}
		story.Moments = append(story.Moments, moment)
	}
	return story
}

func eventTone(event verdict.Event) Tone {
	switch {
	case event.Kind == verdict.EventStall || event.Kind == verdict.EventRetry:
		return Warn
	case event.Harm || event.Kind == verdict.EventOutage:
		return Bad
	default:
		return Plain
	}
}

// stalls returns the stalls, but for those that suspected retries explain.
func stalls(s *verdict.Summary) []verdict.Stall {
	return slices.DeleteFunc(slices.Clone(s.Stalls), func(stall verdict.Stall) bool { return stall.Retried })
}

// longestStall returns the stall that held a request longest.
func longestStall(s *verdict.Summary) (verdict.Stall, bool) {
	all := stalls(s)
	if len(all) == 0 {
		return verdict.Stall{}, false
	}
	return slices.MaxFunc(all, func(a, b verdict.Stall) int { return cmp.Compare(a.Longest, b.Longest) }), true
}
