// Package ascii compares header names without regard to case. Every response
// needs a dozen such comparisons. They are quickest if the case is the same too,
// so write a name as servers usually do.
package ascii

import (
	"strings"
	"unsafe"
)

// EqualFold reports whether text and want, which is ASCII, differ at most in case.
func EqualFold(text []byte, want string) bool {
	return len(text) == len(want) &&
		(string(text) == want || strings.EqualFold(unsafe.String(unsafe.SliceData(text), len(text)), want))
}

// HasPrefixFold is EqualFold for the start of text.
func HasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && EqualFold(text[:len(prefix)], prefix)
}
