package secret

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"
)

// index finds secrets in a time that does not grow with their number. It holds only hashes, so a long token takes no
// more memory than a short one.
type index struct {
	hashes  map[uint64]struct{}
	lengths []int // that any of the secrets has, in order
	count   int
}

// role says what a hash is of.
type role uint64

const (
	whole role = iota
	head       // the first minLength bytes
	prefix
	fragment
)

var seed = maphash.MakeSeed()

func hash(as role, text string) uint64 { return maphash.String(seed, text) + uint64(as) }

func (x *index) has(as role, text string) bool {
	_, found := x.hashes[hash(as, text)]
	return found
}

func (x *index) lacks(secret string) bool { return len(secret) >= minLength && !x.has(whole, secret) }

func (x *index) addWhole(secret string) {
	if x.hashes == nil {
		x.hashes = map[uint64]struct{}{}
	}
	x.hashes[hash(whole, secret)] = struct{}{}
	x.hashes[hash(head, secret[:minLength])] = struct{}{}
	if len(secret) > prefixLength && !strings.Contains(secret, "/") { // other URLs and paths begin alike
		x.hashes[hash(prefix, secret[:prefixLength])] = struct{}{}
	}
	if i, found := slices.BinarySearch(x.lengths, len(secret)); !found {
		x.lengths = slices.Insert(x.lengths, i, len(secret))
	}
	x.count++
}

// matches yields where the secrets are in text. A fragment outside any of them stands for all of the token around it.
func (x *index) matches(text string, orFragments bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at, done := 0, 0; x.count > 0 && at+minLength <= len(text); at++ {
			hasAt := func(as role, length int) bool { return at+length <= len(text) && x.has(as, text[at:at+length]) }
			match, begins := span{at, at}, hasAt(head, minLength)
			if begins {
				match.end += x.longestAt(text, at)
			}
			switch {
			case !orFragments || match.end > at:
			case begins && done < at+prefixLength && hasAt(prefix, prefixLength):
				match = widen(text, span{at, at + prefixLength}, isTokenByte)
			case done < at+fragmentLength && hasAt(fragment, fragmentLength):
				match = widen(text, span{at, at + fragmentLength}, isTokenByte)
			}
			if match.end > max(at, done) {
				done = match.end
				if !yield(match) {
					return
				}
			}
		}
	}
}

// longestAt returns the length of the longest secret that begins at a position, or zero.
func (x *index) longestAt(text string, at int) int {
	for _, length := range slices.Backward(x.lengths) {
		if match := (span{at, at + length}); match.end <= len(text) && x.has(whole, text[at:match.end]) {
			// The password "test" is not in "latest", nor the PIN 1234 in 512345.
			const short = 6
			if length > short || widen(text, match, isAlphanumeric) == match || isRandom(text[at:match.end]) {
				return length
			}
		}
	}
	return 0
}

func widen(text string, s span, in func(byte) bool) span {
	for s.start > 0 && in(text[s.start-1]) {
		s.start--
	}
	for s.end < len(text) && in(text[s.end]) {
		s.end++
	}
	return s
}

// fragments returns the parts of a secret that give it away. Its words and numbers do not: other text has them too.
func fragments(secret string) (parts []string) {
	last := len(secret) - fragmentLength
	for run := range runs(secret, isAlphanumeric) {
		if last <= 0 || !isRandom(secret[run.start:run.end]) {
			continue
		}
		for at := run.start; at < run.end; at += fragmentLength {
			start := min(at, last)
			parts = append(parts, secret[start:start+fragmentLength])
		}
	}
	return parts
}

// isRandom reports whether a run of letters and digits is neither a word nor a number.
func isRandom(run string) bool {
	const longestWord = 16
	only := func(text string, first, last rune) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return r < first || r > last })
	}
	return len(run) > longestWord ||
		len(run) >= minLength && !only(run, '0', '9') && !only(run, 'A', 'Z') && !only(run[1:], 'a', 'z')
}

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || isLetter(c) }

func isBase64(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '/' || c == '-' || c == '_' }

func isTokenByte(c byte) bool { return isBase64(c) || c == '.' || c == '~' || c == '%' }
