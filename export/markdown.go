package export

import (
	"io"
	"slices"

	"github.com/loadcheck/loadcheck/internal/report/markdown"
	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// These keep the text within what a pull request's comment may hold.
const (
	markdownStory    = 30
	markdownFailures = 20
	markdownIDBytes  = 200
	markdownOutput   = 20
)

// WriteMarkdown writes the summary for a CI job's page or a pull request.
func WriteMarkdown(w io.Writer, s *verdict.Summary) error {
	var d markdown.Document
	d.Title("loadcheck", present.Verdict(s.Verdict))
	d.Paragraph("Target: " + present.Subject(s))
	lead := markdown.Items("", present.Why(s))
	if s.Start.Load.Demo {
		lead = append(lead, markdown.Item{Lead: present.DemoNotice})
	}
	d.List(slices.Concat(lead, markdown.Items("Warning:", present.Warnings(s)))...)
	markdownEvents(&d, s)

	d.Heading("Figures")
	facts := markdown.Facts(present.Facts(s))
	if note := s.Retries.SuspectedNote; note != "" {
		facts = append(facts, markdown.Item{Text: note})
	}
	for _, grade := range present.Grades(s.Retries) {
		if len(grade.IDs) > 0 {
			facts = append(facts, markdown.Item{Lead: "Ids " + grade.Name + ":", Text: grade.Named(markdownIDBytes)})
		}
	}
	d.List(facts...)
	d.Table(present.Latency(s))
	d.Table(present.Phases(s))
	d.Table(present.Shards(s))
	d.Table(present.Gates(s))
	if len(s.Caveats) > 0 {
		d.Heading("What this run could not have seen")
		d.List(markdown.Items("", s.Caveats)...)
	}
	_, err := d.WriteTo(w)
	return err
}

func markdownEvents(d *markdown.Document, s *verdict.Summary) {
	if len(s.Story) > 0 {
		d.Heading("What happened")
		story := present.Table{Columns: []present.Column{{Name: "When"}, {Name: present.ClockNote(s), Words: true}}}
		for _, moment := range present.Story(s, markdownStory) {
			story.Rows = append(story.Rows, []present.Cell{{Text: moment.When}, moment.Cell})
		}
		d.Table(story)
	}
	if failures := present.Failures(s); len(failures) > 0 {
		d.Heading("Failures")
		var items []markdown.Item
		for _, f := range failures[:min(len(failures), markdownFailures)] {
			items = append(items, markdown.Item{Lead: f.Title.Text, Below: []string{f.Example, f.Detail, f.Advice}})
		}
		if more := len(failures) - len(items); more > 0 {
			items = append(items, markdown.Item{Text: "and " + human.Plural(more, "rarer kind")})
		}
		d.List(items...)
	}
	if output := present.DeployOutput(s, markdownOutput); len(output) > 0 {
		d.Heading("The deploy command's last output")
		d.Code(output)
	}
}

// WriteComparisonMarkdown writes what changed between two sets of runs, for a
// CI job's page or a pull request.
func WriteComparisonMarkdown(w io.Writer, c *verdict.Comparison) error {
	var d markdown.Document
	d.Title("loadcheck compare", present.Verdict(c.Verdict))
	d.List(slices.Concat(markdown.Items("", present.ComparisonWhy(c)), markdown.Items("Warning:", c.Warnings))...)
	d.Table(present.Changes(c))
	d.List(markdown.Facts(present.ComparisonFacts(c))...)
	if len(c.Caveats) > 0 {
		d.Heading("What these runs cannot show")
		d.List(markdown.Items("", c.Caveats)...)
	}
	_, err := d.WriteTo(w)
	return err
}
