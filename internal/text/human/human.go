// Package human writes numbers the same way wherever people read them.
package human

import (
	"strconv"
	"strings"
	"time"
)

// Count groups thousands: "1,200".
func Count[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural counts a regular noun: "1 request", "1,200 requests".
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Duration gives three significant digits: "85 µs", "1.2 ms", "3.01 s". From
// two minutes up it gives two units: "2 min 30 s", "1 h 5 min".
func Duration(d time.Duration) string {
	switch size := d.Abs(); {
	case size == 0:
		return "0 s"
	case size < 999500*time.Nanosecond:
		return Number(float64(d)/float64(time.Microsecond)) + " µs"
	case size < 999500*time.Microsecond:
		return Number(float64(d)/float64(time.Millisecond)) + " ms"
	case size < 119500*time.Millisecond:
		return Number(d.Seconds()) + " s"
	case size < time.Hour-time.Second/2:
		return inTwoUnits(int64(d.Round(time.Second)/time.Second), " min", " s")
	default:
		return inTwoUnits(int64(d.Round(time.Minute)/time.Minute), " h", " min")
	}
}

// inTwoUnits writes a number of a small unit, of which the large unit has 60.
func inTwoUnits(n int64, large, small string) string {
	text := Count(n/60) + large
	if rest := max(n%60, -(n % 60)); rest > 0 {
		text += " " + Count(rest) + small
	}
	return text
}

// Percent shows a share of 1 to three significant digits: "0.25%".
func Percent(share float64) string { return Number(100*share) + "%" }

// Number gives three significant digits, or all those before the point.
func Number(v float64) string {
	if v >= 999.5 || v <= -999.5 {
		whole, _ := strconv.ParseInt(strconv.FormatFloat(v, 'f', 0, 64), 10, 64)
		return Count(whole)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// List joins items as a sentence does: "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Abridge lists at most limit items, and counts the rest: "a, b and 5 more".
func Abridge(items []string, limit int) string {
	if len(items) > limit {
		items = append(items[:limit:limit], Count(len(items)-limit)+" more")
	}
	return List(items)
}
