package finding

import (
	"fmt"
	"time"
)

// Stall is a stretch in which requests were held, and then succeeded.
type Stall struct {
	Length, Longest time.Duration
	Held            int64
}

func (f Stall) String() string {
	return fmt.Sprintf("stall of %s: %s succeeded but took up to %s",
		span(f.Length), plural(f.Held, "request"), span(f.Longest))
}

// Slowdown is a rise in a class's latency that lasted to the run's end.
type Slowdown struct {
	Class          string
	Requests       int64
	Longest, Usual time.Duration
}

func (f Slowdown) String() string {
	return fmt.Sprintf("slower to the end: %s of %s took up to %s, usually %s",
		plural(f.Requests, "request"), f.Class, span(f.Longest), span(f.Usual))
}

// Held is the longest that any request took beyond what its class had taken.
type Held struct {
	Class         string // empty if the run has only one
	Beyond, Usual time.Duration
}

func (f Held) String() string {
	if f.Beyond <= 0 {
		return "no request was held"
	}
	request := "a request"
	if f.Class != "" {
		request += " of " + f.Class
	}
	if f.Beyond < time.Second {
		return fmt.Sprintf("no request took more than %s longer than usual", span(f.Beyond))
	}
	return fmt.Sprintf("a stall held %s for %s beyond the usual %s", request, span(f.Beyond), span(f.Usual))
}
