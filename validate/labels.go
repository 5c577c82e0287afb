package validate

import (
	"strings"
	"unsafe"

	"github.com/loadcheck/loadcheck/internal/safetext"
)

const maxLabel = 200

// view reads b as a string without copying it. The string must not outlive
// the call that was lent b.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// labels remembers the last few versions and instance ids, which most
// responses repeat, so that keeping one seldom allocates.
type labels struct {
	recent [8]string
	next   int
}

func (l *labels) get(text string) string {
	for _, label := range &l.recent {
		if label == text {
			return label
		}
	}
	label := strings.Clone(safetext.Clip(text, maxLabel))
	l.recent[l.next] = label
	l.next = (l.next + 1) % len(l.recent)
	return label
}
