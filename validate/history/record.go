package history

import (
	"errors"
	"time"
)

// Unknown stands for a count that is not known, where zero would be an answer.
const Unknown = -1

// Record is the whole story of one scheduled request. Its strings may come
// from the server: they are short and valid UTF-8, and otherwise untrusted.
type Record struct {
	Seq    int64  `json:"seq"` // position in the schedule, from 0; or Unknown
	ID     string `json:"id"`
	Class  string `json:"class"`
	Warmup bool   `json:"warmup"` // checked, but kept out of latency figures

	Due time.Duration `json:"due_us"`
	// Lag is the part of Latency that is our own: from Due to the start, and any
	// later wait for this process to write it or to run at all. It may be Unknown.
	Lag     time.Duration `json:"lag_us"`
	Latency time.Duration `json:"latency_us"` // from Due to the last byte or the failure. Meaningless if unsent

	Outcome Outcome `json:"outcome"`
	Reason  Reason  `json:"reason"`
	Detail  string  `json:"detail"` // what was expected and what came
	Status  int     `json:"status"` // zero if no status line came

	Mode ConnMode `json:"mode"` // Reuse or Fresh; zero if not known
	Conn ConnUse  `json:"reused"`
	// IdleCloses counts the pooled connections that the server closed, at no
	// request's cost, since the previous request started.
	IdleCloses int `json:"idle_closes"`

	// Phases are zero where they did not happen. FirstByte runs from the start.
	Idle      time.Duration `json:"idle_us"`
	DNS       time.Duration `json:"dns_us"`
	Connect   time.Duration `json:"connect_us"`
	TLS       time.Duration `json:"tls_us"`
	FirstByte time.Duration `json:"first_byte_us"`

	Declared int64 `json:"declared"` // Content-Length; or Unknown
	Read     int64 `json:"read"`     // body bytes as sent, without chunk framing; or Unknown

	Version  string `json:"version"`
	Instance string `json:"instance"`
	Retries  int    `json:"retries"` // that the proxy admitted to; or Unknown

	// VersionGuessed says that Version is a JSON field of the default name, which
	// may be the document's own version and not the service's.
	VersionGuessed bool `json:"version_guessed"`

	Checked  Checks `json:"checks"`    // checks that applied, whether or not they held
	TooLarge Checks `json:"too_large"` // checks that could not read the body

	// Cause says when the connection ended, for the reasons stale_conn, closed,
	// reset and goaway. It is empty otherwise, and in logs of version 1.
	Cause Cause `json:"cause"`
	// Write says that the request failed and its method is not idempotent.
	Write bool `json:"write"`
	// Resent says that an orderly GOAWAY or REFUSED_STREAM declared the request unprocessed, and
	// it was sent once more on another connection.
	Resent bool `json:"resent"`
	// Address is the ip:port that the request went to, if its name has several.
	Address string `json:"address"`
	// Server is the Server header of a response with an unexpected status, or of
	// one of the run's first few responses.
	Server string `json:"server"`
	// Cache is the header by which a cache gave the response without asking the
	// application, as in "X-Cache: HIT". Stale says that its copy had expired.
	Cache string `json:"cache"`
	Stale bool   `json:"stale"`

	// Step is the request's position in its journey, from 0. All steps of a
	// journey have its Seq. Continues says that the journey has a later record.
	Step      int  `json:"step"`
	Continues bool `json:"continues"`
}

// Cause says when a connection ended, relative to the request that it cost.
type Cause string

// The causes, from the least to the most severe.
const (
	IdleClose Cause = "idle_close" // closed before we wrote
	Race      Cause = "race"       // closed within about a round trip of our write
	InFlight  Cause = "in_flight"  // closed later, so the request may have been executed
)

// ConnUse says which kind of connection carried a request.
type ConnUse uint8

// The kinds of connection.
const (
	NoConn     ConnUse = iota // none was made, or it is not known
	NewConn                   // opened for this request
	ReusedConn                // it had carried a request before
)

// UnmarshalJSON reads the log's "reused", which is absent if there was no connection.
func (c *ConnUse) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true":
		*c = ReusedConn
	case "false":
		*c = NewConn
	case "null":
	default:
		return errors.New("reused must be true or false")
	}
	return nil
}
