package validate

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/grpcstatus"
	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/validate/history"
)

// checkStatus gives the outcome HTTP to an unexpected status, HTTP's or gRPC's.
func (in *Inspector) checkStatus(result *Result, status int, doc *document) {
	switch {
	case !in.expect.Status.Has(status):
		result.Reason, result.Detail = history.Status, in.describeStatus(status, doc)
	case in.grpc.failed() && !in.expectsGRPCStatus():
		result.Reason = history.GRPCStatus
		result.Detail = "expected grpc-status 0, got " + grpcstatus.Describe(in.grpc.status, in.grpc.message)
	case in.media == mediaGRPC && in.grpc.status == "":
		result.Reason, result.Detail = history.GRPCStatus, "expected grpc-status 0, got none"
	default:
		return
	}
	result.Outcome = history.HTTP
}

// describeStatus adds what the response says about itself: where it redirects
// to, or else how its body begins.
func (in *Inspector) describeStatus(status int, doc *document) string {
	got := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	detail := fmt.Sprintf("expected %s, got %s", in.expect.Status, got)
	if len(in.location) > 0 {
		// A redirect's body repeats the address, with its query.
		return detail + "; Location: " + redactLocation(in.checker.redact(string(in.location)))
	}
	if in.expect.Private {
		return detail
	}
	start, size := in.body.Start(), in.body.Size()
	if len(in.codings) > 0 {
		start, size = doc.Bytes, int64(len(doc.Bytes))
	}
	line := excerpt(start, size, in.media, in.checker.redact)
	if strings.Contains(strings.ToLower(got), strings.ToLower(line)) {
		return detail // it is empty, or only repeats the status
	}
	return detail + ": " + line
}

// redactLocation hides the parts of an address that may hold a credential: the
// user, path parameters, the query and the fragment.
func redactLocation(address string) string {
	if i := strings.IndexAny(address, ";?#"); i >= 0 {
		address = address[:i+1] + "***"
	}
	if scheme, rest, ok := strings.Cut(address, "//"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			return scheme + "//***" + rest[at:]
		}
	}
	return address
}

// grpcFields holds gRPC's status, which may come in the head or in the trailers.
type grpcFields struct{ status, message string }

func mayBeGRPCField(name []byte) bool { return len(name) > 0 && name[0]|0x20 == 'g' }

func (g *grpcFields) note(name, value []byte) {
	if ascii.EqualFold(name, "grpc-status") && !g.failed() {
		g.status = string(value)
	} else if ascii.EqualFold(name, "grpc-message") && len(value) > 0 {
		g.message = string(value)
	}
}

func (g *grpcFields) failed() bool { return g.status != "" && g.status != "0" }

// expectsGRPCStatus reports whether the user asked for the very status that came.
func (in *Inspector) expectsGRPCStatus() bool {
	return slices.ContainsFunc(in.expect.Headers, func(want HeaderValue) bool {
		return strings.EqualFold(want.Name, "grpc-status") && want.Value == in.grpc.status
	})
}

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
