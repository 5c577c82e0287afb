package verdict

import (
	"regexp"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// A message may be the cause of trouble that comes up to this long after it, or may be printed this long after.
	causeReach  = result.Millis(10 * time.Second)
	effectReach = result.Millis(time.Second)
)

var (
	// variable matches what differs between two lines of one message: any word with a digit, such as a time or an id.
	variable = regexp.MustCompile(`[\w.:/+-]*\d[\w.:/+-]*`)
	// These rank messages. An exception with its text says more than a line that only sounds bad.
	exception = regexp.MustCompile(`\w(Error|Exception)\b.*: \S|^panic: |^FATAL\b`)
	alarming  = regexp.MustCompile(`(?i)error|exception|fatal|panic|fail|refused|denied|no such|timed? ?out|killed|crit`)
)

// message is a set of lines that a followed command printed, which differ only in their numbers.
type message struct {
	first result.Line
	count int64
}

// groupMessages returns the messages in the order of their first lines.
func groupMessages(lines []result.Line) (messages []message) {
	positions := map[string]int{}
	for _, line := range lines {
		if line.Source == result.DeploySource {
			continue
		}
		key := line.Source + variable.ReplaceAllString(line.Text, "")
		if _, known := positions[key]; !known {
			positions[key], messages = len(messages), append(messages, message{first: line})
		}
		messages[positions[key]].count++
	}
	return messages
}

func (m message) rank() int {
	switch {
	case exception.MatchString(m.first.Text):
		return 2
	case alarming.MatchString(m.first.Text):
		return 1
	default:
		return 0
	}
}

// newWith returns the most telling message that was first printed shortly before some trouble, or during it. Among
// alarming ones that is the most frequent, and among the others the last before the trouble.
func (l *outputLog) newWith(trouble result.Span, s *result.Summary) *result.Line {
	// What a command prints as the run begins is old, or comes all along.
	from := max(trouble.Start-causeReach, min(trouble.Start/2, effectReach))
	if s.Deploy != nil && s.Deploy.Start <= trouble.Start+effectReach {
		from = max(from, s.Deploy.Start)
	}
	var best *message
	for i, m := range l.messages {
		switch {
		case m.first.At < from || m.first.At > trouble.End+effectReach:
		case m.rank() == 0 && m.first.At > trouble.Start+result.Millis(printDelay):
		case best == nil || m.rank() > best.rank(), m.rank() == best.rank() && (m.rank() == 0 || m.count > best.count):
			best = &l.messages[i]
		}
	}
	if best == nil {
		return nil
	}
	line := best.first
	line.Count, line.Dropped = best.count, 0
	return &line
}
