package human

import (
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Count(1234567), "1,234,567"},
		{Count(-123), "-123"},
		{Plural(1, "request"), "1 request"},
		{Plural(1200, "request"), "1,200 requests"},
		{Duration(85 * time.Microsecond), "85 µs"},
		{Duration(999900 * time.Microsecond), "1 s"},
		{Duration(3005100 * time.Microsecond), "3.01 s"},
		{Duration(time.Hour), "1 h"},
		{Duration(119600 * time.Millisecond), "2 min"},
		{Duration(-150 * time.Second), "-2 min 30 s"},
		{Duration(25*time.Hour + 310*time.Second), "25 h 5 min"},
		{Percent(0.0000002996), "0.00003%"},
		{List([]string{"a", "b", "c"}), "a, b and c"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
