package terminal

import (
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func renderBrief(summary *result.Summary, width int) string {
	s := &screen{width: width}
	s.brief(*report.Briefly(summary))
	return s.out.String()
}

// deployOf returns a run whose deploy does to each request what it is told to.
func deployOf(change func(*history.Record)) *reporttest.Run {
	run := reporttest.Recreate()
	clean := reporttest.Clean()
	for i := range run.Records {
		r, version := &run.Records[i], run.Records[i].Version
		*r = clean.Records[i]
		if r.Version = version; r.Due > 24*time.Second {
			change(r)
		}
	}
	return run
}

func TestTheShortSummaryIsShort(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		run   *reporttest.Run
		lines int
	}{
		"plain":    {reporttest.Clean(), 14},
		"harmless": {deployOf(func(*history.Record) {}), 12},
		"outage":   {reporttest.Recreate(), 20},
		"slower":   {deployOf(func(r *history.Record) { r.Latency += 50 * time.Millisecond }), 20},
	} {
		summary, _ := c.run.Analyze(t)
		text := renderBrief(summary, defaultWidth)
		golden.Assert(t, text, "brief-"+name+".golden")
		if lines := strings.Count(text, "\n"); lines > c.lines {
			t.Errorf("%s has %d lines:\n%s", name, lines, text)
		}
	}
}

func TestEachFurtherHarmHasItsOwnNextStep(t *testing.T) {
	t.Parallel()
	summary, _ := reporttest.Recreate().Analyze(t)
	summary.Findings = append(summary.Findings,
		result.Finding{Level: result.LevelFail, Text: "3 assets broke", Next: "Keep them."},
		result.Finding{Level: result.LevelFail, Text: "2 more broke", Next: "Keep them."},
		result.Finding{Level: result.LevelInconclusive, Text: "a doubt"})
	wantInOrder(t, renderBrief(summary, defaultWidth), "FAIL: ", "→ .*Also: 3 assets broke → Keep them. Also: 2 more broke$")
}

func TestABrokenGateIsNamed(t *testing.T) {
	t.Parallel()
	run := reporttest.Recreate()
	run.Start.Criteria.Asserts = []string{"errors<1%", "slow.p99<1s"}
	summary, _ := run.Analyze(t)
	for _, text := range []string{renderBrief(summary, defaultWidth), render(summary, defaultWidth)} {
		wantInOrder(t, text, "FAIL: .* gate errors<1%: 80 of 1,200 .* gate slow.p99<1s")
	}
}
