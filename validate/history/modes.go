package history

import "fmt"

// ConnMode says whether requests share connections.
type ConnMode string

// The connection modes.
const (
	Reuse ConnMode = "reuse"
	Fresh ConnMode = "fresh" // a new connection for each request
	Both  ConnMode = "both"  // half of each class each way
	// Auto is Reuse, unless the run judges a deploy. Then half of the requests,
	// and at most 50 a second, go on fresh connections. Only such a run has Auto
	// in its history's start.
	Auto ConnMode = "auto"
)

// MarshalText implements encoding.TextMarshaler.
func (m ConnMode) MarshalText() ([]byte, error) { return []byte(m), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *ConnMode) UnmarshalText(text []byte) error {
	switch mode := ConnMode(text); mode {
	case Reuse, Fresh, Both, Auto:
		*m = mode
		return nil
	default:
		return fmt.Errorf("%q is not a connection mode: want auto, reuse, fresh or both", mode)
	}
}

// StaleMode says what a request does with a pooled connection that the server
// has closed unannounced.
type StaleMode string

// The stale modes.
const (
	StaleFail   StaleMode = "fail"   // write to it and fail, as a simple client does
	StaleRedial StaleMode = "redial" // look first and dial anew, as a careful one does
)

// MarshalText implements encoding.TextMarshaler.
func (m StaleMode) MarshalText() ([]byte, error) { return []byte(m), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *StaleMode) UnmarshalText(text []byte) error {
	switch mode := StaleMode(text); mode {
	case StaleFail, StaleRedial:
		*m = mode
		return nil
	default:
		return fmt.Errorf("%q is not a stale mode: want fail or redial", mode)
	}
}
