package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// streamFacts count what became of the streams that the run held open.
func streamFacts(streams *result.Streams) Facts {
	if streams == nil {
		return nil
	}
	ends := []Cell{
		plain(human.Count(streams.Wanted) + " wanted"),
		plain(human.Count(streams.Opened) + " opened"),
		tally(streams.Failed, " failed", Bad),
		tally(streams.Closed, " closed", Plain),
		tally(streams.Cut, " cut", Bad),
		tally(streams.Silent, " silent", Bad),
	}
	messages := Cells(Plain, human.Plural(streams.Messages, "message"))
	if streams.Missed != nil && streams.Repeated != nil {
		messages = append(messages, tally(*streams.Missed, " missed", Bad), tally(*streams.Repeated, " repeated", Warn))
	}
	if streams.LongestGap > 0 {
		messages = append(messages, plain("longest gap "+streams.LongestGap.String()))
	}
	return Facts{{"Streams", ends}, {"", messages}}
}

func streamProblems(s *result.Summary) Problems {
	if s.Streams == nil {
		return nil
	}
	c := clock{s}
	var problems Problems
	// Failures to open mostly follow from a loss, so they come last.
	gravity := map[history.StreamEnd]int{history.StreamCut: 1, history.StreamSilent: 1}
	gravestFirst := func(a, b result.StreamProblem) int { return gravity[b.How] - gravity[a.How] }
	for _, p := range slices.SortedStableFunc(slices.Values(s.Streams.Problems), gravestFirst) {
		var title string
		switch p.How {
		case history.StreamCut:
			title = human.Plural(p.Count, "stream") + " cut"
		case history.StreamSilent:
			title = human.Plural(p.Count, "stream") + " went silent"
		default:
			title = human.Plural(p.Count, "attempt") + " to open a stream failed"
		}
		problems = append(problems, Problem{
			Title:   Cell{Text: title, Tone: Bad, Zoom: c.zoom(p.First, p.First)},
			Detail:  p.Detail,
			Example: fmt.Sprintf("first at %s, %s", c.both(p.First), p.URL),
			Advice:  p.Advice,
		})
	}
	return problems
}

func streamTile(streams *result.Streams) Tile {
	if streams == nil {
		return Tile{}
	}
	return Tile{
		Label: "Streams cut or silent",
		Value: tally(streams.Cut+streams.Silent, "", Bad),
		Note:  "of " + human.Count(streams.Opened) + " opened",
	}
}

// streamRow shows how many streams were open. Where some were lost it is red.
func streamRow(streams *result.Streams) Row {
	row := Row{Name: "streams", Note: "≤ " + human.Count(streams.Wanted)}
	for _, bin := range streams.Overview {
		level := Level{
			Stretch: Stretch{Begin: time.Duration(bin.Start), End: time.Duration(bin.End)},
			Height:  float64(bin.Open) / float64(max(streams.Wanted, 1)),
		}
		if bin.Cut+bin.Failed > 0 {
			level.Tone = Bad
		}
		row.Levels = append(row.Levels, level)
	}
	return row
}

// streamChart shows how many streams were open, and when they ended.
func streamChart(s *result.Summary) chart.Chart {
	c := clock{s}
	picture := timeChart(s, chart.Counts, "Streams")
	for _, bin := range s.Streams.Overview {
		middle := c.seconds((bin.Start + bin.End) / 2)
		picture.Add("open", chart.Primary, middle, float64(bin.Open))
		picture.Add("closed in good order", outcomeStyle(history.Unsent), middle, float64(bin.Closed))
		picture.Add("failed to open", outcomeStyle(history.Transport), middle, float64(bin.Failed))
		picture.Add("cut or silent", outcomeStyle(history.HTTP), middle, float64(bin.Cut))
	}
	picture.Series[0].Line = true
	picture.Series = slices.DeleteFunc(picture.Series, func(series chart.Series) bool {
		return !series.Line && !slices.ContainsFunc(series.Points, func(point []float64) bool { return point[1] > 0 })
	})
	return picture
}
