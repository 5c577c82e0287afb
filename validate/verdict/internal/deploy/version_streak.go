package deploy

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
)

// streak is an unbroken series of answers of one version.
type streak struct {
	version    string
	seen       timeline.Occurrences
	onNewConns int64
	// unversioned are the answers meanwhile that should have named a version, and did not.
	unversioned timeline.Occurrences
}

// streaks follows the version that is answering now, and how far its present
// streak can be trusted.
type streaks struct {
	current, previous streak
	// absences holds each version's longest earlier streak that lay between
	// answers of other versions. That is how long those have stayed unseen
	// and still come back.
	absences map[string]int64
}

func (l *streaks) add(name string, s timeline.VersionAnswer, mustKeep bool) {
	if name != l.current.version {
		ended := l.current
		_, known := l.absences[ended.version]
		if l.previous.version != "" && (known || len(l.absences) < timeline.MaxVersions) {
			l.absences[ended.version] = max(l.absences[ended.version], ended.seen.Count)
		}
		if _, known := l.absences[name]; mustKeep && !known {
			l.absences[name] = 0
		}
		l.previous, l.current = ended, streak{version: name}
	}
	l.current.seen.Add(s.Due)
	if s.OnNewConn {
		l.current.onNewConns++
	}
}

// lastOther returns the latest streak of another version than this one. It is
// empty if there was none.
func (l *streaks) lastOther(name string) streak {
	if l.current.version == name {
		return l.previous
	}
	return l.current
}

// unversionedShare is the share of answers that could have been from another version.
// It is zero if the last of them came before a time.
func (s streak) unversionedShare(since time.Duration) float64 {
	if !s.unversioned.Since(since) {
		return 0
	}
	return float64(s.unversioned.Count) / float64(s.unversioned.Count+s.seen.Count)
}

// usualGap is the mean time between the streak's answers.
func (s streak) usualGap() time.Duration {
	return (s.seen.Last - s.seen.First) / time.Duration(max(1, s.seen.Count-1))
}
