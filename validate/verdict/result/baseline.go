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
