package gate

import (
	"slices"
	"strings"
	"time"
)

// Metric names something that a gate can measure.
type Metric string

// The metrics of requests.
const (
	Errors        Metric = "errors"
	AddedErrors   Metric = "added_errors"
	Transport     Metric = "transport"
	HTTP          Metric = "http"
	Invalid       Metric = "invalid"
	Percentile    Metric = "pNN" // written with its rank: p99, p99.9
	Max           Metric = "max"
	Slowdown      Metric = "slowdown"
	ShapeChanges  Metric = "shape_changes"
	Outage        Metric = "outage"
	Stall         Metric = "stall"
	Resent        Metric = "resent"
	Retries       Metric = "retries"
	Suspected     Metric = "suspected_retries"
	ExecutedTwice Metric = "executed_twice"
)

// The metrics of what users keep across a deploy.
const (
	SessionsLost     Metric = "sessions_lost"
	LoginsFailed     Metric = "logins_failed"
	WritesLost       Metric = "writes_lost"
	WritesDuplicated Metric = "writes_duplicated"
	AssetsBroken     Metric = "assets_broken"
)

// The metrics of held streams.
const (
	StreamsCut       Metric = "streams_cut"
	StreamsClosed    Metric = "streams_closed"
	MessagesMissed   Metric = "messages_missed"
	MessagesRepeated Metric = "messages_repeated"
	Reconnect        Metric = "reconnect"
)

// CountsFailures reports whether the metric is a number of failed requests.
func (m Metric) CountsFailures() bool {
	return m == Errors || m == AddedErrors || m == HTTP || m == Transport || m == Invalid
}

// Row describes a metric. Its value comes from the checker that measures it.
type Row struct {
	Metric Metric
	// Help says what it measures, on one line of "loadcheck help gates".
	Help string
	// IsTime says that the value is a duration, and IsRatio that it is a factor, counted in RatioUnit.
	// Otherwise it is a count.
	IsTime, IsRatio bool
	// WholeRun says that the metric cannot be asked of one class.
	WholeRun bool
	// CanFall says that the value may fall as the run goes on, so that a gate on
	// it is never broken before the end.
	CanFall bool

	// For a count, "3 of 100 requests failed" has the Noun "request" and the
	// Phrase "failed". For a time, the Phrase is what stands before the value.
	Noun, Phrase string
	// Next is what to do when a gate on it fails, unless its checker knows better.
	Next string

	// CoveredBy lists the other metrics whose written gates replace an implied
	// gate on this one.
	CoveredBy []Metric
	// RaisedBy is a metric whose written limit, if higher, becomes the limit of
	// an implied gate on this one.
	RaisedBy Metric
}

// RatioUnit is the value of a factor of one.
const RatioUnit = 1000

// InUnits returns a value as the outputs show it: a count, a factor, or milliseconds.
func (r Row) InUnits(value int64) float64 {
	if r.IsTime {
		return float64(time.Duration(value).Microseconds()) / 1000
	}
	if r.IsRatio {
		return float64(value) / RatioUnit
	}
	return float64(value)
}

const (
	compareLatency = "Compare the latency before, during and after the change, and our own lag."
	drainFirst     = "Let replicas drain before they stop, and have the proxy retry only what is safe to run twice."
)

var failureGates = []Metric{Errors, AddedErrors, Outage}

