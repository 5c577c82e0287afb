package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Brief is a run in a few lines, to be read at a glance. Each thing stands in it once.
type Brief struct {
	Subject string
	Figures []Block
	// Story is what happened that did no harm, and Unchecked what the run did not look at, the most valuable first.
	// A terminal draws as much of each as fits one line.
	Story, Unchecked []Cell
	Warnings         []string
	Verdict          Cell
	Points           []Point // the first is the headline
	Notice           string
}

// Point is one thing that the verdict rests on.
type Point struct {
	Text     string
	Evidence []Cell // a line each, which may be clipped
	Output   []Cell // what commands printed, likewise
	Next     string
	Fix      []string // lines of a manifest
}

// So many of each are in a Brief.
const (
	briefClasses  = 6
	briefPoints   = 5
	briefWarnings = 2
)

// Briefly returns the short form of a run's report.
func Briefly(s *result.Summary) *Brief {
	b := &Brief{
		Subject: subject(s), Story: briefStory(s), Unchecked: briefUnchecked(s), Verdict: Verdict(s.Verdict),
		Points: points(s), Notice: ifTrue(DemoNotice, s.Start.Load.Demo),
	}
	b.Warnings = warnings(s)
	if s.Verdict == result.Pass {
		b.Warnings = slices.Concat(reasons(s), b.Warnings)
	}
	if over := len(b.Warnings) - briefWarnings; over > 0 {
		b.Warnings = b.Warnings[:briefWarnings]
		b.Warnings[briefWarnings-1] += " (and " + human.Count(over) + " more in -v)"
	}
	blocks := []Block{briefCounts(s)}
	if s.BackgroundErrors == nil {
		blocks = append(blocks, latencyTable(s), shardTable(s), histograms(s))
	} else {
		blocks = append(blocks, baselineTable(s).atMost(briefClasses)...)
	}
	line := timeline(s)
	if len(line.Rows) > 1 && s.BackgroundErrors != nil && len(s.Stalls) == 0 {
		line.Rows = slices.DeleteFunc(line.Rows, func(row Row) bool { return row.Name == slowestRow })
	}
	b.Figures = slices.DeleteFunc(append(blocks, line), Block.empty)
	return b
}

func briefCounts(s *result.Summary) (facts Facts) {
	if c := s.Counts; c.Scheduled > 0 || s.Streams == nil {
		counts := []Cell{plain(human.Count(c.Started()) + " sent"), tally(c.Errors(), " failed", Bad)}
		if n := s.BackgroundErrors; n != nil && *n > 0 {
			counts[1].Text += " (" + human.Count(*n) + " as before)"
		}
		if c.Unsent > 0 {
			counts = append(counts, tally(c.Unsent, " unsent", Warn))
		}
		if conns := s.Connections; conns.Opened+conns.Reused > 0 {
			counts = append(counts, plain(human.Count(conns.Reused)+" on reused connections"))
		}
		facts = append(facts, Fact{"Requests", counts})
	}
	var kept []Cell
	add := func(all int64, noun string, harmed int64, how string) {
		cell := plain(human.Plural(all, noun))
		if harmed > 0 {
			cell = Cell{Text: cell.Text + " (" + human.Count(harmed) + " " + how + ")", Tone: Bad}
		}
		kept = append(kept, cell)
	}
	if u := s.Sessions; u != nil {
		add(u.Users, "session", u.Lost, "lost")
	}
	if j := s.Journeys; j != nil {
		add(j.Started, "journey", j.Broken, "broken")
	}
	if w := s.Writes; w != nil {
		add(w.Acknowledged, "write", cmp.Or(w.Lost, w.Duplicated), cmp.Or(ifTrue("lost", w.Lost > 0), "stored twice"))
	}
	if a := s.Assets; a != nil {
		add(a.Checked, "asset", a.Broken, "broken")
	}
	if t := s.Streams; t != nil {
		add(int64(t.Wanted), "stream", t.Cut+t.Silent, "cuts")
	}
	if len(kept) > 0 {
		facts = append(facts, Fact{"Followed", kept})
	}
	return facts
}

