package verdict

import "time"

const (
	maxVersions = 100
	// A version has come back if it was gone for this long and this many
	// responses, and for goneFactor times more than ever before. The last
	// replica of a rollout answers seldom, but it thins out by degrees.
	goneAtLeast   = 500 * time.Millisecond
	goneResponses = 10
	goneFactor    = 8
)

// versionState gathers a Version.
type versionState struct {
	Version
	rank     int   // in order of first appearance
	position int64 // among the responses with a version, of its latest
	widest   int64 // the most responses between two of its own

	replaced  *versionState // the version that it first took over from
	arrived   Millis        // when it did
	answered  Millis        // its earliest answer
	gone      Millis        // its last answer before it first came back
	back      Millis        // when it first came back
	comebacks int
}

// versionLog follows which versions answer.
type versionLog struct {
	list      []*versionState
	byName    map[string]*versionState
	latest    *versionState
	responses int64
	overflow  bool

	classes              byClass[string]
	previous, lastChange string

	// The expected version is followed apart from the list, which may be full.
	expect          string
	expected, other sightings
	lastOther       string
}

// add reports whether p shows a change of version. Classes may reach different
// services, so each class's version is compared with its own last.
func (l *versionLog) add(r *request) (changed bool) {
	name, was := r.version, *l.classes.of(r.class)
	if name == l.expect {
		l.expected.add(r.due)
	} else {
		l.other.add(r.due)
		l.lastOther = name
	}
	l.responses++
	switched := was != "" && was != name
	if v := l.find(r); v != nil {
		if switched {
			l.noteSwitch(v, l.byName[was], Millis(r.due))
		}
		if v.Count > 0 {
			v.widest = max(v.widest, l.responses-v.position)
		}
		v.answered = min(v.answered, Millis(r.ended()))
		v.Last, v.Count, v.position = Millis(r.due), v.Count+1, l.responses
	}
	// A rare class learns late of a change that the others have long shown.
	changed = switched && (name != l.previous || name != l.lastChange)
	if changed {
		l.lastChange = name
	}
	*l.classes.of(r.class), l.previous = name, name
	return changed
}

func (l *versionLog) find(r *request) *versionState {
	name := r.version
	if l.latest != nil && l.latest.Version.Version == name {
		return l.latest
	}
	v := l.byName[name]
	switch {
	case v != nil:
	case len(l.list) < maxVersions || name == l.expect:
		v = &versionState{Version: Version{Version: name, First: Millis(r.due)}, answered: Millis(r.ended()), rank: len(l.list), widest: 1}
		l.list, l.byName[name] = append(l.list, v), v
	default:
		l.overflow = true
	}
	l.latest = v
	return v
}

func (l *versionLog) noteSwitch(to, from *versionState, at Millis) {
	switch {
	case from == nil:
	case to.rank > from.rank:
		if to.replaced == nil {
			to.replaced, to.arrived = from, at
		}
	case at-to.Last >= Millis(goneAtLeast) && l.responses-to.position > max(goneResponses, goneFactor*to.widest):
		if to.comebacks++; to.comebacks == 1 {
			to.gone, to.back = to.Last, at
		}
	}
}

func (l *versionLog) figures() []Version {
	versions := make([]Version, len(l.list))
	for i, v := range l.list {
		versions[i] = v.Version
	}
	return versions
}
