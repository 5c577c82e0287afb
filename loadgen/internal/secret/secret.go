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
	// A secret is found anywhere if escaping has made it no more than this many times as long.
	maxGrowth = 40
	minPart   = 4 << 10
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
	longest      int // of all secrets
}

// Add adds secrets for good.
func (s *Set) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if s.worthHiding(secret) {
			s.fixed.add(secret)
			s.longest = max(s.longest, len(secret))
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
			s.longest = max(s.longest, len(secret))
		}
	}
}

func (s *Set) worthHiding(secret string) bool {
	return len(secret) >= minLength && !strings.Contains(s.Spared, secret)
}

// Scrub makes a server's text fit to keep: blanked, and then cut short. In the
// other order, a secret that was cut would not be recognised. The secrets of the
// other sets are blanked too.
func (s *Set) Scrub(text string, others ...*Set) string {
	shown := min(len(text), 4*maxScrubbed)
	found := s.find(text, shown)
	for _, other := range others {
		found = append(found, other.find(text, shown)...)
	}
	blanked := blankSpans(text[:shown], found)
	if shown < len(text) {
		blanked += "…"
	}
	return strings.Clone(safetext.Clip(blanked, maxScrubbed))
}

// Blank replaces every secret in text, however it is escaped. A nil Set has none.
func (s *Set) Blank(text string) string { return blankSpans(text, s.find(text, len(text))) }

// find returns where the secrets are that begin in the first limit bytes of text.
func (s *Set) find(text string, limit int) []span {
	if s == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.longest == 0 {
		return nil
	}
	// A long text is read in parts that overlap, since each reading takes memory.
	overlap := maxGrowth * s.longest
	step := max(minPart, overlap)
	var found []span
	for start := 0; start < limit; start += step {
		end := min(start+step, limit) + overlap
		for r := range readings(text[start:min(end, len(text))]) {
			found = s.appendMatches(found, r, start)
		}
	}
	return slices.DeleteFunc(found, func(match span) bool { return match.start >= limit })
}

// appendMatches appends where the secrets are in a reading of the text from offset.
func (s *Set) appendMatches(found []span, r reading, offset int) []span {
	for at := range len(r.text) - minLength + 1 {
		rest := r.text[at:]
		if length := max(s.fixed.match(rest), s.newer.match(rest), s.older.match(rest)); length > 0 {
			match := r.source(span{at, at + length})
			found = append(found, span{offset + match.start, offset + match.end})
		}
	}
	return found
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
	out.WriteString(text[min(done, len(text)):])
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
