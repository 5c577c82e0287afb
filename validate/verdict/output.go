package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	maxLinesKept  = 20_000 // past this, the middle of the output is thinned
	maxLinesShown = 1000
	maxLineLength = 500

	// So many lines are shown beside a finding, from at most this long before it.
	excerptLines = 3
	excerptReach = time.Minute
	// A line may be dated a little after it was printed.
	printDelay = 50 * time.Millisecond
)

var requestID = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// outputLog keeps the lines of the deploy command and of followed commands, and
// picks those that belong beside a finding. It judges nothing.
type outputLog struct {
	lines    []result.Line
	notes    []result.Line    // that a program put in the history
	byID     map[string][]int // the lines that hold each request id
	messages []message        // of the followed commands
	shown    map[int]bool     // the lines that stand in an excerpt
}

func (l *outputLog) add(m *history.Mark, start history.Start) {
	if m.Kind == history.Note && len(l.notes) < maxLinesShown {
		l.notes = append(l.notes, result.Line{At: result.Millis(m.At), Source: result.DeploySource, Text: m.Text})
	}
	printed, ok := m.Event.(*history.OutputLine)
	if !ok {
		return
	}
	line := result.Line{At: result.Millis(printed.Printed), Source: result.DeploySource, Dropped: printed.Dropped}
	line.Time = result.InstantOf(start, line.At)
	line.Text = safetext.Clip(m.Text, maxLineLength)
	if follows := start.Criteria.Follows; printed.Follow > 0 {
		line.Source = "followed command"
		if printed.Follow <= len(follows) {
			line.Source = follows[printed.Follow-1]
		}
	}
	if len(l.lines) == maxLinesKept {
		l.lines = thin(l.lines, maxLinesKept/4, nil)
	}
	l.lines = append(l.lines, line)
}

// thin keeps so many lines at each end, and those that must stay. Each line that
// is kept counts the ones dropped before it.
func thin(lines []result.Line, atEachEnd int, mustStay map[int]bool) []result.Line {
	kept := []result.Line{}
	var dropped int64
	for i, line := range lines {
		dropped += line.Dropped
		if i >= atEachEnd && i < len(lines)-atEachEnd && !mustStay[i] {
			dropped++
			continue
		}
		line.Dropped, dropped = dropped, 0
		kept = append(kept, line)
	}
	return kept
}

// index readies the log for excerpts, once all lines have come.
func (l *outputLog) index() {
	slices.SortStableFunc(l.lines, func(a, b result.Line) int { return cmp.Compare(a.At, b.At) })
	l.byID, l.shown = map[string][]int{}, map[int]bool{}
	l.messages = groupMessages(l.lines)
	for i, line := range l.lines {
		for _, id := range requestID.FindAllString(line.Text, -1) {
			l.byID[id] = append(l.byID[id], i)
		}
	}
}

// steps returns what the deploy said that it did, in order of time.
func (l *outputLog) steps() []result.Line {
	steps := slices.DeleteFunc(slices.Concat(l.notes, l.lines), func(line result.Line) bool {
		return line.Source != result.DeploySource
	})
	slices.SortStableFunc(steps, func(a, b result.Line) int { return cmp.Compare(a.At, b.At) })
	return steps
}

// before returns the last lines before a time, or nil. The deploy command's last
// line is always among them, since a followed log may be full of its effects.
func (l *outputLog) before(at result.Millis) *result.Excerpt {
	end := l.countBefore(at + result.Millis(printDelay))
	var picked []int
	hasDeploys := false
	for i := end - 1; i >= 0 && at-l.lines[i].At <= result.Millis(excerptReach); i-- {
		isDeploys := l.lines[i].Source == result.DeploySource
		if len(picked) < excerptLines || isDeploys && !hasDeploys {
			picked = append(picked, i)
			hasDeploys = hasDeploys || isDeploys
		}
	}
	slices.Reverse(picked)
	return l.excerpt(picked)
}

func (l *outputLog) countBefore(at result.Millis) int {
	n, _ := slices.BinarySearchFunc(l.lines, at, func(line result.Line, at result.Millis) int {
		return cmp.Compare(line.At, at)
	})
	return n
}

// around returns the lines that belong beside a stretch of trouble, or nil.
func (l *outputLog) around(trouble result.Span, s *result.Summary) *result.Excerpt {
	e := l.before(trouble.Start)
	if line := l.newWith(trouble, s); line != nil {
		e = cmp.Or(e, &result.Excerpt{})
		e.New = line
	}
	return e
}

// holding returns the first lines that hold one of the ids, or nil.
func (l *outputLog) holding(ids []string) *result.Excerpt {
	var picked []int
	for _, id := range ids {
		picked = append(picked, l.byID[id]...)
	}
	slices.Sort(picked)
	picked = slices.Compact(picked)
	return l.excerpt(picked[:min(len(picked), excerptLines)])
}

func (l *outputLog) excerpt(picked []int) *result.Excerpt {
	if len(picked) == 0 {
		return nil
	}
	e := &result.Excerpt{}
	for _, i := range picked {
		l.shown[i] = true
		e.Lines = append(e.Lines, l.lines[i])
	}
	return e
}

// fill comes after the story and the failures have been made.
func (l *outputLog) fill(s *result.Summary) {
	for i, event := range s.Story {
		if event.Harm || event.Kind == result.EventStall || event.Kind == result.EventInstance {
			s.Story[i].Output = l.around(result.Span{Start: event.At, End: max(event.At, event.End)}, s)
		}
	}
	for i, outage := range s.Outages[:min(len(s.Outages), timeline.MaxListed)] {
		s.Outages[i].Output = l.around(outage.Span, s)
	}
	s.Output = thin(l.lines, maxLinesShown/2, l.shown)
}
