package validate

import (
	"fmt"
	"strconv"
	"strings"
)

// Statuses is a set of HTTP status codes, written like "2xx,304,400-404".
// The zero value is 2xx.
type Statuses struct{ ranges []statusRange }

type statusRange struct{ low, high int }

// IsZero reports whether no statuses were given.
func (s Statuses) IsZero() bool { return len(s.ranges) == 0 }

// Has reports whether code is in the set.
func (s Statuses) Has(code int) bool {
	for _, r := range s.ranges {
		if r.low <= code && code <= r.high {
			return true
		}
	}
	return s.IsZero() && code/100 == 2
}

func (s Statuses) String() string {
	if s.IsZero() {
		return "2xx"
	}
	parts := make([]string, len(s.ranges))
	for i, r := range s.ranges {
		switch {
		case r.low == r.high:
			parts[i] = strconv.Itoa(r.low)
		case r.low%100 == 0 && r.high == r.low+99:
			parts[i] = strconv.Itoa(r.low/100) + "xx"
		default:
			parts[i] = fmt.Sprintf("%d-%d", r.low, r.high)
		}
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s Statuses) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Statuses) UnmarshalText(text []byte) error {
	var ranges []statusRange
	for part := range strings.SplitSeq(string(text), ",") {
		part = strings.TrimSpace(part)
		low, high, isRange := strings.Cut(part, "-")
		if hundreds, ok := strings.CutSuffix(strings.ToLower(part), "xx"); ok {
			low, high = hundreds+"00", hundreds+"99"
		} else if !isRange {
			high = low
		}
		from, lowErr := strconv.Atoi(strings.TrimSpace(low))
		to, highErr := strconv.Atoi(strings.TrimSpace(high))
		if lowErr != nil || highErr != nil || from < 100 || to > 999 || from > to {
			return fmt.Errorf("%q is not a status: write a code (200), a class (2xx) or a range (200-204)", part)
		}
		ranges = append(ranges, statusRange{from, to})
	}
	s.ranges = ranges
	return nil
}
