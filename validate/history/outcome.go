package history

import "fmt"

// Outcome is what became of a scheduled request. The zero value is no outcome.
type Outcome uint8

// The outcomes. Every scheduled request has exactly one.
const (
	OK        Outcome = iota + 1
	HTTP              // a whole response with a status that was not expected
	Transport         // no whole response
	Invalid           // a whole response with the right status and the wrong content
	Unsent            // never started, or abandoned at an interrupt
)

var outcomeNames = [...]string{OK: "ok", HTTP: "http", Transport: "transport", Invalid: "invalid", Unsent: "unsent"}

// Failed reports whether the outcome counts as an error of the target.
func (o Outcome) Failed() bool { return o == HTTP || o == Transport || o == Invalid }

func (o Outcome) String() string {
	if int(o) >= len(outcomeNames) {
		return ""
	}
	return outcomeNames[o]
}

// MarshalText implements encoding.TextMarshaler.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Outcome) UnmarshalText(text []byte) error {
	for candidate := OK; candidate <= Unsent; candidate++ {
		if string(text) == outcomeNames[candidate] {
			*o = candidate
			return nil
		}
	}
	return fmt.Errorf("%q is not an outcome: want ok, http, transport, invalid or unsent", string(text))
}

// Reason says why a request was not OK.
type Reason string

// Reasons for Unsent.
const (
	Saturated   Reason = "saturated"
	Local       Reason = "local"
	Interrupted Reason = "interrupted"
)

// Reasons for Transport.
const (
	DNS           Reason = "dns"
	Refused       Reason = "refused"
	Unreachable   Reason = "unreachable"
	TLS           Reason = "tls"
	Timeout       Reason = "timeout"
	StaleConn     Reason = "stale_conn"
	Closed        Reason = "closed"
	Reset         Reason = "reset"
	Truncated     Reason = "truncated"
	Protocol      Reason = "protocol"
	Proxy         Reason = "proxy"          // the forward proxy would not open a tunnel
	GoAway        Reason = "goaway"         // HTTP/2: the server's GOAWAY left this request out
	RefusedStream Reason = "refused_stream" // HTTP/2: RST_STREAM with REFUSED_STREAM
	StreamReset   Reason = "stream_reset"   // HTTP/2: any other RST_STREAM before the response began
)

// Reasons for HTTP.
const (
	Status       Reason = "status"
	GRPCStatus   Reason = "grpc_status" // gRPC's own status is not 0, or is missing
	RedirectLoop Reason = "redirect_loop"
	BadRedirect  Reason = "bad_redirect" // one too many, or one that cannot be followed safely
)

// NotServing begins the Detail of a gRPC health check that is Unexpected for its status.
const NotServing = "expected the health status SERVING, got "

// Reasons for Invalid.
const (
	ExcessBytes     Reason = "excess_bytes"
	BadEncoding     Reason = "bad_encoding"
	BadJSON         Reason = "bad_json"
	IDMismatch      Reason = "id_mismatch"
	VersionMismatch Reason = "version_mismatch"
	Missing         Reason = "missing"
	Unexpected      Reason = "unexpected"
	TypeChanged     Reason = "type_changed"
	GraphQLErrors   Reason = "graphql_errors"
	CORS            Reason = "cors"       // a browser would no longer let the page read the response
	NoCapture       Reason = "no_capture" // a value that a later request needs was not in the response
)
