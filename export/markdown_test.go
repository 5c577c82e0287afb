package export_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/junit"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
)

func TestMarkdownTellsTheRun(t *testing.T) {
	t.Parallel()
	summary, _ := reporttest.Recreate().Analyze(t)
	comparison := reporttest.Compare(t, reporttest.Clean(), reporttest.Recreate())
	var out strings.Builder
	err := errors.Join(markdown.Write(&out, report.Run(summary, nil)),
		markdown.Write(&out, report.Comparison(comparison)))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"## ❌ loadcheck: FAIL\n", "- **+4.00 s**", "- **60 http 503", "| confirmed | not checked |",
		"| slow | 120 | **8** | 3 s |",
		"## ❌ loadcheck compare: FAIL\n", "| fast errors | 0% | 6.67% |", "**regression**",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestMarkdownKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	summary, _ := reporttest.Tainted().Analyze(t)
	var source, rendered strings.Builder
	err := errors.Join(markdown.Write(&source, report.Run(summary, nil)),
		goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(source.String()), &rendered))
	if err != nil {
		t.Fatal(err)
	}
	page := reporttest.Parse(t, []byte(rendered.String()))
	mentions := strings.Count(source.String(), "@octocat")
	quoted := strings.Count(strings.Join(page.Texts("code"), " "), "@octocat")
	live := len(page.Texts("a")) > 0 || strings.Contains(rendered.String(), "raw HTML")
	if mentions == 0 || quoted != mentions || live {
		t.Errorf("%d of %d mentions are quoted in:\n%s", quoted, mentions, &rendered)
	}
}

func TestReportsPassOnAWriteError(t *testing.T) {
	t.Parallel()
	summary, plot := reporttest.Clean().Analyze(t)
	reader, closed := io.Pipe()
	reader.Close()
	for i, err := range []error{
		markdown.Write(closed, report.Run(summary, nil)), junit.Write(closed, report.Run(summary, nil)),
		page.Write(closed, report.Run(summary, plot)), export.NewHLog(closed).Start(summary.Start),
	} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("writer %d gave %v", i, err)
		}
	}
}
