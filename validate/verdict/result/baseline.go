package result

// Regression is a way in which a class is worse after the change than in its baseline.
type Regression struct {
	Class string         `json:"class"`
	Kind  RegressionKind `json:"kind"`
	// Path is the field for a shape, the percentile for latency, and the way of failing for errors.
	Path string `json:"path"`
	// Before and After are short texts, such as "number" and "missing", or "12 ms" and "40 ms".
	Before string `json:"before"`
	After  string `json:"after"`
}

// RegressionKind says what got worse.
type RegressionKind string

// The kinds of Regression.
const (
	RegressedErrors  RegressionKind = "errors"
	RegressedLatency RegressionKind = "latency"
	RegressedShape   RegressionKind = "shape"
)

// Comparison sets a class's baseline beside what it did once the service had settled. With --against, those are the
// live service and the target.
type Comparison struct {
	Before Side `json:"before"`
	After  Side `json:"after"`
}

// Side is one side of a Comparison. Of more than 4,096 requests it has an even sample.
type Side struct {
	Samples   int      `json:"samples"`
	ErrorRate *float64 `json:"error_percent"`
	// Latency is of the requests that succeeded, without our own lag.
	Latency Percentiles `json:"latency_ms"`
}

// AddedErrors returns how many failures no baseline explains.
func (s *Summary) AddedErrors() int64 {
	if s.BackgroundErrors == nil {
		return s.Counts.Errors()
	}
	return s.Counts.Errors() - *s.BackgroundErrors
}
