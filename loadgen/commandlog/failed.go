package commandlog

import (
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Reports show the first requests that failed in each way, so those are the ids worth looking for.
	idsPerKind = 1000
	maxKinds   = 64
	linesPerID = 5

	// An id is a UUID, whose first dash comes after eight digits.
	idLength  = 36
	firstDash = 8
)

// failedIDs recognises the lines that hold the id of a failed request.
type failedIDs struct {
	count  int64
	latest time.Duration // when the last one failed

	perKind   map[failureKind]int
	linesLeft map[string]int // by id
}

type failureKind struct {
	reason history.Reason
	cause  history.Cause
	status int
}

func (f *failedIDs) note(r *history.Record) {
	if r.Outcome == history.OK || r.Outcome == history.Unsent {
		return
	}
	if f.count == 0 {
		f.perKind, f.linesLeft = map[failureKind]int{}, map[string]int{}
	}
	f.count++
	f.latest = max(f.latest, r.Due+r.Latency)
	kind := failureKind{r.Reason, r.Cause, r.Status}
	if seen := f.perKind[kind]; seen < idsPerKind && (seen > 0 || len(f.perKind) < maxKinds) {
		f.perKind[kind]++
		f.linesLeft[strings.Clone(r.ID)] = linesPerID
	}
}

// find returns the first id in text of a failed request that has lines left, or "".
func (f *failedIDs) find(text string) string {
	for from := firstDash; f.count > 0 && from < len(text); {
		dash := strings.IndexByte(text[from:], '-')
		start := from + dash - firstDash
		if dash < 0 || start+idLength > len(text) {
			break
		}
		if id := text[start : start+idLength]; id[13] == '-' && id[23] == '-' && f.linesLeft[id] > 0 {
			return id
		}
		from += dash + 1
	}
	return ""
}

// claim reports whether a line is to be kept for the id that it holds.
func (f *failedIDs) claim(line string) bool {
	id := f.find(line)
	if id != "" {
		f.linesLeft[strings.Clone(id)]-- // a map keeps the key that it is given, and this one is part of a chunk
	}
	return id != ""
}
