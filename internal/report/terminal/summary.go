package terminal

import (
	"io"
	"strings"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	gutter = 10 // the width of the labels down the left
	dot    = " · "

	// Limits that keep a bad run near one screen. The other outputs hold the rest.
	maxStory       = 12
	maxExplained   = 5
	maxOutputLines = 5
	namedBytes     = 40
)

// A cutback is what the summary gives up to fit a short terminal. Each includes
// those before it. Counts, checks, events, warnings and the verdict always stay.
type cutback int

const (
	noGaps cutback = iota + 1
	noHistograms
	noPhases
	oneExplained
	noTimeline
)

// Summary writes a run's result. The verdict comes last, where the eye ends.
func Summary(w io.Writer, summary *verdict.Summary) error {
	s := newScreen(w)
	s.summaryThatFits(summary)
	return s.flush(w)
}

// summaryThatFits leaves a line for the prompt.
func (s *screen) summaryThatFits(run *verdict.Summary) {
	s.summary(run)
	for s.height > 0 && strings.Count(s.out.String(), "\n") >= s.height && s.cutback < noTimeline {
		s.cutback++
		s.out.Reset()
		s.summary(run)
	}
}

func label(text string) present.Cell { return toned(pad(text, gutter), strong) }

func (s *screen) summary(run *verdict.Summary) {
	s.say(label("Target"), plain(present.Subject(run)))
	s.facts(present.Facts(run))
	s.retryEvidence(run)
	s.gap()
	s.table(present.Latency(run))
	s.gap()
	if s.cutback < noPhases {
		s.table(present.Phases(run))
	}
	s.gap()
	s.table(present.Shards(run))
	s.gap()
	if s.cutback < noHistograms || len(run.Retries.Suspects) > 0 {
		s.histograms(run)
	}
	if s.cutback < noTimeline {
		s.timeline(run)
	}
	s.gap()
	s.story(run)
	s.failures(run)
	s.list("Output", present.Quiet, present.DeployOutput(run, maxOutputLines))
	if !caughtErrors(run) {
		s.list("Limits", present.Quiet, run.Caveats)
	}
	if s.cutback > noGaps {
		s.say(label(""), quiet("(shortened to fit this window; a pipe or --html shows all)"))
	}
	s.list("Warning", present.Warn, present.Warnings(run))
	s.gap()
	s.verdict(present.Verdict(run.Verdict), present.Why(run))
	if run.Start.Load.Demo {
		s.say(plain(""), toned(present.DemoNotice, present.Warn))
	}
}

// caughtErrors reports whether the run failed with errors to show. What else it
// might have missed then gives up its room on the screen to them.
func caughtErrors(run *verdict.Summary) bool {
	return run.Verdict == verdict.Fail && run.Counts.Errors() > 0
}

func (s *screen) facts(facts []present.Fact) {
	for _, fact := range facts {
		s.flow(label(fact.Label), dot, fact.Parts...)
	}
}

func (s *screen) list(name string, tone present.Tone, items []string) {
	for _, item := range items {
		s.say(label(name), toned(item, tone))
		name = ""
	}
}

func (s *screen) verdict(word present.Cell, why []string) {
	lead := toned(" "+word.Text+" ", badge+word.Tone)
	if !s.colour {
		lead.Text = word.Text + ":"
	}
	if len(why) == 0 {
		s.line(lead)
	}
	indent := widthOf(lead.Text) + 1
	for _, reason := range why {
		for _, piece := range wrap(reason, max(s.width-indent, 1)) {
			s.line(lead, spaces(indent-widthOf(lead.Text)), toned(piece, strong))
			lead = plain("")
		}
	}
}

func (s *screen) retryEvidence(run *verdict.Summary) {
	if note := run.Retries.SuspectedNote; note != "" && !caughtErrors(run) {
		s.say(label(""), quiet(note))
	}
	for _, grade := range present.Grades(run.Retries) {
		if len(grade.IDs) > 0 {
			s.say(label(""), quiet(grade.Name+": "+grade.Named(namedBytes)))
		}
	}
}

func (s *screen) story(run *verdict.Summary) {
	story := present.Story(run, maxStory)
	if len(story) == 0 {
		return
	}
	if run.Deploy != nil && run.Story[0].At < run.Deploy.Start {
		s.say(label("Story"), quiet(present.ClockNote(run)))
	}
	for _, moment := range story {
		s.say(quiet(stamp(moment.When)), moment.Cell)
	}
}

// stamp sets a time to the right of the gutter.
func stamp(when string) string { return spaces(gutter-1-widthOf(when)).Text + when + " " }

func (s *screen) failures(run *verdict.Summary) {
	failures := present.Failures(run)
	name, explained := "Failures", maxExplained
	if s.cutback >= oneExplained {
		explained = 1
	}
	for _, f := range failures[:min(len(failures), explained)] {
		s.flow(label(name), dot, f.Title, plain(f.Detail))
		s.say(spaces(gutter), quiet(f.Example))
		if f.Advice != "" {
			s.say(plain(spaces(gutter).Text+"→ "), plain(f.Advice))
		}
		name = ""
	}
	if len(failures) > explained {
		var rest []present.Cell
		for _, f := range failures[explained:] {
			rest = append(rest, f.Title)
		}
		s.flow(label(""), dot, rest...)
	}
}
