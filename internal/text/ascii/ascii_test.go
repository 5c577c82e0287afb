package ascii_test

import (
	"testing"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
)

func TestCaseAndLength(t *testing.T) {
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
	if ascii.EqualFold([]byte("Content\rType"), "Content-Type") || !ascii.EqualFold([]byte("Server"), "Server") {
		t.Error("wrong for names of the same length")
	}
}
