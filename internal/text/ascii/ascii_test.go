package ascii_test

import (
	"testing"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
)

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func TestEveryPairOfBytesAtEveryPosition(t *testing.T) {
	for _, name := range []string{"a", "Zz@[`{\xff", "Location", "X-Request-ID", "Transfer-Encoding"} {
		for position := range len(name) {
			text, other := []byte(name), []byte(name)
			for b := range 256 {
				other[position] = byte(b)
				want := string(other)
				for a := range 256 {
					text[position] = byte(a)
					if ascii.EqualFold(text, want) != (lower(byte(a)) == lower(byte(b))) {
						t.Fatalf("wrong for %q and %q", text, want)
					}
				}
			}
		}
	}
}

func TestLengths(t *testing.T) {
	const whole = "text/event-stream; charset=utf-8"
	text := []byte("TEXT/Event-Stream")
	for n := range len(whole) {
		if got := ascii.HasPrefixFold(text, whole[:n]); got != (n <= len(text)) {
			t.Errorf("%q is a prefix: %v", whole[:n], got)
		}
		if got := ascii.EqualFold(text, whole[:n]); got != (n == len(text)) {
			t.Errorf("%q is equal: %v", whole[:n], got)
		}
	}
}
