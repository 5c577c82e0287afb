package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
)

// maxMarks is the most warnings, notes and faults that are kept, of each.
const maxMarks = 100

// markLog holds what a history's marks said.
type markLog struct {
	deploy           *Deploy
	gaveUp, failFast *history.Mark
	warnings         []string
	notes            []Event
	gaps             []string // why the history is not one whole run
	shardFaults      map[int]string
}

func (l *markLog) add(m history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		if l.deploy == nil {
			l.deploy = &Deploy{Start: Millis(m.At)}
		}
		l.deploy.Start = min(l.deploy.Start, Millis(m.At))
	case history.DeployEnd:
		l.endDeploy(m)
	case history.GaveUp:
		l.gaveUp = &m
	case history.FailFast:
		l.failFast = &m
	case history.Warning:
		l.warnings = appendNew(l.warnings, m.Text)
	case history.Note:
		l.notes = appendNew(l.notes, Event{Millis(m.At), EventNote, m.Text})
	case history.Incomplete:
		l.gaps = appendNew(l.gaps, m.Text)
	case history.ShardFault:
		if earlier := l.shardFaults[m.Shard]; earlier != "" && earlier != m.Text {
			m.Text = earlier + " and " + m.Text
		}
		l.shardFaults[m.Shard] = m.Text
	}
}

// endDeploy keeps the latest end and the first failure, since each shard of a
// merged run may have run the command.
func (l *markLog) endDeploy(m history.Mark) {
	if l.deploy == nil {
		l.deploy = &Deploy{Start: Millis(m.At)}
	}
	d := l.deploy
	if d.End == nil || d.succeeded() {
		d.ExitCode, d.TimedOut, d.Output = nil, m.TimedOut, m.Text
		if m.ExitCode >= 0 {
			d.ExitCode = &m.ExitCode
		}
	}
	if d.End == nil || Millis(m.At) > *d.End {
		d.End = new(Millis(m.At))
	}
}

func (d *Deploy) succeeded() bool { return d.ExitCode != nil && *d.ExitCode == 0 && !d.TimedOut }

// deployAt reports whether the deploy command had begun by t, and whether it
// was still running. A mark may come after a record of the same instant, so the
// answer for that instant is "not yet".
func (l *markLog) deployAt(t time.Duration) (begun, running bool) {
	if l.deploy == nil || Millis(t) <= l.deploy.Start {
		return false, false
	}
	return true, l.deploy.End == nil || Millis(t) <= *l.deploy.End
}

func appendNew[T comparable](list []T, item T) []T {
	if len(list) >= maxMarks || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
