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
	return fmt.Sprintf("stall of %s: %s succeeded but took up to %s", span(f.Length), plural(f.Held, "request"), span(f.Longest))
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
