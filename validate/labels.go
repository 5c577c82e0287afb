package validate

import (
	"strings"
	"unsafe"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// Longer text is not worth remembering on every connection.
const maxRemembered = 256

// view reads b as a string without copying it. The string must not be used
// after b has changed.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// labels turns versions, instance ids and server names into text that is safe to
// keep. It remembers the last few, which most responses repeat, so it seldom
// allocates.
type labels struct {
	redact func(string) string
	recent [8]struct{ text, label string }
	next   int
}

func (l *labels) get(text string) string {
	if text == "" {
		return ""
	}
	for i := range l.recent {
		if l.recent[i].text == text {
			return l.recent[i].label
		}
	}
	text = strings.Clone(text)
	label := safetext.Label(l.redact(text))
	if len(text) <= maxRemembered {
		l.recent[l.next].text, l.recent[l.next].label = text, label
		l.next = (l.next + 1) % len(l.recent)
	}
	return label
}
