// Package ascii compares header names without regard to case, eight bytes at a
// time. Every response needs a dozen such comparisons. They are quickest if the
// case is the same too, so write a name as servers usually do.
package ascii

import "encoding/binary"

// EqualFold reports whether text and want differ at most in the case of ASCII letters.
func EqualFold(text []byte, want string) bool {
	return len(text) == len(want) && HasPrefixFold(text, want)
}

// HasPrefixFold is EqualFold for the start of text.
func HasPrefixFold(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	if len(prefix) < 8 {
		var got, want uint64
		for i := range len(prefix) {
			got = got<<8 | uint64(text[i])
			want = want<<8 | uint64(prefix[i])
		}
		return got == want || sameLetters(got, want)
	}
	// The last eight bytes may overlap those before them.
	last := len(prefix) - 8
	for i := 0; ; i = min(i+8, last) {
		got := binary.LittleEndian.Uint64(text[i : i+8])
		want := binary.LittleEndian.Uint64([]byte(prefix[i : i+8]))
		if got != want && !sameLetters(got, want) {
			return false
		}
		if i == last {
			return true
		}
	}
}

// sameLetters compares eight bytes with eight others.
func sameLetters(a, b uint64) bool {
	const eachByte, caseBit, topBit = 0x0101010101010101, 0x20, 0x80
	// Adding topBit-n sets the top bit of each ASCII byte that is n or more.
	lower := (a | eachByte*caseBit) &^ (eachByte * topBit)
	fromA, pastZ := lower+eachByte*(topBit-'a'), lower+eachByte*(topBit-'z'-1)
	letters := fromA &^ pastZ &^ a & (eachByte * topBit)
	mayDiffer := letters >> 2 // the case bit of each letter
	return (a^b)&^mayDiffer == 0
}