// Table has a row for every metric.
var Table = []Row{
	{
		Metric: Errors, Help: "failed requests: transport, http and invalid together",
		Noun: "request", Phrase: "failed",
	},
	{
		Metric: AddedErrors, Help: "failures that the baseline does not explain",
		Noun: "request", Phrase: "failed beyond the baseline", CoveredBy: failureGates,
	},
	{
		Metric: Transport, Help: "requests that got no whole response",
		Noun: "request", Phrase: "got no whole response", CoveredBy: failureGates,
	},
	{
		Metric: HTTP, Help: "responses with an unexpected status",
		Noun: "request", Phrase: "got an unexpected status", CoveredBy: failureGates,
	},
	{
		Metric: Invalid, Help: "responses that failed a check",
		Noun: "request", Phrase: "got a wrong response", CoveredBy: failureGates,
	},
	{
		Metric: Percentile, Help: "a percentile of latency, such as p50 or p99.9",
		IsTime: true, CanFall: true, Next: compareLatency,
	},
	{
		Metric: Max, Help: "the highest latency",
		IsTime: true, Next: compareLatency,
	},
	{
		Metric: Slowdown, Help: "latency as a multiple of the baseline's",
		IsRatio: true, CanFall: true, CoveredBy: []Metric{Percentile, Max},
	},
	{
		Metric: ShapeChanges, Help: "fields and pages that are no longer as in the baseline",
		Noun: "field", Phrase: "changed shape",
	},
	{
		Metric: Outage, Help: "the longest outage",
		IsTime: true, Phrase: "the longest outage lasted",
	},
	{
		Metric: Stall, Help: "the longest that a request was held beyond its usual time",
		IsTime: true, CoveredBy: []Metric{Max}, RaisedBy: Outage,
	},
	{
		Metric: Resent, Help: "unprocessed HTTP/2 requests that were sent again",
		WholeRun: true, Noun: "request", Phrase: "went unprocessed and had to be sent again",
	},
	{
		Metric: Retries, Help: "retries that the proxy's --attempts-header confirms",
		Noun: "request", Phrase: "had a retry confirmed", Next: drainFirst,
	},
	{
		Metric: Suspected, Help: "requests with the latency of a retry",
		Noun: "request", Phrase: "had the latency of a retry", Next: drainFirst,
	},
	{
		Metric: ExecutedTwice, Help: "requests that --backend-log shows more than once",
		Noun: "request", Phrase: "ran more than once", Next: drainFirst,
	},

	{
		Metric: SessionsLost, Help: "sessions that were turned away after logging in",
		WholeRun: true, Noun: "session", Phrase: "got lost",
	},
	// Whoever allows for an outage allows for the logins that fall in it.
	{
		Metric: LoginsFailed, Help: "logins that failed during the run",
		WholeRun: true, Noun: "login", Phrase: "failed", CoveredBy: failureGates,
	},
	{
		Metric: WritesLost, Help: "acknowledged writes that were not stored",
		WholeRun: true, Noun: "acknowledged write", Phrase: "got lost",
	},
	{
		Metric: WritesDuplicated, Help: "writes that were stored more than once",
		WholeRun: true, Noun: "write", Phrase: "got stored more than once",
	},
	{
		Metric: AssetsBroken, Help: "a page's scripts and stylesheets that broke",
		WholeRun: true, Noun: "asset", Phrase: "broke",
	},

	{
		Metric: StreamsCut, Help: "streams that were cut or went silent",
		WholeRun: true, Noun: "stream", Phrase: "got cut or went silent",
	},
	{
		Metric: StreamsClosed, Help: "streams that the server closed in good order",
		WholeRun: true, Noun: "stream", Phrase: "got closed in good order",
	},
	// A message that was skipped may yet come.
	{
		Metric: MessagesMissed, Help: "messages that --stream-seq shows never came",
		WholeRun: true, CanFall: true, Noun: "message", Phrase: "never came",
	},
	{
		Metric: MessagesRepeated, Help: "messages that came more than once",
		WholeRun: true, Noun: "message", Phrase: "came more than once",
	},
	{
		Metric: Reconnect, Help: "the longest wait for a stream to open again",
		WholeRun: true, IsTime: true, Phrase: "the longest wait for a stream was",
	},
}

// Find returns a metric's row.
func Find(metric Metric) (Row, bool) {
	i := slices.IndexFunc(Table, func(row Row) bool { return row.Metric == metric })
	if i < 0 {
		return Row{}, false
	}
	return Table[i], true
}

// metricList names the metrics for an error message.
func metricList() string {
	var names []string
	for _, row := range Table {
		if row.Metric != Percentile {
			names = append(names, string(row.Metric))
		}
	}
	return strings.Join(names, ", ") + " or a percentile such as p99"
}