var afterthought = regexp.MustCompile(`[;,:] | \(|$`)

// briefStory has the changes of version and the like that did no harm, each in a few words.
func briefStory(s *result.Summary) (story []Cell) {
	told := []result.EventKind{result.EventVersion, result.EventStream, result.EventSession}
	if len(s.Versions) < 2 {
		told = append(told, result.EventInstance)
	}
	for _, event := range s.Story {
		if !event.Harm && slices.Contains(told, event.Kind) {
			text := event.Text[:afterthought.FindStringIndex(event.Text)[0]]
			story = append(story, plain(text+" at "+clock{s}.rough(event.At)))
		}
	}
	return story
}

// briefNames stand for what every deploy check may leave unchecked.
var briefNames = map[result.Kind]string{
	"change_unchecked":          "that it took effect",
	"rollout_unchecked":         "every replica's version",
	"stability_unchecked":       "that it stays up",
	"restarts_unchecked":        "crash loops",
	"messages_unchecked":        "lost messages",
	"stalls_unchecked":          "stalls of slow requests",
	"draining_unchecked":        "slow requests in flight",
	"new_connections_unchecked": "new connections",
}

func briefUnchecked(s *result.Summary) (cells []Cell) {
	for i, unchecked := range s.NotChecked {
		text, _, _ := strings.Cut(unchecked.What, ": ")
		if !strings.Contains(text, " ") { // it is only a name, as of a class
			text = unchecked.What
		}
		text = cmp.Or(briefNames[unchecked.Kind], text)
		if flag, _, _ := strings.Cut(unchecked.Flag, " "); i == 0 && strings.HasPrefix(flag, "--") {
			text += " (" + strings.TrimSuffix(flag, ",") + ")"
		}
		cells = append(cells, quiet(text))
	}
	return cells
}

// points returns the headline with its evidence, and each further finding that decided the verdict.
func points(s *result.Summary) []Point {
	if s.Verdict == result.Pass {
		return []Point{{Text: s.Headline}}
	}
	var points []Point
	for _, f := range s.Findings {
		if string(f.Level) != string(s.Verdict) {
			continue
		}
		point := Point{Text: f.Text, Evidence: Cells(Plain, brokenGates(s, f)...), Next: f.Next, Fix: fixLines(f)}
		saysTheSame := func(p Point) bool { return strings.Contains(p.Next, remedy(f.Next)) }
		if slices.ContainsFunc(points, saysTheSame) && f.Fix == "" {
			point.Next = ""
		}
		points = append(points, point)
	}
	lines, output := evidence(s, s.Findings[0])
	points[0].Evidence, points[0].Output = append(points[0].Evidence, lines...), output
	if over := len(points) - briefPoints; over > 0 {
		points = append(points[:briefPoints], Point{Text: "and " + human.Count(over) + " more in -v"})
	}
	return points
}

// remedy returns the sentence of a next step that says what to change, which follows the one on the cause.
func remedy(next string) string {
	next, _, _ = strings.Cut(next, " See docs/")
	if _, rest, found := strings.Cut(next, ". "); found {
		return rest
	}
	return next
}

// evidence says when a finding's harm came, with an example of it and what the commands printed then.
func evidence(s *result.Summary, f result.Finding) (lines, output []Cell) {
	if deployFailed(s.Deploy) && strings.HasPrefix(string(f.Kind), "deploy_") {
		printed := deployOutput(s).Lines
		return nil, Cells(Plain, printed[max(0, len(printed)-3):]...)
	}
	e := f.Evidence
	if e == nil {
		return nil, nil
	}
	c := clock{s}
	when := "first at " + cmp.Or(c.wall(e.At), c.offset(e.At))
	if e.ID != "" {
		when += ", id " + e.ID
	} else if c.wall(e.At) != "" {
		when += " (" + c.rough(e.At) + ")"
	}
	lines = Cells(Quiet, when)
	if e.Detail != "" {
		lines = append(lines, plain(e.Detail))
	}
	return lines, tellingLines(s, e.Output)
}
