package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Why a grade of evidence for retries is missing, or may be too low.
const (
	NeedsAttemptsHeader Fixed = "not checked: needs --attempts-header"
	ClassLacksAttempts  Fixed = "not checked: no response of this class had the attempts header"
	SomeLackAttempts    Fixed = "some responses lacked the attempts header"
	NeedsBackendLog     Fixed = "not checked: needs --backend-log"
	BackendLogsUnread   Fixed = "not checked: the backend logs were not read"
	NoRequests          Fixed = "no requests"
)

// NoAttemptsHeader is a header that was asked for and never came.
type NoAttemptsHeader struct{ Header string }

func (f NoAttemptsHeader) String() string {
	return fmt.Sprintf("not checked: no response had a readable %s header", f.Header)
}

// FewAttemptsHeaders says that only some responses had the header.
type FewAttemptsHeaders struct{ Responses, Of int64 }

func (f FewAttemptsHeaders) String() string {
	return fmt.Sprintf("only %s of %s had the attempts header", count(f.Responses), plural(f.Of, "request"))
}

// BackendLogsFailed is the error that kept the backend logs from being read.
type BackendLogsFailed struct{ Err error }

func (f BackendLogsFailed) String() string { return "not checked: " + f.Err.Error() }

// About says which topic another finding belongs to.
type About struct {
	Topic   string
	Finding Finding
}

func (f About) String() string { return f.Topic + ": " + f.Finding.String() }

// LatencyCannotTell names the classes in whose latency a retry would not show.
type LatencyCannotTell struct{ Classes []string }

func (f LatencyCannotTell) String() string {
	return "latency cannot tell for " + human.Abridge(f.Classes, 3)
}

// RetriesSuspected counts the requests that look restarted, where nothing shows whether they ran twice.
type RetriesSuspected struct{ Requests int64 }

func (f RetriesSuspected) String() string {
	return plural(f.Requests, "request") + " may have run twice: their latency fits a hidden retry"
}

// Next implements Actionable.
func (RetriesSuspected) Next() string {
	return "To prove or clear it, give the replicas' logs with --backend-log, or read writes back with verify. " +
		"If running twice is harmless, give --assert 'suspected_retries<=100%'."
}

// RetryBurst is a set of one class's requests that look restarted together.
type RetryBurst struct {
	Class          string
	Count          int64
	Longest, Usual time.Duration
}

func (f RetryBurst) String() string {
	retries := count(f.Count) + " retries"
	if f.Count == 1 {
		retries = "1 retry"
	}
	return fmt.Sprintf("%s suspected in %s: up to %s, usually %s", retries, f.Class, span(f.Longest), span(f.Usual))
}
