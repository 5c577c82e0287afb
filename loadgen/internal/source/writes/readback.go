package writes

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

// retryPauses come before the further tries of a read-back that failed.
var retryPauses = []time.Duration{250 * time.Millisecond, time.Second}

// proxyFailures are the statuses of a proxy that cannot reach the service.
var proxyFailures = []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// answer is what one read-back found.
type answer struct {
	copies  int64 // or history.Unknown
	status  int
	problem string // why copies is unknown

	unreachable bool           // the service itself gave no answer
	final       bool           // asking again cannot help
	rejected    *users.Session // the session that was not let in, if any
}

func unknown(problem string) answer { return answer{copies: history.Unknown, problem: problem} }

// madeUpWrite makes up a write. Its values are numbers that fit in 32 bits,
// which most services accept as an id, and are far above those in use.
func (r *Reader) madeUpWrite(c *class) *write {
	unused := 2_000_000_000 + rand.Int64N(100_000_000)
	w := &write{Seq: unused, Nth: unused, ID: uuid.NewString(), User: r.pool.Nth(0).User(), madeUp: true}
	w.Values = map[string]string{}
	for _, capture := range c.Captures {
		w.Values[capture.Name] = strconv.FormatInt(unused, 10)
	}
	return w
}

// explainFalsePositive is the fault of a read-back that found a made-up write.
func (c *class) explainFalsePositive(found answer) string {
	const fault = "finds a write that was never made, so it cannot show a loss: "
	if c.Count != "" {
		return fault + fmt.Sprintf("%s is %d. Ask for one write, as with {{id}}", c.Count, found.copies)
	}
	const advice = "Give it a count, or a path that is 404 for an unknown write"
	return fault + fmt.Sprintf("the status is %d. %s", found.status, advice)
}

func (r *Reader) readWithRetries(c *class, w *write) answer {
	found := r.readWatched(c, w)
	for _, pause := range retryPauses {
		if found.copies != history.Unknown || found.final {
			break
		}
		if found.rejected != nil {
			found.rejected.Replace()
		}
		if !source.Sleep(c.ctx, pause) {
			break
		}
		found = r.readWatched(c, w)
	}
	return found
}

// readWatched tells the class's watchdog how a read-back went. Of a made-up write,
// any answer from the service will do.
func (r *Reader) readWatched(c *class, w *write) answer {
	began := time.Now()
	found := r.read(c.ctx, c, w)
	switch {
	case found.final || c.ctx.Err() != nil:
	case found.copies != history.Unknown || w.madeUp && !found.unreachable:
		c.watchdog.Succeeded()
	default:
		c.watchdog.Failed(began, found.problem)
	}
	return found
}

// read sends one read-back, as the write's user.
func (r *Reader) read(ctx context.Context, c *class, w *write) answer {
	if err := r.limiter.Wait(ctx); err != nil {
		return unknown(err.Error())
	}
	journey := users.Journey{Session: r.pool.SessionOf(w.User), Values: w.Values}
	step := users.Step{Request: c.ReadBack, Hooks: []users.Hook{users.KeepCookies}}
	step.Purpose, step.KeepBody = source.ReadBack, c.Count != ""
	if w.madeUp {
		step.Purpose = source.ControlReadBack
	}
	turn := source.Turn{Seq: w.Seq, Nth: w.Nth, ID: w.ID}
	resp := journey.Send(&step, turn, func(request source.Request) *source.Response {
		if journey.Missing != "" {
			return &source.Response{Record: history.Record{Outcome: history.Unsent}}
		}
		request.ID = "" // the turn's is the write's
		users.AddCookies(&request, w.Cookies)
		return r.engine.Do(ctx, request)
	})
	if journey.Missing != "" {
		problem := fmt.Sprintf("the write failed before %s was captured, so verify by {{id}} instead", journey.Missing)
		return answer{copies: history.Unknown, problem: r.engine.Scrub(problem), final: true}
	}

	found := c.countCopies(resp)
	found.status = resp.Status
	found.problem = r.engine.Scrub(found.problem)
	found.unreachable = resp.Outcome == history.Transport || resp.Outcome == history.Unsent ||
		slices.Contains(proxyFailures, resp.Status)
	if resp.MayWantLogin() {
		found.rejected = journey.Session
	}
	return found
}

// countCopies reads a response. It ignores the checks of the load's content,
// since a stored write may hold its own request's id and version.
func (c *class) countCopies(resp *source.Response) answer {
	switch {
	case resp.Outcome == history.HTTP && (resp.Status == http.StatusNotFound || resp.Status == http.StatusGone):
		return answer{copies: 0}
	case resp.Outcome != history.OK && resp.Outcome != history.Invalid:
		return unknown(resp.Detail)
	case c.Count == "":
		return answer{copies: 1}
	case resp.BodyMissing:
		return unknown("the body is too large to search, or in an unknown coding")
	}
	value, valid := jsonpath.Get(string(resp.Body), c.Count)
	if !valid {
		return unknown(fmt.Sprintf("expected JSON with %s, got a body that is not JSON", c.Count))
	}
	if length, isList := value.Len(); isList {
		return answer{copies: int64(length)}
	}
	text, _ := value.Scalar()
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case value == "null": // how Go and some databases write an empty list
		return answer{copies: 0}
	case err != nil || number < 0 || number != float64(int64(number)):
		return unknown(fmt.Sprintf("expected a whole number or a list at %s, got neither", c.Count))
	default:
		return answer{copies: int64(number)}
	}
}
