package result

import (
	"time"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Counts are requests by outcome.
type Counts struct {
	Scheduled int64 `json:"scheduled"`
	OK        int64 `json:"ok"`
	HTTP      int64 `json:"http"`
	Transport int64 `json:"transport"`
	Invalid   int64 `json:"invalid"`
	Unsent    int64 `json:"unsent"`
}

// Add counts one request.
func (c *Counts) Add(outcome history.Outcome) {
	c.Scheduled++
	switch outcome {
	case history.OK:
		c.OK++
	case history.HTTP:
		c.HTTP++
	case history.Transport:
		c.Transport++
	case history.Invalid:
		c.Invalid++
	default:
		c.Unsent++
	}
}

// Merge adds other counts.
func (c *Counts) Merge(other Counts) {
	c.Scheduled += other.Scheduled
	c.OK += other.OK
	c.HTTP += other.HTTP
	c.Transport += other.Transport
	c.Invalid += other.Invalid
	c.Unsent += other.Unsent
}

// Errors returns how many requests failed.
func (c Counts) Errors() int64 { return c.HTTP + c.Transport + c.Invalid }

// Started returns how many requests were sent and seen to their end.
func (c Counts) Started() int64 { return c.OK + c.Errors() }

// Percentiles sum up a histogram. They are nil without samples.
type Percentiles struct {
	P50  *Millis `json:"p50"`
	P90  *Millis `json:"p90"`
	P99  *Millis `json:"p99"`
	P999 *Millis `json:"p99.9"`
	Max  *Millis `json:"max"`

	Histogram *histogram.Histogram `json:"-"` // never nil
}

// Group holds the figures of a set of requests.
type Group struct {
	Counts  Counts                   `json:"counts"`
	Reasons map[history.Reason]int64 `json:"reasons"`
	Latency Percentiles              `json:"latency_ms"`
}

// Class holds the figures of one class of requests.
type Class struct {
	Group
	Phases   *Phases     `json:"phases"`   // nil if nothing changed in the run
	Baseline *Comparison `json:"baseline"` // nil unless the run has one
	// Suspected is how many of its requests look retried; nil if its latency
	// cannot tell, and SuspectedNote then says why.
	Suspected     *int64 `json:"suspected_retries"`
	SuspectedNote string `json:"suspected_note,omitempty"`
}

// Phases split a class around the run's change.
type Phases struct {
	Before Group `json:"before"`
	During Group `json:"during"`
	After  Group `json:"after"`
}

// Connections count connections, except Reused, which counts requests.
type Connections struct {
	Opened     int64 `json:"opened"`
	Reused     int64 `json:"reused"`
	IdleCloses int64 `json:"idle_closes"`
	// Failed requests, by the kind of connection that carried them.
	FailedOnNew    int64 `json:"failed_on_new"`
	FailedOnReused int64 `json:"failed_on_reused"`
	// Resent counts the HTTP/2 requests that an orderly GOAWAY or REFUSED_STREAM declared
	// unprocessed, and that were sent once more.
	Resent int64 `json:"resent"`
}

// Clients count the requests that would have failed for each kind of client.
type Clients struct {
	Simple    int64 `json:"simple"`    // never looks at a kept connection, and never resends
	Careful   int64 `json:"careful"`   // looks before it writes
	Resending int64 `json:"resending"` // also resends idempotent requests
}

// Shard holds the figures of one shard of a merged run.
type Shard struct {
	Index int `json:"index"`
	Group
	Lag     Percentiles `json:"lag_ms"`
	Problem string      `json:"problem,omitempty"` // missing, cut short, interrupted
}

// Bin holds the requests that were due in one stretch of time.
type Bin struct {
	Start, Width time.Duration
	Counts       Counts
	Max          time.Duration // the longest latency
}

// Second holds one class's requests that were due in one second.
type Second struct {
	Second  int64
	Class   string
	Counts  Counts
	Latency *histogram.Histogram // valid only until the call that delivers it returns
	More    bool                 // another class's row for the same second follows
}
