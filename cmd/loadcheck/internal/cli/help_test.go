package cli

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"gotest.tools/v3/golden"

	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

const screenHeight = 50

// say returns what a command line prints, on either stream.
func say(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var out strings.Builder
	if code := Main(args, nil, &out, &out); code != wantCode {
		t.Errorf("%q: exit code %d, want %d:\n%s", args, code, wantCode, &out)
	}
	return out.String()
}

// The wording of a run's flags is in docs/usage.md.
func TestHelpWording(t *testing.T) {
	lines := map[string][]string{
		"run": {"--help"}, "topics": {"help"}, "gates": {"help", "gates"}, "demo": {"help", "demo"},
	}
	for _, c := range subcommands() {
		lines[c.Name()] = []string{c.Name(), "--help"}
	}
	for name, args := range lines {
		t.Run(name, func(t *testing.T) { golden.Assert(t, say(t, exitPass, args...), "help/"+name+".golden") })
	}
}

func TestHelpFitsAScreen(t *testing.T) {
	pages := map[string]string{"--help": say(t, exitPass, "--help"), "the topics": say(t, exitPass, "help")}
	for _, name := range topicNames() {
		pages[name] = say(t, exitPass, "help", name)
	}
	for name, page := range pages {
		if height := strings.Count(page, "\n"); height == 0 || height > screenHeight && name != "flags" {
			t.Errorf("%s has %d lines", name, height)
		}
		for line := range strings.SplitSeq(page, "\n") {
			if utf8.RuneCountInString(line) > helpWidth {
				t.Errorf("%s is too wide: %s", name, line)
			}
		}
	}
}

func TestEveryFlagIsInTheHelp(t *testing.T) {
	all := say(t, exitPass, "help", "flags")
	for _, name := range newRun(nil).options.Names() {
		row := regexp.MustCompile(`(?m)^ +(-\w, )?--` + name + ` `)
		if !row.MatchString(all) {
			t.Errorf("help flags lacks --%s", name)
		}
		if _, err := helpOn([]string{name}); err != nil {
			t.Errorf("help %s: %v", name, err)
		}
	}
}

func TestEveryMetricIsInTheHelp(t *testing.T) {
	page := say(t, exitPass, "help", "gates")
	for _, row := range gate.Table {
		if !regexp.MustCompile(`(?m)^  ` + string(row.Metric) + `[ *]+\w`).MatchString(page) {
			t.Errorf("the row of %s in gate.Table needs a Help", row.Metric)
		}
	}
}

func TestACommandHasOneHelp(t *testing.T) {
	for _, c := range subcommands() {
		if byTopic, byFlag := say(t, exitPass, "help", c.Name()), say(t, exitPass, c.Name(), "-h"); byTopic != byFlag {
			t.Errorf("help %s says:\n%s\nbut its -h says:\n%s", c.Name(), byTopic, byFlag)
		}
	}
}

func TestTheExamplesUseRealFlags(t *testing.T) {
	run := newRun(nil)
	for _, c := range append(subcommands(), &run.command) {
		for _, flag := range regexp.MustCompile(`--([a-z][\w-]*)`).FindAllStringSubmatch(c.Long+c.Example, -1) {
			if c.options.Find(flag[1]) == nil && run.options.Find(flag[1]) == nil {
				t.Errorf("the help of %s names %s", c.Name(), flag[0])
			}
		}
	}
}

func TestAnUnknownTopicIsAnError(t *testing.T) {
	var said string
	for _, args := range []string{"gatse", "mainframes", "flags gates", "\x1b[2J"} {
		said += say(t, exitError, append([]string{"help"}, strings.Fields(args)...)...)
	}
	golden.Assert(t, said, "help/errors.golden")
}
