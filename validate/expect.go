package validate

import "regexp"

// Expect is what a user asks of a response. The zero value asks for a 2xx
// status. Expectations about the body apply to it after decompression.
type Expect struct {
	Status   Statuses
	Headers  []HeaderValue
	Contains []string
	Matches  []*regexp.Regexp
	JSON     []JSONValue
	MinSize  int64
	MaxSize  *int64
	SHA256   *[32]byte
}

// HeaderValue expects a header to have a value, or just to be there if Value
// is empty.
type HeaderValue struct{ Name, Value string }

// JSONValue expects the value at a dotted path to equal Value, which is JSON
// text: `"ok"`, `3`, `null`.
type JSONValue struct{ Path, Value string }
