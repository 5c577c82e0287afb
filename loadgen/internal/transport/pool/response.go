package pool

import (
	"cmp"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
)

// The first so many records of a run name their server whatever their status, so
// that advice can fit the server even if no failure has a response.
const recordsWithServer = 8

// Reply hands a response to whoever asked for it.
type Reply struct {
	source.Response
	// Done is closed when the Response is complete.
	Done chan struct{}
	// Released is set if the request has a Chain, whose hops share one slot. It is closed in place of the Owner's
	// Release, once the connection is free for the next hop.
	Released chan struct{}
	request  *source.Request
}

// NewReply returns an empty Reply to a source's request.
func NewReply(request *source.Request) *Reply {
	reply := &Reply{
		Response: source.Response{Header: http.Header{}, Secrets: slices.Clip(request.Secrets)},
		Done:     make(chan struct{}),
		request:  request,
	}
	if request.Chain != nil {
		reply.Released = make(chan struct{})
	}
	return reply
}

// receiver takes in one response after another, in either protocol. It passes
// each to the checks, and to the exchange's Reply if it has one.
type receiver struct {
	pool *shared
	x    *Exchange
	// inspector is held only from a response's start to its end. Most responses
	// come in one piece, so they all use the same one, which stays in the CPU's cache.
	inspector *validate.Inspector
	// deferred says that the checks see the response only after its translation.
	deferred bool
}

func (p *shared) newReceiver() *receiver { return &receiver{pool: p} }

func (r *receiver) begin(x *Exchange) {
	r.x, r.deferred = x, false
	request := validate.Request{ID: x.ID, Method: x.Request.Method, Expect: x.Expect, Endpoint: x.Endpoint}
	request.KeepServer = 0 <= x.Seq && x.Seq < recordsWithServer
	request.GraphQL, request.CrossOrigin = x.Request.GraphQL, x.Request.CrossOrigin
	if x.Varies {
		request.Variant = x.Request.Target
	}
	if x.Reply != nil {
		asked := x.Reply.request
		request.KeepBody, request.VersionPoll = asked.KeepBody, asked.Purpose == source.VersionPoll
		request.ShowBody = asked.ShowBody
		request.Variant = cmp.Or(asked.FirstTarget, request.Variant)
		r.deferred = asked.Translate != nil
	}
	if shapes := r.pool.settings.Shapes; shapes != nil && !r.deferred {
		request.Sample = shapes.Wants(x.Class, r.pool.settings.Live, r.pool.now())
	}
	if r.inspector == nil {
		r.inspector = r.pool.inspectors.Get().(*validate.Inspector)
	}
	r.inspector.Begin(request)
}

func (r *receiver) releaseInspector() {
	r.pool.inspectors.Put(r.inspector)
	r.inspector = nil
}

// Header takes a field of the final response's head.
func (r *receiver) Header(name, value []byte) {
	if ascii.EqualFold(name, "Content-Type") && ascii.HasPrefixFold(value, "text/event-stream") {
		r.x.isEventStream = true
	}
	if reply := r.x.Reply; reply != nil {
		reply.Header.Add(string(name), string(value))
	}
	if !r.deferred {
		r.inspector.Header(name, value)
	}
}

// Trailer takes a field that follows the body.
func (r *receiver) Trailer(name, value []byte) {
	if reply := r.x.Reply; reply != nil {
		if reply.Trailer == nil {
			reply.Trailer = http.Header{}
		}
		reply.Trailer.Add(string(name), string(value))
	}
	if !r.deferred {
		r.inspector.Trailer(name, value)
	}
}

// keptOfLarge is how much Translate still sees of a body that is too large, which is enough for its framing.
const keptOfLarge = 64

// Write takes the next part of the body.
func (r *receiver) Write(p []byte) (int, error) {
	reply := r.x.Reply
	if r.deferred && len(reply.Body)+len(p) > validate.MaxBody {
		// It is too large to translate. The checks get it as it is, and say so.
		eachField(reply.Header, r.inspector.Header)
		_, _ = r.inspector.Write(reply.Body)
		reply.Body, reply.BodyMissing = slices.Clone(reply.Body[:min(len(reply.Body), keptOfLarge)]), true
		r.deferred = false
	}
	if !r.deferred {
		return r.inspector.Write(p)
	}
	reply.Body = append(reply.Body, p...)
	return len(p), nil
}

// abandon ends a response that did not arrive whole.
func (r *receiver) abandon(framing history.Checks) {
	if r.deferred {
		r.x.Reply.Body = nil
		eachField(r.x.Reply.Header, r.inspector.Header)
	}
	result := r.inspector.Abandon()
	r.releaseInspector()
	r.pool.keepLabels(r.x, &result)
	r.x.Checked = framing
}

// Translating a larger body than this would hold up other responses.
const largeToTranslate = 16 << 10

