package result

import (
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// Instant is a wall-clock time. The zero value is one that is not known, as in
// a CSV, and JSON shows it as null.
type Instant time.Time

// String writes the instant as RFC 3339 with milliseconds, or nothing if it is
// not known.
func (i Instant) String() string {
	if time.Time(i).IsZero() {
		return ""
	}
	return time.Time(i).Format("2006-01-02T15:04:05.000Z07:00")
}

// Equal reports whether two instants are the same.
func (i Instant) Equal(other Instant) bool { return time.Time(i).Equal(time.Time(other)) }

// MarshalJSON implements json.Marshaler.
func (i Instant) MarshalJSON() ([]byte, error) {
	if time.Time(i).IsZero() {
		return []byte("null"), nil
	}
	return strconv.AppendQuote(nil, i.String()), nil
}

// Time returns the wall-clock time of a moment of the run, in UTC.
func (s *Summary) Time(at Millis) Instant { return InstantOf(s.Start, at) }

// InstantOf returns the wall-clock time of a moment of the run that has this start.
func InstantOf(start history.Start, at Millis) Instant {
	if start.Time.IsZero() {
		return Instant{}
	}
	return Instant(start.Time.Add(time.Duration(at)).UTC())
}
