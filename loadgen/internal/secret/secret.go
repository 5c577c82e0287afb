// Package secret blanks a run's credentials in text that others wrote: a server
// may echo them, and a deploy script may print them.
package secret

import (
	"slices"
	"strings"
	"sync"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const (
	// Blanking anything shorter would mangle text and protect nothing.
	minLength = 4
	blank     = "***"
	// Of the secrets that a run learns as it goes, at least this many of the
	// newest are kept.
	maxLearned = 100_000
	// Scrub leaves this many bytes of a text.
	maxScrubbed = 240
)

// Set is a set of secrets. The zero value is empty, and it is safe for
// concurrent use.
type Set struct {
	// Spared is a text that is shown anyway, so that its parts are no secrets. It
	// must be set before the first is added.
	Spared string

	mu    sync.RWMutex
	fixed index
	// When newer is full it replaces older, whose secrets are forgotten.
	newer, older index
}

// Add adds secrets for good.
func (s *Set) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if s.worthHiding(secret) {
			s.fixed.add(secret)
		}
	}
}

// Learn adds secrets of which there may be no end, such as session cookies. The
// oldest are forgotten in time.
func (s *Set) Learn(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if len(s.newer.secrets) == maxLearned {
			s.older, s.newer = s.newer, index{}
		}
		if s.worthHiding(secret) {
			s.newer.add(strings.Clone(secret))
		}
	}
}

func (s *Set) worthHiding(secret string) bool {
	return len(secret) >= minLength && !strings.Contains(s.Spared, secret)
}

// Scrub makes a server's text fit to keep: blanked, and then cut short. In the
// other order, a secret that was cut would not be recognised.
func (s *Set) Scrub(text string) string {
	return strings.Clone(safetext.Clip(s.Blank(text), maxScrubbed))
}

// Blank replaces every secret in text, however it is escaped. A nil Set has none.
func (s *Set) Blank(text string) string {
	if s == nil {
		return text
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.fixed.secrets)+len(s.newer.secrets)+len(s.older.secrets) == 0 {
		return text
	}
	var found []span
	for reading := range readings(text) {
		for at := range len(reading.text) - minLength + 1 {
			rest := reading.text[at:]
			if length := max(s.fixed.match(rest), s.newer.match(rest), s.older.match(rest)); length > 0 {
				found = append(found, reading.source(span{at, at + length}))
			}
		}
	}
	return blankSpans(text, found)
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// blankSpans replaces each span, or each run of spans that overlap, by one blank.
func blankSpans(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span.start >= done {
			out.WriteString(text[done:span.start])
			out.WriteString(blank)
		}
		done = max(done, span.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

// index finds secrets in a time that does not grow with their number.
type index struct {
	secrets map[string]bool
	lengths map[string][]int // of the secrets that begin with these minLength bytes
}

func (x *index) add(secret string) {
	if x.secrets == nil {
		x.secrets, x.lengths = map[string]bool{}, map[string][]int{}
	}
	x.secrets[secret] = true
	if start := secret[:minLength]; !slices.Contains(x.lengths[start], len(secret)) {
		x.lengths[start] = append(x.lengths[start], len(secret))
	}
}

// match returns the length of the longest secret that text begins with, or zero.
func (x *index) match(text string) int {
	longest := 0
	for _, length := range x.lengths[text[:minLength]] {
		if length > longest && length <= len(text) && x.secrets[text[:length]] {
			longest = length
		}
	}
	return longest
}
