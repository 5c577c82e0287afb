package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

func storySection(s *verdict.Summary, plot *verdict.Plot) Section {
	return Section{Title: "What happened", Label: "Story", Blocks: []Block{
		from(Page, timeCharts(s, plot)),
		sized{timeline(s), Small, Screen},
		story(s),
		deployOutput(s),
	}}
}

func story(s *verdict.Summary) Story {
	c := clock{s}
	story := Story{Origin: c.originNote()}
	for _, event := range s.Story {
		story.Moments = append(story.Moments, Moment{
			Offset: c.offset(event.At),
			Cell:   Cell{Text: event.Text, Tone: eventTone(event)},
			Minor:  event.Kind == verdict.EventNote,
		})
	}
	return story
}

func eventTone(event verdict.Event) Tone {
	switch event.Kind {
	case verdict.EventOutage:
		return Bad
	case verdict.EventStall, verdict.EventRetry:
		return Warn
	default:
		return Plain
	}
}

// deployOutput is the end of what the deploy command printed. If the command
// succeeded, only a page has room for it.
func deployOutput(s *verdict.Summary) Block {
	d := s.Deploy
	if d == nil {
		return Listing{}
	}
	text := strings.ReplaceAll(d.Output, "\t", "    ")
	listing := Listing{
		Title: "The deploy command's output",
		Lines: strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }),
		Open:  d.TimedOut || d.ExitCode == nil || *d.ExitCode != 0,
	}
	if listing.Open {
		return listing
	}
	return from(Page, listing)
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

// extent returns the stretch of time that the run's pictures cover. The summary
// must have an Overview, whose last bin may reach past the run's end.
func extent(s *verdict.Summary) (begin, end time.Duration) {
	lastBin := s.Overview[len(s.Overview)-1]
	end = max(time.Duration(s.Duration), lastBin.Start+time.Millisecond)
	return s.Overview[0].Start, min(end, lastBin.Start+lastBin.Width)
}

func timeline(s *verdict.Summary) Timeline {
	var t Timeline
	if len(s.Overview) == 0 {
		return t
	}
	t.Begin, t.End = extent(s)
	t.BeginLabel, t.EndLabel = human.Duration(t.Begin), human.Duration(t.End)
	for _, bin := range s.Overview {
		t.Bins = append(t.Bins, Bin{
			Stretch: Stretch{Begin: bin.Start, End: bin.Start + bin.Width},
			Started: bin.Counts.Started(),
			Failed:  bin.Counts.Errors(),
			Unsent:  bin.Counts.Unsent,
			Slowest: bin.Max,
		})
	}
	if d := s.Deploy; d != nil {
		t.Deploy = &Stretch{Begin: time.Duration(d.Start), End: t.End}
		if d.End != nil {
			t.Deploy.End = time.Duration(*d.End)
		}
	}
	return t
}
