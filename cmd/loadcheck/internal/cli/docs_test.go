package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../../../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestUsagePageListsTheRunFlagsAndDefaults(t *testing.T) {
	documented := map[string]string{}
	row := regexp.MustCompile("(?m)^\\| ((?:`-\\w`, )?`--[^`]+`) \\|([^|\n]*)\\|[^|\n]+\\|$")
	for _, m := range row.FindAllStringSubmatch(readDoc(t, "usage.md"), -1) {
		documented[strings.ReplaceAll(m[1], "`", "")] = strings.TrimSpace(m[2])
	}
	fs, _ := runCommand().flags(nil)
	for _, f := range fs.all() {
		spelling := "--" + f.Name
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		if valueName, _ := pflag.UnquoteUsage(f); takesValue(f) {
			spelling += " " + valueName
		}
		if got, ok := documented[spelling]; !ok || got != f.DefValue {
			t.Errorf("docs/usage.md needs a row for %s with the default %q", spelling, f.DefValue)
		}
		delete(documented, spelling)
	}
	for spelling := range documented {
		t.Errorf("docs/usage.md lists %s, which is not a flag", spelling)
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
		"import": "import.md", "completion": "install.md",
	}
	for _, c := range commands()[1:] {
		fs, _ := c.flags(nil)
		for _, f := range fs.all() {
			if !f.Hidden && !regexp.MustCompile("--"+f.Name+`[^\w-]`).MatchString(readDoc(t, pages[c.name])) {
				t.Errorf("docs/%s does not mention %s --%s", pages[c.name], c.title(), f.Name)
			}
		}
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	for _, c := range commands() {
		fs, _ := c.flags(nil)
		c.examples = nil // a command is better long than broken
		for line := range strings.SplitSeq(c.help(fs), "\n") {
			if utf8.RuneCountInString(line) > helpWidth {
				t.Errorf("%s --help: too wide: %s", c.title(), line)
			}
		}
	}
}
