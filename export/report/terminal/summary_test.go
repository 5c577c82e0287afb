package terminal

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func render(summary *result.Summary, width int) string {
	s := &screen{width: width}
	s.report(report.Run(summary, nil))
	return s.out.String()
}

func shown(t *testing.T, run *reporttest.Run) string {
	t.Helper()
	summary, _ := run.Analyze(t)
	return render(summary, defaultWidth)
}

// wantInOrder matches patterns one after another, however the lines wrapped.
func wantInOrder(t *testing.T, text string, patterns ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, pattern := range patterns {
		match := regexp.MustCompile(pattern).FindStringIndex(rest)
		if match == nil {
			t.Fatalf("no %q at its place in:\n%s", pattern, text)
		}
		rest = rest[match[1]:]
	}
}

func wantInert(t *testing.T, text string) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") ||
			strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("a terminal or a CI runner would obey %q", line)
		}
	}
}

func TestTheWholeSummaryOfACleanRun(t *testing.T) {
	t.Parallel()
	text := shown(t, reporttest.Clean())
	wantInOrder(t, text, "1,200 scheduled · 1,200 ok", "id 1,200",
		"confirmed not checked", "executed twice not checked",
		"fast 1,080 0", "slow 120 0 3 s", "own lag 90 µs", "PASS: 1,200 of 1,200 requests succeeded$")
}

func TestDeployIsToldInOrder(t *testing.T) {
	t.Parallel()
	wantInOrder(t, shown(t, reporttest.Recreate()), "80 http", "before during after", "═ deploy",
		"failed ·{20}█{4}·{36}",
		"from the deploy's start, 2026-03-01T12:00:20.250Z", `\+0.00 s 12:00:20.250Z`, `\+4.00 s .*v2`,
		`60 http 503 \(59 on reused connections, 1 on new\)`,
		`first at \+1.00 s \(2026-03-01T12:00:21.251Z\), fast id 0{8}-\S+420`,
		"20 http 502", "FAIL: ")
}

func TestDoublingIsFlaggedAndNamed(t *testing.T) {
	t.Parallel()
	wantInOrder(t, shown(t, reporttest.HiddenRetry()), `suspected \d\d ·`, "suspected: 0{8}-",
		`\d\d suspected of a retry, at up to 2× the usual ↑`, "PASS: .* hidden retries")
}

func TestToleratedAndLoneFailuresShow(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Start.Criteria.Asserts, run.Start.Load.Demo = []string{"errors<1%"}, true
	run.Records[601].Outcome, run.Records[601].Reason = history.Transport, history.StaleConn
	for i := 0; i < len(run.Records); i += 2 {
		run.Records[i].Mode = history.Fresh
	}
	wantInOrder(t, shown(t, run), "conn reuse 600 1", "conn fresh 600 0", "failed ·{30}▃·{29}",
		"1 transport stale_conn on a reused connection",
		"PASS: .*tolerate", regexp.QuoteMeta(report.DemoNotice)+"$")
}

func TestEveryKindOfFailureIsCounted(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	for i := range 30 {
		r := &run.Records[i*40]
		reporttest.Refuse(r, 500+i)
	}
	text := shown(t, run)
	for i := range 30 {
		wantInOrder(t, text, fmt.Sprint("1 http ", 500+i))
	}
}

func TestEveryWidthHoldsItsLinesAndKeepsTextInert(t *testing.T) {
	t.Parallel()
	empty, wide := reporttest.Clean(), reporttest.Recreate()
	empty.Records = nil
	for i := range wide.Records {
		wide.Records[i].Class = strings.Repeat("購入", 30)
	}
	runs := []*reporttest.Run{reporttest.EightOutages(), reporttest.HiddenRetry(), reporttest.Tainted(), empty, wide}
	for _, run := range runs {
		summary, _ := run.Analyze(t)
		for width := minWidth; width <= maxWidth; width += 5 {
			text := render(summary, width) + renderBrief(summary, width)
			wantInert(t, text)
			for line := range strings.SplitSeq(text, "\n") {
				// The backslashes that disarm a runner's command may stick out.
				if uniseg.StringWidth(line)-strings.Count(line, `#\#`)-strings.Count(line, `:\:`) > width {
					t.Errorf("wider than %d: %q", width, line)
				}
			}
		}
	}
}

func TestWrappingAddsNothingToAText(t *testing.T) {
	t.Parallel()
	s := &screen{width: 20}
	s.flow(plain(""), dot, plain("a 1 "+strings.Repeat("x", 30)))
	if got := s.out.String(); strings.Contains(got, dot) {
		t.Errorf("got %q", got)
	}
}

func TestSummaryPassesOnAWriteError(t *testing.T) {
	t.Parallel()
	summary, _ := reporttest.Clean().Analyze(t)
	reader, closed := io.Pipe()
	reader.Close()
	if err := Summary(closed, summary, false); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestComparison(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	_ = Comparison(&out, reporttest.Compare(t, reporttest.Clean(), reporttest.Recreate()))
	wantInOrder(t, out.String(), "95% for all intervals", `fast errors 0% 6.67% \+\S+ pt to \+\S+ pt regression`,
		"slow p50 3 s 3 s .* no clear difference", "FAIL: The new runs are worse", "fast: errors rose")

	out.Reset()
	_ = Comparison(&out, reporttest.Compare(t, reporttest.Tainted(), reporttest.Tainted()))
	wantInert(t, out.String())
}
