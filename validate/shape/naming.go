package shape

import (
	"strings"

	"github.com/loadcheck/loadcheck/validate/history"
)

// No spelling tells the field "price" from the user "alice", so the history knows paths by number. The rule for
// writing a key is that it has behaved as a field does, and that there is something to report about it: it was in
// every answer, and then it, or something under it, changed.

// sightingsToRedeem is how many answers in a row a key that has been missing must be in to count as always there.
const sightingsToRedeem = 100

// fieldHistory is what one path has held.
type fieldHistory struct {
	usual    history.Types // in its first sightings
	streak   int           // sightings since it was last missing
	optional bool          // it has been missing
	late     bool          // its object had been seen without it before it first came

	previous history.Types
	unusual  int // answers in a row that had none of the usual types
	named    bool
}

func (h *fieldHistory) isSteady() bool {
	return h.streak >= sightingsToRedeem || h.streak >= history.MinSightings && !h.optional
}

// note takes the answer in hand, and reports whether the field's path is to be written with it.
func (f *field) note(as role) (write bool) {
	if f.types == 0 {
		return false
	}
	h := &f.past
	if as.judged {
		// It is written again with each change, since a history may be cut into episodes.
		write = h.named && f.types != h.previous
		h.previous = f.types
		if h.unusual++; f.types&h.usual != 0 || !h.isSteady() {
			h.unusual = 0
		}
		if !h.named && f.hasChanged() {
			h.named, write = true, true
		}
	}
	switch {
	case !as.teaches || h.isSteady():
	case f.types&history.TypeMissing != 0:
		h.usual, h.streak, h.optional = 0, 0, true
	default:
		h.usual |= f.types
		h.streak++
	}
	return write
}

// hasChanged asks more of a key whose siblings come and go, as the users in a map do.
func (f *field) hasChanged() bool {
	if f.isKey() && f.parent.keys.mayBeMap() {
		return f.past.unusual >= history.MinSightings && !f.past.late
	}
	return f.past.unusual > 0
}

// path returns a path such as "items[].price". A key on the way that may be a map's is left out.
func (f *field) path() string {
	if f.parent == nil {
		return history.WholeAnswer
	}
	path := ""
	for at := f; at.parent != nil; at = at.parent {
		keys := &at.parent.keys
		switch {
		case at.step == anyItem:
			path = anyItem + path
		case keys.isMap || keys.mayBeMap() && (at.past.late || at.past.optional):
			path = "." + anyKey + path
		default:
			path = "." + at.step + path
		}
	}
	return strings.TrimPrefix(path, ".")
}
