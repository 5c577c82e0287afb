package verdict

import (
	"time"
)

// streak is an unbroken series of sightings of one version.
type streak struct {
	version    string
	seen       sightings
	onNewConns int64
	// blind are the answers meanwhile that should have named a version, and did not.
	blind sightings
}

// streaks follows the version that is answering now, and how far its present
// streak can be trusted.
type streaks struct {
	current, previous streak
	// absences holds each version's longest earlier streak that lay between
	// sightings of other versions. That is how long those have stayed unseen
	// and still come back.
	absences map[string]int64
}

func (l *streaks) add(name string, s sighting, mustKeep bool) {
	if name != l.current.version {
		ended := l.current
		_, known := l.absences[ended.version]
		if l.previous.version != "" && (known || len(l.absences) < maxVersions) {
			l.absences[ended.version] = max(l.absences[ended.version], ended.seen.count)
		}
		if _, known := l.absences[name]; mustKeep && !known {
			l.absences[name] = 0
		}
		l.previous, l.current = ended, streak{version: name}
	}
	l.current.seen.add(s.due)
	if s.onNewConn {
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

// blindShare is the share of answers that could have been from another version.
// It is zero if the last of them came before a time.
func (s streak) blindShare(since time.Duration) float64 {
	if !s.blind.since(since) {
		return 0
	}
	return float64(s.blind.count) / float64(s.blind.count+s.seen.count)
}

// usualGap is the mean time between the streak's sightings.
func (s streak) usualGap() time.Duration {
	return (s.seen.last - s.seen.first) / time.Duration(max(1, s.seen.count-1))
}
