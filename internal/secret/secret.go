// Package secret finds the credentials in requests and commands, and redacts them in text that others wrote: a server
// may echo them, and a script or a log may print them.
package secret

import (
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
)

// Mask stands in place of a secret.
const Mask = "***"

const (
	// Redacting anything shorter would mangle text and protect nothing.
	minLength = 4
	// This many of a secret's random characters give it away when the rest has been cut off.
	fragmentLength = 12
	// So do this many from its start, even if they are words.
	prefixLength = 24
	// Of the secrets that a run learns as it goes, at least this many of the newest are kept. Each is known by so
	// many fragments from its start, and by its last.
	maxLearned, learnedFragments = 50_000, 2
	// Scrub leaves this many bytes of a text.
	maxScrubbed = 240
	// A secret is found anywhere if escaping has made it no more than this many times as long.
	maxGrowth = 40
	minWindow = 4 << 10
)

// Redactor is a set of secrets. The zero value is empty, and it is safe for concurrent use.
type Redactor struct {
	// Allowlist is a text that is shown anyway, so that its parts are no secrets. Set it before adding any.
	Allowlist string

	mu    sync.RWMutex
	fixed index
	// When newer is full it replaces older, whose secrets are forgotten.
	newer, older index
	longest      int // of all secrets
}

// Add adds secrets for good.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		r.insert(&r.fixed, secret, math.MaxInt)
	}
}

// Learn adds secrets of which there may be no end, such as session cookies. Those that have not been learned again for
// longest are forgotten in time.
func (r *Redactor) Learn(secrets ...string) {
	r.mu.RLock()
	anyNew := slices.ContainsFunc(secrets, r.newer.lacks)
	r.mu.RUnlock()
	if !anyNew {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		if r.newer.count >= maxLearned {
			r.older, r.newer = r.newer, index{}
		}
		r.insert(&r.newer, secret, learnedFragments)
	}
}

// insert adds a secret as it was sent, and as a server may have unescaped it.
func (r *Redactor) insert(x *index, secret string, maxFragments int) {
	if !x.lacks(secret) {
		return
	}
	r.longest = max(r.longest, len(secret))
	for _, form := range Unescaped(secret) {
		if len(form) < minLength || strings.Contains(r.Allowlist, form) {
			continue
		}
		x.addWhole(form)
		all := fragments(form)
		for i, part := range all {
			if (i < maxFragments || i == len(all)-1) && !strings.Contains(r.Allowlist, part) {
				x.hashes[hash(fragment, part)] = struct{}{}
			}
		}
	}
}

// Redact masks every secret in text, however it is escaped or encoded, and whatever was left of one that was cut. A
// nil Redactor has no secrets.
func (r *Redactor) Redact(text string) string { return mask(text, r.find(text, len(text), true)) }

// RedactWhole leaves a mere part of a secret alone. It is for a version, which may be a part of a variable's value.
func (r *Redactor) RedactWhole(text string) string { return mask(text, r.find(text, len(text), false)) }

// Scrub makes a server's text fit to keep: redacted of these secrets and the others, and only then cut short.
func (r *Redactor) Scrub(text string, others ...*Redactor) string {
	shown := min(len(text), 4*maxScrubbed)
	found := r.find(text, shown, true)
	for _, other := range others {
		found = append(found, other.find(text, shown, true)...)
	}
	redacted := mask(text[:shown], found)
	if shown < len(text) || len(redacted) > maxScrubbed {
		redacted = strings.ToValidUTF8(redacted[:min(len(redacted), maxScrubbed)], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(redacted, "\uFFFD"))
}

// find returns where the secrets are that begin in the first limit bytes of text.
func (r *Redactor) find(text string, limit int, orFragments bool) []span {
	if r == nil || len(text) < minLength {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.longest == 0 {
		return nil
	}
	// A long text is read in windows that overlap, since each decoding takes memory.
	overlap := maxGrowth * r.longest
	step := max(minWindow, overlap)
	var found []span
	for start := 0; start < limit; start += step {
		end := min(start+step, limit) + overlap
		for decoding := range decodings(text[start:min(end, len(text))]) {
			for _, x := range []*index{&r.fixed, &r.newer, &r.older} {
				for match := range x.matches(decoding.text, orFragments) {
					match = decoding.source(match)
					found = append(found, span{start + match.start, start + match.end})
				}
			}
		}
	}
	return slices.DeleteFunc(found, func(match span) bool { return match.start >= limit })
}

// Overlaps reports whether a short text has enough in common with another to repeat a secret from it.
func Overlaps(short, other string) bool {
	for at := 0; at+minLength <= len(short); at++ {
		if strings.Contains(other, short[at:at+minLength]) {
			return true
		}
	}
	return false
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// mask replaces each span, or each run of spans that overlap, by one Mask.
func mask(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span.start >= done {
			out.WriteString(text[done:span.start] + Mask)
		}
		done = max(done, span.end)
	}
	return out.String() + text[min(done, len(text)):]
}

// runs yields each longest run of bytes that are in a class.
func runs(text string, in func(byte) bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at < len(text); at++ {
			start := at
			for at < len(text) && in(text[at]) {
				at++
			}
			if at > start && !yield(span{start, at}) {
				return
			}
		}
	}
}