// complete ends a response that arrived whole, as the framing check showed. A
// small one is judged at once. Otherwise complete returns the check that it has
// started, which then owns the exchange's record.
func (r *receiver) complete(framing history.Checks) *slowCheck {
	p, x := r.pool, r.x
	p.noteEnd(x, p.arrival(x))
	x.Checked = framing
	isLarge := r.deferred && len(x.Reply.Body) > largeToTranslate
	if !isLarge && !r.inspector.Slow() {
		p.judge(x, r.inspector)
		r.releaseInspector()
		return nil
	}
	check := p.slowChecks.Get().(*slowCheck)
	check.x = *x
	check.inspector, r.inspector = r.inspector, nil
	p.workers.start(check.job)
	return check
}

// slowCheck judges a large or compressed response in a goroutine of its own, so
// that the connection can go on. It has two parts: the judging, and the
// connection's watch for excess bytes. The later one emits the record.
type slowCheck struct {
	pool      *shared
	job       func() // judge, made once so that using it allocates nothing
	x         Exchange
	inspector *validate.Inspector
	excess    int64 // the connection's to set, before it finishes its part
	finished  atomic.Int32
}

func (p *shared) newSlowCheck() *slowCheck {
	c := &slowCheck{pool: p}
	c.job = c.judge
	return c
}

func (c *slowCheck) judge() {
	c.pool.judge(&c.x, c.inspector)
	c.pool.inspectors.Put(c.inspector)
	c.finishPart()
}

// finishPart is each part's last use of the check.
func (c *slowCheck) finishPart() {
	if c.finished.Add(1) < 2 {
		return
	}
	c.x.addExcess(c.excess)
	c.pool.emit(&c.x)
	c.finished.Store(0)
	c.pool.slowChecks.Put(c)
}

// emitWhole emits the record of a whole response, with the bytes that followed
// its end. The check is what complete returned.
func (p *shared) emitWhole(x *Exchange, check *slowCheck, excess int64) {
	if check == nil {
		x.addExcess(excess)
		p.emit(x)
		return
	}
	check.excess = excess
	check.finishPart()
}

// judge gives a whole response its outcome.
func (p *shared) judge(x *Exchange, inspector *validate.Inspector) {
	var result validate.Result
	if x.Reply == nil {
		result = inspector.Finish(x.Status)
	} else {
		result = x.Reply.finish(x, inspector)
	}
	p.keepLabels(x, &result)
	x.Outcome, x.Reason = result.Outcome, result.Reason
	x.Checked |= result.Checked
	x.TooLarge = result.TooLarge
	if result.Detail != "" {
		x.Detail = x.Scrub(p.settings.Secrets, result.Detail)
	}
	if result.Warning != "" {
		p.owner.Warn(result.Warning)
	}
	if result.Sample != nil {
		answer := shape.Answer{
			Body: *result.Sample, Class: x.Class, Endpoint: x.Endpoint, Live: p.settings.Live,
			Instance: x.Instance, At: p.now(),
		}
		if !x.VersionGuessed { // which may be a value of the document's own
			answer.Version = x.Version
		}
		p.settings.Shapes.Add(answer)
	}
}

// finish translates the response if that was asked for, checks it, and keeps its body.
func (r *Reply) finish(x *Exchange, inspector *validate.Inspector) validate.Result {
	if r.request.Follows(x.Status, r.Header) { // the checks are for the answer to which it leads
		result := inspector.Abandon()
		result.Outcome = history.OK
		return result
	}
	if r.request.Translate != nil {
		r.Status, r.Read = x.Status, x.Read
		r.request.Translate(&r.Response)
		x.Status = r.Status
	}
	if r.BodyMissing {
		r.Body = nil
	} else if r.request.Translate != nil {
		eachField(r.Header, inspector.Header)
		_, _ = inspector.Write(r.Body)
		eachField(r.Trailer, inspector.Trailer)
	}
	result := inspector.Finish(x.Status)
	if r.request.KeepBody || r.request.ShowBody {
		r.Body = []byte(result.Body)
		r.BodyMissing = r.BodyMissing || result.BodyMissing
	}
	if r.Outcome != 0 { // Translate has failed it
		result.Outcome = r.Outcome
		result.Reason, result.Detail = r.Reason, r.Detail
	}
	return result
}

func eachField(header http.Header, take func(name, value []byte)) {
	for name, values := range header {
		for _, value := range values {
			take([]byte(name), []byte(value))
		}
	}
}

// keepLabels records who answered, and after how many tries.
func (p *shared) keepLabels(x *Exchange, result *validate.Result) {
	if !p.settings.NoVersions {
		x.Version, x.VersionGuessed = result.Version, result.VersionGuessed
	}
	x.Instance, x.Server = result.Instance, result.Server
	x.Retries = result.Retries
	x.Cache, x.Stale = result.Cache, result.Stale
	x.RedactLabels(&x.Record)
}
