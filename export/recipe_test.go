package export_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestGnuplotRecipePlotsEveryRequest(t *testing.T) {
	t.Parallel()
	gnuplot := testkit.Need(t, "gnuplot", "apt-get install gnuplot-nox")
	doc, err := os.ReadFile("../docs/reports.md")
	if err != nil {
		t.Fatal(err)
	}
	recipe := regexp.MustCompile("(?s)```gnuplot(.*?)```").FindSubmatch(doc)
	if recipe == nil {
		t.Fatal("docs/reports.md has no gnuplot block")
	}
	run := reporttest.Recreate()
	run.Records[0].Outcome, run.Records[0].Reason = history.Unsent, history.Saturated
	run.Records[1].Class = "GET /a,b"
	var csv bytes.Buffer
	run.Play(t, newCSV(&csv))
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "run.csv"), csv.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}

	cmd := exec.CommandContext(t.Context(), gnuplot)
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(recipe[1])
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	svg, err := os.ReadFile(filepath.Join(dir, "run.svg"))
	if err != nil {
		t.Fatal(err)
	}
	// The key has one more of each mark.
	if dots, crosses := strings.Count(string(svg), "'#gpPt6'")-1, strings.Count(string(svg),
		"'#gpPt1'")-1; dots != 1119 || crosses != 80 {
		t.Errorf("plotted %d ok and %d failed requests, want 1,119 and 80", dots, crosses)
	}
}
