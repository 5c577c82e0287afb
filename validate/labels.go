package validate

import (
	"strings"
	"unsafe"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const maxLabel = 200

// view reads b as a string without copying it. The string must not outlive
// the call that was lent b.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// labels remembers the last few versions and instance ids, which most
// responses repeat, so that keeping one seldom allocates.
type labels struct {
	redact func(string) string
	recent [8]struct{ text, label string }
	next   int
}

func (l *labels) get(text string) string {
	for i := range l.recent {
		if l.recent[i].text == text {
			return l.recent[i].label
		}
	}
	text = strings.Clone(text)
	label := text
	if l.redact != nil {
		label = l.redact(text)
	}
	label = safetext.Clip(label, maxLabel)
	if len(text) <= maxLabel {
		l.recent[l.next].text, l.recent[l.next].label = text, label
		l.next = (l.next + 1) % len(l.recent)
	}
	return label
}
