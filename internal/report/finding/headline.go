package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/validate"
)

// Passed is the headline of a run that passed.
type Passed struct {
	Requests, Failed int64
	Deploy           bool
}

func (f Passed) String() string {
	switch {
	case f.Requests == 0:
		return "every gate on the streams held"
	case f.Failed > 0:
		return fmt.Sprintf("%s of %s failed, which the gates tolerate", count(f.Failed), plural(f.Requests, "request"))
	case f.Deploy:
		return fmt.Sprintf("the deploy lost none of %s", plural(f.Requests, "request"))
	default:
		return fmt.Sprintf("%s of %s succeeded", count(f.Requests), plural(f.Requests, "request"))
	}
}

// OnlyIdleCloses is a run whose every failure was a kept connection that the
// server had closed before we wrote.
type OnlyIdleCloses struct{ Requests int64 }

func (f OnlyIdleCloses) String() string {
	return plural(f.Requests, "request") + " failed only because the server had closed an idle connection: " +
		"browsers and most libraries would have lost nothing, and --stale redial acts as they do"
}

// Harm is the headline of a run in which requests failed.
type Harm struct {
	Longest  Outage
	At       time.Duration  // when the first outage began
	DeployAt *time.Duration // nil without a deploy
	Outages  int64
	InFlight bool   // some were cut off in flight
	Address  string // if all failures were from one of several
}

func (f Harm) String() string {
	o := f.Longest
	var text string
	switch {
	case f.Outages > 1:
		text = fmt.Sprintf("%s in %s outages of up to %s, %s", f.what(), count(f.Outages), span(o.Length), f.when(true))
	case o.lostCredentials():
		text = "credentials stopped working " + f.when(false)
	case o.Failed == 1:
		text = fmt.Sprintf("1 request lost (%s) %s", f.what(), f.when(false))
	case o.ToTheEnd:
		text = fmt.Sprintf("%s %s to the end", f.what(), f.when(true))
	case o.Length < 500*time.Millisecond:
		text = fmt.Sprintf("%s lost (%s) %s", plural(o.Failed, "request"), f.what(), f.when(false))
	default:
		text = fmt.Sprintf("%s for %s %s", f.what(), span(o.Length), f.when(true))
	}
	if o.Succeeded > 0 && f.Outages == 1 {
		text += fmt.Sprintf(", on %s of %s", count(o.Failed), plural(o.Failed+o.Succeeded, "request"))
	}
	if f.Address != "" {
		text += ", all at " + f.Address
	}
	return text
}

// what names the longest outage's most frequent kind of failure.
func (f Harm) what() string {
	names, _ := f.Longest.kinds()
	switch validate.Reason(names[0]) {
	case validate.StaleConn, validate.Closed, validate.Reset, validate.GoAway:
		if f.InFlight {
			return "cut-offs in flight"
		}
		return "dropped connections"
	case validate.Refused:
		return "refused connections"
	case validate.Timeout:
		return "timeouts"
	case validate.Truncated:
		return "responses cut short"
	case validate.TypeChanged:
		return "HTML in place of data"
	case validate.GRPCStatus:
		return "gRPC errors"
	case validate.Unexpected:
		return "wrong responses"
	case validate.DNS, validate.TLS, validate.Protocol, validate.Proxy, UnknownReason:
		return names[0] + " errors"
	default:
		return names[0]
	}
}

// when dates the first outage, as the start of a stretch or as a moment.
func (f Harm) when(stretch bool) string {
	const atOnce = 500 * time.Millisecond
	from, at := "", "at "
	if stretch {
		from, at = "from ", "from "
	}
	switch {
	case f.DeployAt != nil && (f.At-*f.DeployAt).Abs() < atOnce:
		return at + "the moment the deploy began"
	case f.At < atOnce:
		return at + "the start"
	case f.DeployAt == nil:
		return from + span(f.At) + " into the run"
	case f.At < *f.DeployAt:
		return from + span(*f.DeployAt-f.At) + " before the deploy began"
	default:
		return from + span(f.At-*f.DeployAt) + " after the deploy began"
	}
}
