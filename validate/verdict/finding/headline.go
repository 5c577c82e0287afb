package finding

import (
	"fmt"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Passed is the headline of a run that passed.
type Passed struct {
	Requests, Failed int64
	Unchecked        int64 // responses whose body could not be read
	Deploy           bool
}

func (f Passed) String() string {
	if f.Unchecked > 0 {
		return f.outcome() + ", but the content of " + plural(f.Unchecked, "response") + " went unchecked"
	}
	return f.outcome()
}

func (f Passed) outcome() string {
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
	Losses   []Loss
	Address  string // if all failures were from one of several
}

// Loss counts the requests that failed in one way.
type Loss struct {
	Reason history.Reason
	Status int
	Cause  history.Cause
	Count  int64
}

func (f Harm) String() string {
	const brief = 500 * time.Millisecond
	o := f.Longest
	var text string
	switch {
	case f.Outages > 1:
		text = fmt.Sprintf("%s in %s outages of up to %s, %s", f.what(), count(f.Outages), span(o.Length), f.when(true))
	case o.lostCredentials():
		text = "credentials stopped working " + f.when(false)
	case o.Failed <= 5 && !o.ToTheEnd || o.Length < brief:
		text = fmt.Sprintf("%s lost %s (%s)", plural(o.Failed, "request"), f.when(false), f.counted())
	default:
		text = fmt.Sprintf("%s for %s %s", f.what(), span(o.Length), f.when(true))
		if o.ToTheEnd {
			text = fmt.Sprintf("%s %s to the end", f.what(), f.when(true))
		}
		if o.Succeeded > 0 {
			text += fmt.Sprintf(", on %s of %s", count(o.Failed), plural(o.Failed+o.Succeeded, "request"))
		}
	}
	if f.Address != "" {
		text += ", all at " + f.Address
	}
	return text
}

// kinds adds up the losses by name. It returns the names, the most frequent first.
func (f Harm) kinds() (names []string, counts map[string]int64) {
	counts = map[string]int64{}
	for _, loss := range f.Losses {
		counts[loss.name()] += loss.Count
	}
	return mostFrequentFirst(counts), counts
}

// what names the most frequent kind of failure, and the next if it is not rare.
func (f Harm) what() string {
	names, counts := f.kinds()
	if len(names) > 1 && 10*counts[names[1]] >= counts[names[0]] {
		return names[0] + " and " + names[1]
	}
	return names[0]
}

// counted says how many failed in each way.
func (f Harm) counted() string {
	names, counts := f.kinds()
	if len(names) == 1 {
		return names[0]
	}
	for i, name := range names {
		names[i] = count(counts[name]) + " × " + name
	}
	return human.Abridge(names, 3)
}

func (l Loss) name() string {
	switch l.Cause {
	case history.InFlight:
		return "cut off in flight"
	case history.IdleClose:
		return "idle connection closed"
	case history.Race:
		return "connection dropped"
	}
	switch l.Reason {
	case history.Status:
		if l.Status != 0 {
			return strconv.Itoa(l.Status)
		}
		return "unexpected status"
	case history.StaleConn, history.Closed, history.Reset, history.GoAway:
		return "connection dropped"
	case history.Refused:
		return "connection refused"
	case history.Truncated:
		return "response cut short"
	case history.TypeChanged:
		return "HTML in place of data"
	case history.GraphQLErrors:
		return "GraphQL errors"
	case history.CORS:
		return "blocked by CORS"
	case history.GRPCStatus:
		return "gRPC error"
	case history.Unexpected:
		return "wrong response"
	case history.DNS, history.TLS, history.Protocol, history.Proxy, UnknownReason:
		return string(l.Reason) + " error"
	default:
		return string(l.Reason)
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
