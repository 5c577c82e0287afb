package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

// topic is a page of "loadcheck help".
type topic struct {
	name, about string
	text        func() string
}

func newHelp() *command {
	c := &command{Command: cobra.Command{
		Use:     "help [TOPIC]",
		Short:   "Explain a topic or a command",
		Example: "  loadcheck help\n  loadcheck help gates",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return topicNames(), cobra.ShellCompDirectiveNoFileComp
		},
	}}
	c.run = func(_ context.Context, in invocation) (int, error) {
		text, err := helpOn(in.args)
		if err == nil {
			_, err = io.WriteString(in.stdout, text)
		}
		return exitPass, err
	}
	return c
}

func helpOn(args []string) (string, error) {
	if len(args) == 0 {
		return topicList(), nil
	}
	if len(args) > 1 {
		return "", errors.New("help takes one topic\nRun 'loadcheck help' for the topics")
	}
	name := strings.ToLower(args[0])
	for _, t := range allTopics() {
		if t.name == name {
			return t.text(), nil
		}
	}
	run := newRun(nil)
	for _, group := range run.options {
		if (option.Table{group}).Find(name) != nil {
			return helpOn([]string{groupName(group)})
		}
	}
	if nearest, isTypo := parse.Nearest(name, topicNames()); isTypo {
		return "", fmt.Errorf("there is no help topic %q: did you mean %s?", args[0], nearest)
	}
	return "", fmt.Errorf("there is no help topic %q\nRun 'loadcheck help' for the topics", args[0])
}

func allTopics() []topic { return slices.Concat(guides(), groupTopics(), commandTopics()) }

func topicNames() (names []string) {
	for _, t := range allTopics() {
		names = append(names, t.name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func topicList() string {
	list := func(topics []topic) string {
		var rows [][2]string
		for _, t := range topics {
			rows = append(rows, [2]string{t.name, t.about})
		}
		return twoColumns(rows)
	}
	return "Usage: loadcheck help TOPIC\n\nTopics:\n" + list(guides()) +
		"\nA run's flags, by group:\n" + list(groupTopics()) + "\nCommands:\n" + list(commandTopics())
}

// guides are the topics that are more than a group of flags.
func guides() []topic {
	return []topic{
		{"flags", "Every flag of a run", func() string { return runFlags(func(option.Group) bool { return true }) }},
		{"gates", "Every metric that --assert can limit", gatesHelp},
		{"demo", "What the demo backend answers", func() string { return demoHelp }},
	}
}

// groupName is the first word of the group's title.
func groupName(group option.Group) string { return strings.ToLower(strings.Fields(group.Title)[0]) }

// groupTopics has a topic for each group of a run's flags, unless a guide has its name.
func groupTopics() (topics []topic) {
	const flagsNamed = 3
	for _, group := range newRun(nil).options {
		name := groupName(group)
		if slices.ContainsFunc(guides(), func(t topic) bool { return t.name == name }) {
			continue
		}
		flags := option.Table{group}.Names()
		about := "--" + strings.Join(flags[:min(len(flags), flagsNamed)], ", --")
		if len(flags) > flagsNamed {
			about += ", …"
		}
		topics = append(topics, topic{name, about, func() string { return groupFlags(name) }})
	}
	return topics
}

func commandTopics() (topics []topic) {
	for _, c := range subcommands() {
		topics = append(topics, topic{c.Name(), c.Short, func() string {
			c.declareFlags()
			return c.help()
		}})
	}
	return topics
}

// runFlags describes the chosen groups of a run's flags.
func runFlags(chosen func(option.Group) bool) string {
	run := newRun(nil)
	run.declareFlags()
	var groups []string
	for _, group := range run.options {
		if chosen(group) {
			groups = append(groups, run.groupHelp(group))
		}
	}
	return strings.Join(groups, "\n")
}

func groupFlags(name string) string {
	return runFlags(func(group option.Group) bool { return groupName(group) == name })
}

const gatesIntroduction = `A gate is '[CLASS.]METRIC OP VALUE', in quotes, where OP is <, <=, ==, !=, >=
or >. Harm fails a run without any gate: write one to allow some, or ask more.

  loadcheck "$URL" --assert 'errors<0.1%' --assert 'slow.p99<3.5s'
`

func gatesHelp() string {
	const counts, times, factors = "Counts, such as 0 or 0.1%", "Times, such as 200ms", "Factors, such as 1.5x"
	rows := map[string][][2]string{}
	for _, row := range gate.Table {
		name, kind := string(row.Metric), counts
		if row.WholeRun {
			name += " *"
		}
		if row.IsTime {
			kind = times
		} else if row.IsRatio {
			kind = factors
		}
		rows[kind] = append(rows[kind], [2]string{name, row.Help})
	}
	text := gatesIntroduction
	for _, kind := range []string{counts, times, factors} {
		text += "\n" + kind + ":\n" + twoColumns(rows[kind])
	}
	return text + "\n* Of the whole run, so it takes no CLASS.\n\n" + groupFlags("gates")
}
