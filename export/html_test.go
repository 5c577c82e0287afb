package export_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func htmlOf(t testing.TB, summary *result.Summary, plot *report.Plot) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := page.Write(&out, report.Run(summary, plot)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestPageReadsWithoutJavaScript(t *testing.T) {
	t.Parallel()
	summary, plot := reporttest.Recreate().Analyze(t)
	page := reporttest.Parse(t, htmlOf(t, summary, plot))
	header := strings.Join(strings.Fields(page.Texts("header")[0]), " ")
	if !strings.HasPrefix(header, "FAIL "+summary.Headline) {
		t.Errorf("the page opens with %q", header)
	}
	body := page.Texts("main")[0]
	failure := summary.Failures[0]
	for _, want := range []string{"v1 → v2", summary.Story[1].Text, failure.Advice, failure.First.ID, "not checked", "fast:90"} {
		if !strings.Contains(body, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestPageDrawsAndKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	run := reporttest.Tainted()
	for i, outcome := range []history.Outcome{history.Transport, history.Invalid, history.Unsent} {
		for j, reason := range []history.Reason{history.Reason(reporttest.Hostile), history.Local} {
			r := &run.Records[900+2*i+j]
			r.Outcome, r.Reason = outcome, reason
			r.Mode = history.Fresh
		}
	}
	run.Records[0].Retries = 1
	summary, plot := run.Analyze(t)
	page := reporttest.Browse(t, htmlOf(t, summary, plot))
	if drawn := page.Drawn(); len(drawn) != 4 || drawn[0] != 1200 || slices.Contains(drawn, 0) {
		t.Errorf("the charts drew %v marks", drawn)
	}
	if images, scripts := len(page.Texts("img")), len(page.Texts("script")); images != 0 || scripts != 4+7 {
		t.Errorf("the page has %d images and %d scripts", images, scripts)
	}
	if !slices.Contains(page.Texts("code"), safetext.Line(summary.Failures[0].First.Detail)) {
		t.Errorf("the detail is not among %q", page.Texts("code"))
	}
}

func TestPagePolicyStopsAScriptThatGotIn(t *testing.T) {
	t.Parallel()
	summary, plot := reporttest.HiddenRetry().Analyze(t)
	intruder := []byte("<main><script>document.body.remove()</script>")
	source := bytes.Replace(htmlOf(t, summary, plot), []byte("<main>"), intruder, 1)
	page, console := reporttest.Console(t, source)
	if len(console) != 1 || !strings.Contains(console[0], "Content Security Policy") {
		t.Errorf("the console says %q", console)
	}
	want := 1200 + len(summary.Retries.Suspects)
	if drawn := page.Drawn(); len(drawn) != 3 || drawn[0] != want || want == 1200 {
		t.Errorf("the charts drew %v marks, want %d in the first", drawn, want)
	}
}

func TestPageMarksWhatHappened(t *testing.T) {
	t.Parallel()
	crashing, stalled := reporttest.Recreate(), reporttest.Clean()
	for i := 600; i < 1200; i++ {
		crashing.Records[i].Instance = fmt.Sprint(i / 50)
	}
	for i := 600; i < 660; i++ {
		stalled.Records[i].Latency += 33*time.Second - stalled.Records[i].Due
	}
	for run, want := range map[*reporttest.Run][]string{
		crashing: {
			"version v1: -20.0 ", "version v2: 4.0 ", "deploy, 2 s: 0.0 2.0",
			"80 failed: 0.0 4.0", "new instance: 37.5 37.5",
		},
		stalled:                  {"held: 30.0 3"},
		reporttest.HiddenRetry(): {"suspected of a retry: 2"},
	} {
		summary, plot := run.Analyze(t)
		var chart chart.Chart
		data := reporttest.Parse(t, htmlOf(t, summary, plot)).Texts("script")[0]
		if err := json.Unmarshal([]byte(data), &chart); err != nil {
			t.Fatal(err)
		}
		var bands string
		for _, lane := range chart.Lanes {
			for _, bar := range lane.Bars {
				bands += fmt.Sprintf("%s: %.1f %.1f\n", bar.Labels[0], bar.From, bar.To)
			}
		}
		for _, band := range want {
			if !strings.Contains(bands, band) || run != stalled && strings.Contains(bands, "stall") {
				t.Errorf("want %q in:\n%s", band, bands)
			}
		}
	}
}

func TestComparisonPageDraws(t *testing.T) {
	t.Parallel()
	after := reporttest.Recreate()
	after.Start.RunID = reporttest.Hostile
	var out bytes.Buffer
	if err := page.Write(&out, report.Comparison(reporttest.Compare(t, reporttest.Clean(), after))); err != nil {
		t.Fatal(err)
	}
	page := reporttest.Browse(t, out.Bytes())
	if drawn := page.Drawn(); len(drawn) != 4 || drawn[0] != 4 || drawn[1] != 2 || slices.Contains(drawn, 0) {
		t.Errorf("the charts drew %v marks", drawn)
	}
	for _, want := range []string{"worse than the margin allows, in 2 of 6 figures", `"regression" is clearly worse`} {
		if !strings.Contains(page.Texts("body")[0], want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if page.Texts("h1")[0] != "FAIL" || len(page.Texts("img")) > 0 {
		t.Errorf("the page says %q", page.Texts("header"))
	}
}

func TestPageOfARunWithoutRequests(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Records = nil
	summary, _ := run.Analyze(t)
	if got := reporttest.Parse(t, htmlOf(t, summary, nil)).Texts("h1")[0]; got != "INCONCLUSIVE" {
		t.Errorf("the verdict is %q", got)
	}
}

// A page's size follows the cells of the plot that are filled, and this run
// fills as many as any longer one.
func TestPageOfAChaoticRunStaysSmall(t *testing.T) {
	t.Parallel()
	run, random := reporttest.Clean(), rand.New(rand.NewPCG(1, 1))
	template := run.Records[1]
	run.Records, run.Start.Load.Duration = nil, 4000*time.Second
	for seq := range int64(40_000) {
		r := template
		r.Seq, r.Due = seq, time.Duration(seq)*100*time.Millisecond
		r.Latency = time.Duration(50<<random.IntN(18)) * time.Duration(1000+random.IntN(1000))
		if seq%30 < 10 {
			reporttest.Refuse(&r, 400+random.IntN(200))
		}
		run.Records = append(run.Records, r)
	}
	summary, plot := run.Analyze(t)
	if size := len(htmlOf(t, summary, plot)); size > 2<<20 {
		t.Errorf("the page has %d bytes", size)
	}
}

func BenchmarkPageOfTenMillion(b *testing.B) {
	const requests, gap = 10_000_000, 100 * time.Microsecond
	run, random := reporttest.Recreate(), rand.New(rand.NewPCG(1, 1))
	analyzer, plot := verdict.New(verdict.Options{}), &report.Plot{}
	defer analyzer.Close()
	sink, batch := history.Tee{analyzer, plot}, run.Records[:1000]
	err := sink.Start(run.Start)
	for seq := int64(0); seq < requests; err = errors.Join(err, sink.Records(batch)) {
		for i := range batch {
			batch[i].Seq, batch[i].Due = seq, time.Duration(seq)*gap
			batch[i].Latency = time.Duration(300+1000*random.ExpFloat64()*random.ExpFloat64()) * time.Microsecond
			seq++
		}
	}
	err = errors.Join(err, sink.End(history.End{At: requests * gap, Scheduled: requests}))
	summary, summaryErr := analyzer.Summary()
	if err := errors.Join(err, summaryErr); err != nil {
		b.Fatal(err)
	}
	var size int
	for b.Loop() {
		size = len(htmlOf(b, summary, plot))
	}
	b.ReportMetric(float64(size)/1000, "kB")
}

func TestTheTopOfAFailedPageHasClockTimesAndEachHarm(t *testing.T) {
	t.Parallel()
	run := reporttest.Recreate()
	run.Print(19900*time.Millisecond, 0, "stopping")
	for i := 600; i < 604; i++ {
		reporttest.Refuse(&run.Records[i], 502)
	}
	summary, plot := run.Analyze(t)
	summary.Journeys = &result.Journeys{Started: 13, Completed: 10, Broken: 2}
	page := reporttest.Parse(t, htmlOf(t, summary, plot))
	top := strings.Join(slices.Concat(page.Texts("header"), page.Texts("dl")), "")
	for _, want := range []string{
		"The deploy began at 2026-03-01T12:00:20.250Z, and the first trouble is dated 12:00:20.251Z",
		"from +0.00 s (12:00:20.251Z)", "Journeys broken2of 13",
	} {
		if !strings.Contains(top, want) {
			t.Errorf("want %q in %s", want, top)
		}
	}
	if story := page.Texts("ol")[0]; strings.Count(story, "stopping") != 1 {
		t.Errorf("the line is not quoted once in %s", story)
	}
}
