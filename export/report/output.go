package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxSourceName = 20

func spaced(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// source names the command that printed a line, if the run had several: by its
// first word, unless another begins with the same.
func source(s *result.Summary, line result.Line) string {
	follows := s.Start.Criteria.Follows
	if len(follows) == 0 {
		return ""
	}
	name, _, _ := strings.Cut(line.Source, " ")
	namesake := func(other string) bool { return other != line.Source && strings.HasPrefix(other, name) }
	if slices.ContainsFunc(follows, namesake) {
		name = line.Source
	}
	return "[" + Abbreviate(name, follows, maxSourceName) + "] "
}

// datedLine writes a line of a command's output after its time.
func datedLine(s *result.Summary, line result.Line) string {
	c := clock{s}
	return cmp.Or(c.wall(line.At), c.offset(line.At)) + " " + countedLine(s, line)
}

func countedLine(s *result.Summary, line result.Line) string {
	return source(s, line) + ifTrue(human.Count(line.Count)+" × ", line.Count > 1) + spaced(line.Text)
}

// tellingLines returns the deploy's last step before some trouble, and the line that was new with it.
func tellingLines(s *result.Summary, e *result.Excerpt) (lines []Cell) {
	if e == nil {
		return nil
	}
	if step := e.Step(); step != nil {
		lines = append(lines, plain("after [deploy] "+spaced(step.Text)))
	}
	if e.New != nil {
		lines = append(lines, plain(countedLine(s, *e.New)))
	}
	return lines
}

// excerpt returns the lines that belong beside a finding. The deploy's own steps stand out.
func excerpt(s *result.Summary, e *result.Excerpt) []Cell {
	if e == nil {
		return nil
	}
	var lines []Cell
	for _, line := range e.Lines {
		if line.Source == result.DeploySource {
			lines = append(lines, plain(datedLine(s, line)))
		} else if e.New == nil || line.Text != e.New.Text {
			lines = append(lines, quiet(datedLine(s, line)))
		}
	}
	if e.New != nil {
		lines = append(lines, plain(datedLine(s, *e.New)))
	}
	return lines
}

func deployFailed(d *result.Deploy) bool {
	return d != nil && (d.TimedOut || d.ExitCode == nil || *d.ExitCode != 0)
}

func deployOutput(s *result.Summary) Listing {
	deploy := Listing{Title: "The deploy command's output", Open: deployFailed(s.Deploy)}
	for _, line := range s.Output {
		if line.Source == result.DeploySource {
			deploy.Lines = append(deploy.Lines, datedLine(s, line))
		}
	}
	if len(deploy.Lines) == 0 && s.Deploy != nil { // a log of version 1 has only the end, and no times
		deploy.Title = "The end of the deploy command's output"
		deploy.Lines = strings.FieldsFunc(spaced(s.Deploy.Output), func(r rune) bool { return r == '\n' || r == '\r' })
	}
	return deploy
}

// outputBlocks list what the commands printed. Outside a page, there is room
// only for the last words of a deploy command that failed.
func outputBlocks(s *result.Summary) []Block {
	deploy := deployOutput(s)
	all := Listing{Title: "What the commands printed", Open: deploy.Open}
	for _, line := range s.Output {
		if line.Dropped > 0 {
			all.Lines = append(all.Lines, "… "+human.Plural(line.Dropped, "line")+" left out")
		}
		all.Lines = append(all.Lines, datedLine(s, line))
	}
	if len(s.Start.Criteria.Follows) == 0 && len(all.Lines) > 0 {
		all.Title = deploy.Title
	}
	if all.empty() {
		all = deploy
	}
	blocks := []Block{from(Page, all)}
	if deploy.Open {
		blocks = slices.Insert(blocks, 0, upTo(Document, deploy))
	}
	return blocks
}
