package report

import (
	"slices"
	"sort"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// extent returns the stretch of time that the run's pictures cover: the load,
// and the end of any outage that outlasted it.
func extent(s *result.Summary) (begin, end time.Duration) {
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

// overview returns the run's bins, with failures dated as outages are.
func overview(s *result.Summary) []result.Bin {
	bins := slices.Clone(s.Overview)
	count := func(at result.Millis, outcome history.Outcome) *int64 {
		later := sort.Search(len(bins), func(i int) bool { return bins[i].Start > time.Duration(at) })
		return countOf(&bins[max(later-1, 0)].Counts, outcome)
	}
	for _, cut := range s.Cuts {
		*count(cut.Due, cut.Outcome)--
		*count(cut.End, cut.Outcome)++
	}
	return bins
}

func timeline(s *result.Summary) Timeline {
	var t Timeline
	t.Begin, t.End = extent(s)
	t.BeginLabel = clock{s}.rough(result.Millis(t.Begin))
	t.EndLabel = clock{s}.rough(result.Millis(t.End))
	if d := s.Deploy; d != nil {
		t.Deploy = &Stretch{Begin: time.Duration(d.Start), End: t.End}
		if d.End != nil {
			t.Deploy.End = time.Duration(*d.End)
		}
	}
	if len(s.Overview) > 1 {
		t.Rows = requestRows(overview(s))
	}
	if s.Streams != nil {
		t.Rows = append(t.Rows, streamRow(s.Streams))
	}
	t.Rows = slices.DeleteFunc(t.Rows, func(row Row) bool { return len(row.Levels) == 0 })
	return t
}

const slowestRow = "slowest"

// requestRows have the slowest request at each time, and the shares that failed and went unsent.
func requestRows(bins []result.Bin) []Row {
	var longest time.Duration
	for _, bin := range bins {
		longest = max(longest, bin.Max)
	}
	slowest := Row{Name: slowestRow, Note: "≤ " + human.Duration(longest)}
	failed, unsent := Row{Name: "failed"}, Row{Name: "unsent"}
	for _, bin := range bins {
		stretch := Stretch{Begin: bin.Start, End: bin.Start + bin.Width}
		addShare := func(row *Row, part int64, tone Tone) {
			const least = 0.25 // a lone failure must stand out from the dots around it
			if part > 0 {
				height := float64(part) / float64(bin.Counts.Started()+bin.Counts.Unsent)
				row.Levels = append(row.Levels, Level{stretch, max(height, least), tone})
			}
		}
		addShare(&failed, bin.Counts.Errors(), Bad)
		addShare(&unsent, bin.Counts.Unsent, Warn)
		if bin.Max > 0 {
			slowest.Levels = append(slowest.Levels, Level{stretch, float64(bin.Max) / float64(longest), Plain})
		}
	}
	return []Row{slowest, failed, unsent}
}
