package report

import (
	"cmp"
	"slices"
	"time"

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

// extent returns the stretch of time that the run's pictures cover: the load,
// and the end of any outage that outlasted it.
func extent(s *verdict.Summary) (begin, end time.Duration) {
	end = max(time.Duration(s.Duration), time.Millisecond)
	if len(s.Overview) > 0 {
		// The last bin may reach past the run's end, and a cut history may end before it.
		begin = s.Overview[0].Start
		end = max(end, s.Overview[len(s.Overview)-1].Start+time.Millisecond)
	}
	for _, outage := range s.Outages {
		end = max(end, time.Duration(outage.End))
	}
	return begin, end
}

// overview returns the run's bins, with failures dated as outages are. Those that
// were due before their outage began were cut off in flight, and move to its start.
func overview(s *verdict.Summary) []verdict.Bin {
	bins := slices.Clone(s.Overview)
	if int64(len(s.Outages)) < s.OutageCount {
		return bins
	}
	for i := range bins[:max(len(bins)-1, 0)] {
		begin, end := verdict.Millis(bins[i].Start), verdict.Millis(bins[i].Start+bins[i].Width)
		if slices.ContainsFunc(s.Outages, func(o verdict.Outage) bool { return o.Start < end && begin <= o.End }) {
			continue
		}
		here, later := &bins[i].Counts, &bins[i+1].Counts
		later.HTTP += here.HTTP
		later.Transport += here.Transport
		later.Invalid += here.Invalid
		*here = verdict.Counts{OK: here.OK, Unsent: here.Unsent}
	}
	return bins
}

func timeline(s *verdict.Summary) Timeline {
	var t Timeline
	t.Begin, t.End = extent(s)
	t.BeginLabel = clock{s}.rough(verdict.Millis(t.Begin))
	t.EndLabel = clock{s}.rough(verdict.Millis(t.End))
	for _, bin := range overview(s) {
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
