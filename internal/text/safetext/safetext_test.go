package safetext

import "testing"

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"v1 é →":           "v1 é →",
		"\x1b[2J\r\n":      `\x1b[2J\r\n`,
		"a\u202eb\u009b31": `a\u202eb\u009b31`,
		"\x9b":             "\uFFFD",
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestClip(t *testing.T) {
	for in, want := range map[string]string{
		"abcd": "abcd", "abcde": "abcd…", "abcé": "abc…", "a\xffb": "a\uFFFDb",
	} {
		if got := Clip(in, 4); got != want {
			t.Errorf("Clip(%q, 4) = %q, want %q", in, got, want)
		}
	}
}
