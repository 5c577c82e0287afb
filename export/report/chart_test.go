package report_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
)

// drawn returns how many requests each series of a chart stands for.
func drawn(c chart.Chart) map[string]int {
	counts := map[string]int{}
	for _, series := range c.Series {
		for _, point := range series.Points {
			counts[series.Name] += int(point[2])
		}
	}
	return counts
}

func TestAThinnedChartCountsEachKindAndNamesItsFailures(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	template := run.Records[0]
	run.Records, run.Start.Load.Duration = nil, 40*time.Second
	for seq := range int64(40_000) {
		r := template
		r.Seq, r.ID = seq, fmt.Sprint("id-", seq)
		r.Due = time.Duration(seq) * time.Millisecond
		if statuses := []int{502, 503, 503}; seq%5 < 3 {
			reporttest.Refuse(&r, statuses[seq%5])
		}
		run.Records = append(run.Records, r)
	}
	s, plot := run.Analyze(t)
	s.Retries.ExecutedTwice, s.Retries.ExecutedTwiceIDs = new(int64(2)), []string{"id-0", "id-9999"}
	picture, _ := report.RequestChart(s, plot)
	want := map[string]int{"ok": 16_000, "http 503": 16_000, "http 502": 8000, "executed twice, of 2 in all": 1}
	if got := drawn(picture); !maps.Equal(got, want) {
		t.Errorf("drew %v", got)
	}
	for _, series := range picture.Series[1:] {
		for _, point := range series.Points {
			if id := picture.IDs[int(point[4])]; id != fmt.Sprintf("id-%.0f", point[0]*1000) {
				t.Fatalf("the mark at %v s has the id %q", point[0], id)
			}
		}
	}
}

func TestRequestsCutInFlightAreDrawnWhenTheyFailed(t *testing.T) {
	t.Parallel()
	run := reporttest.Recreate()
	for i := 349; i < 400; i += 10 { // the slow ones that were under way
		r := &run.Records[i]
		reporttest.Drop(r, history.Reset, history.InFlight)
		r.Latency = 20010*time.Millisecond - r.Due
	}
	s, plot := run.Analyze(t)
	r := report.Run(s, plot)
	for _, picture := range blocksOf[report.Charts](r, report.Page)[0] {
		cut := picture.Series[len(picture.Series)-1]
		early := slices.ContainsFunc(cut.Points, func(point []float64) bool { return point[0] < 0 && point[1] > 0 })
		if early || cut.Style != "transport" {
			t.Errorf("%s: %v", picture.Title, cut)
		}
	}
	if failed := blocksOf[report.Timeline](r, report.Screen)[0].Rows[1]; failed.Levels[0].Begin != 20*time.Second {
		t.Errorf("the timeline has %+v", failed)
	}
}

func TestARollbackBreaksTheVersionsBar(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	for i := 400; i < 800; i++ {
		run.Records[i].Version = "v2"
	}
	s, plot := run.Analyze(t)
	picture, _ := report.RequestChart(s, plot)
	if old := picture.Lanes[0].Bars; len(old) != 2 || old[0].To > 24 || old[1].From < 40 {
		t.Errorf("v1 has the bars %v", old)
	}
	want := report.Tile{Label: "Version", Value: report.Cell{Text: "v1 → v2 → v1"}}
	if tiles := report.Run(s, nil).Tiles; !slices.Contains(tiles, want) {
		t.Errorf("the tiles are %v", tiles)
	}
}

func TestEachOutageHasTheMarksThatItsLabelCounts(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	for _, i := range []int{400, 401, 408, 410, 411, 450, 451} { // one outage from 20 s, and another from 22.5 s
		reporttest.Refuse(&run.Records[i], 502)
	}
	cut := &run.Records[409] // a slow one, which was due in the first and cut in the second
	reporttest.Drop(cut, history.Reset, history.InFlight)
	cut.Latency = 22510*time.Millisecond - cut.Due
	s, plot := run.Analyze(t)
	if len(s.Outages) != 2 || s.Outages[1].Failed != 3 {
		t.Fatalf("the outages are %+v", s.Outages)
	}
	for _, picture := range blocksOf[report.Charts](report.Run(s, plot), report.Page)[0] {
		failed := map[int]int64{} // in each second
		count := map[chart.Kind]int{chart.Requests: 2, chart.Counts: 1}[picture.Kind]
		for _, series := range picture.Series[1:] {
			for _, point := range series.Points {
				failed[int(point[0])] += int64(point[count])
			}
		}
		if failed[20] != s.Outages[0].Failed || failed[22] != s.Outages[1].Failed {
			t.Errorf("%s has %d and %d", picture.Title, failed[20], failed[22])
		}
	}
}
