package export_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/present/presenttest"
	"github.com/loadcheck/loadcheck/internal/safetext"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

func htmlOf(t *testing.T, summary *verdict.Summary, plot *verdict.Plot) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := export.WriteHTML(&out, summary, plot); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestPageReadsWithoutJavaScript(t *testing.T) {
	t.Parallel()
	summary, plot := presenttest.Recreate().Analyze(t)
	page := presenttest.Parse(t, htmlOf(t, summary, plot))
	if header := strings.Join(strings.Fields(page.Texts("header")[0]), " "); !strings.HasPrefix(header, "FAIL "+summary.Why[0]) {
		t.Errorf("the page opens with %q", header)
	}
	body := page.Texts("main")[0]
	for _, want := range []string{"v1 → v2", summary.Story[1].Text, summary.Failures[0].Advice, summary.Failures[0].First.ID, "not checked", "fast:90"} {
		if !strings.Contains(body, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestPageDrawsAndKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	run := presenttest.Tainted()
	for i, outcome := range []validate.Outcome{validate.Transport, validate.Invalid, validate.Unsent} {
		for j, reason := range []validate.Reason{validate.Reason(presenttest.Hostile), validate.Local} {
			r := &run.Records[900+2*i+j]
			r.Outcome, r.Reason, r.Mode = outcome, reason, history.Fresh
		}
	}
	run.Records[0].Retries = 1
	summary, plot := run.Analyze(t)
	page := presenttest.Browse(t, htmlOf(t, summary, plot))
	if drawn := page.Drawn(); len(drawn) != 4 || drawn[0] != 1200 || slices.Contains(drawn, 0) {
		t.Errorf("the charts drew %v marks", drawn)
	}
	if images, scripts := len(page.Texts("img")), len(page.Texts("script")); images != 0 || scripts != 4+2 {
		t.Errorf("the page has %d images and %d scripts", images, scripts)
	}
	if !slices.Contains(page.Texts("code"), safetext.Line(summary.Failures[0].First.Detail)) {
		t.Errorf("the detail is not among %q", page.Texts("code"))
	}
}

func TestPagePolicyStopsAScriptThatGotIn(t *testing.T) {
	t.Parallel()
	summary, plot := presenttest.HiddenRetry().Analyze(t)
	source := bytes.Replace(htmlOf(t, summary, plot), []byte("<main>"), []byte("<main><script>document.body.remove()</script>"), 1)
	page, console := presenttest.Console(t, source)
	if len(console) != 1 || !strings.Contains(console[0], "Content Security Policy") {
		t.Errorf("the console says %q", console)
	}
	if drawn, want := page.Drawn(), 1200+len(summary.Retries.Suspects); len(drawn) != 3 || drawn[0] != want || want == 1200 {
		t.Errorf("the charts drew %v marks, want %d in the first", drawn, want)
	}
}

func TestComparisonPageDraws(t *testing.T) {
	t.Parallel()
	after := presenttest.Recreate()
	after.Start.RunID = presenttest.Hostile
	var out bytes.Buffer
	if err := export.WriteComparisonHTML(&out, presenttest.Compare(t, presenttest.Clean(), after)); err != nil {
		t.Fatal(err)
	}
	page := presenttest.Browse(t, out.Bytes())
	if drawn := page.Drawn(); len(drawn) != 4 || drawn[0] != 4 || drawn[1] != 2 || slices.Contains(drawn, 0) {
		t.Errorf("the charts drew %v marks", drawn)
	}
	if page.Texts("h1")[0] != "FAIL" || len(page.Texts("img")) > 0 {
		t.Errorf("the page says %q", page.Texts("header"))
	}
}

func TestPageOfARunWithoutRequests(t *testing.T) {
	t.Parallel()
	run := presenttest.Clean()
	run.Records = nil
	summary, _ := run.Analyze(t)
	if got := presenttest.Parse(t, htmlOf(t, summary, nil)).Texts("h1")[0]; got != "INCONCLUSIVE" {
		t.Errorf("the verdict is %q", got)
	}
}

// A page's size follows the cells of the plot that are filled, and this run
// fills as many as any longer one.
func TestPageOfAChaoticRunStaysSmall(t *testing.T) {
	t.Parallel()
	run, random := presenttest.Clean(), rand.New(rand.NewPCG(1, 1))
	template := run.Records[1]
	run.Records, run.Start.Load.Duration = nil, 4000*time.Second
	for seq := range int64(40_000) {
		r := template
		r.Seq, r.Due, r.Latency = seq, time.Duration(seq)*100*time.Millisecond, time.Duration(50<<random.IntN(18))*time.Duration(1000+random.IntN(1000))
		if seq%30 < 10 {
			r.Outcome, r.Reason, r.Status = validate.HTTP, validate.Status, 400+random.IntN(200)
		}
		run.Records = append(run.Records, r)
	}
	summary, plot := run.Analyze(t)
	if size := len(htmlOf(t, summary, plot)); size > 2<<20 {
		t.Errorf("the page has %d bytes", size)
	}
}
