package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"gotest.tools/v3/golden"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

//go:generate go test -run TestFlagTablesAreCurrent|TestHelpWording -update

const docs = "../../../../docs/"

func readDoc(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(docs + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// codeSpan matches what a flag's usage should show as code: a flag, or text in single quotes.
var codeSpan = regexp.MustCompile(`(^| )('[^']*'|--[a-z][\w-]*|\w*=?[@<]FILE)`)

func flagTable(c *command, group option.Group) string {
	var b strings.Builder
	b.WriteString("| Flag | Default | Meaning |\n|---|---|---|\n")
	for _, o := range group.Options {
		valueName, usage := pflag.UnquoteUsage(c.Flag(o.Name))
		spelling := "`" + strings.TrimSpace("--"+o.Name+" "+valueName) + "`"
		if o.Short != "" {
			spelling = "`-" + o.Short + "`, " + spelling
		}
		meaning := codeSpan.ReplaceAllString(strings.ToUpper(usage[:1])+usage[1:], "$1`$2`")
		fmt.Fprintf(&b, "| %s |%s | %s |\n", spelling, strings.TrimRight(" "+o.Value.Default, " "), meaning)
	}
	return b.String()
}

// In docs/usage.md, each group's table follows the comment <!-- generated flags: TITLE -->.
func TestFlagTablesAreCurrent(t *testing.T) {
	run := newRun(nil)
	run.declareFlags()
	page := readDoc(t, "usage.md")
	want := page
	for _, group := range run.options {
		title, _, _ := strings.Cut(group.Title, " (")
		marker := "<!-- generated flags: " + title + " -->\n"
		table := regexp.MustCompile(regexp.QuoteMeta(marker) + `(\|.*\n)*`)
		if !table.MatchString(want) {
			t.Errorf("docs/usage.md needs the line %s", marker)
		}
		want = table.ReplaceAllLiteralString(want, marker+flagTable(&run.command, group))
	}
	if golden.FlagUpdate() {
		if err := os.WriteFile(docs+"usage.md", []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Error("docs/usage.md is out of date: run go generate ./cmd/loadcheck/...")
	}
}

func TestUsagePageListsEveryMetric(t *testing.T) {
	page := readDoc(t, "usage.md")
	for _, row := range gate.Table {
		if !strings.Contains(page, "`"+string(row.Metric)+"`") {
			t.Errorf("docs/usage.md does not list the metric %s", row.Metric)
		}
	}
}

func TestEveryCommandsFlagsAreOnItsPage(t *testing.T) {
	pages := map[string]string{
		"report": "usage.md", "compare": "compare.md", "serve": "lab.md", "lab": "lab.md", "job": "sharding.md",
		"import": "import.md", "watch": "watch.md", "completion": "install.md",
	}
	for _, c := range subcommands() {
		for _, name := range c.shownOptions().Names() {
			if !regexp.MustCompile("--" + name + `[^\w-]`).MatchString(readDoc(t, pages[c.Name()])) {
				t.Errorf("docs/%s does not mention %s --%s", pages[c.Name()], c.Name(), name)
			}
		}
	}
}
