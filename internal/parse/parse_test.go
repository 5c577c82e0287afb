package parse_test

import (
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/parse"
)

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"60": time.Minute, "0.5": time.Second / 2, "0": 0, " 1m30s ": 90 * time.Second, "2 s": 2 * time.Second,
		"5MS": 5 * time.Millisecond,
	} {
		if got, err := parse.Duration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "-1s", "1 0s", "1,5s", "NaN", "1d", "s", "99999999999999"} {
		if got, err := parse.Duration(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestNumbersAreFiniteAndNotNegative(t *testing.T) {
	for _, text := range []string{"", "-1", "NaN", "Inf", "1e999", "1,000", "20/s"} {
		if got, err := parse.Number(text); err == nil {
			t.Errorf("Number(%q) = %v", text, got)
		}
	}
	for _, text := range []string{"", "-1", "1.5", "0x10", "9223372036854775808"} {
		if got, err := parse.Whole[int64](text); err == nil {
			t.Errorf("Whole(%q) = %v", text, got)
		}
	}
	if got, _ := parse.Whole[int]("010"); got != 10 {
		t.Errorf("a leading zero made %d of 010", got)
	}
}

func TestNearest(t *testing.T) {
	names := []string{"rps", "dur", "deploy", "deploy-at", "concurrency"}
	for word, want := range map[string]string{
		"rsp": "rps", "duration": "dur", "DEPLOYAT": "deploy-at", "concurency": "concurrency", "verbose": "", "x": "",
	} {
		if got, slip := parse.Nearest(word, names); slip != (want != "") || slip && got != want {
			t.Errorf("%s: got %s, %v", word, got, slip)
		}
	}
}
