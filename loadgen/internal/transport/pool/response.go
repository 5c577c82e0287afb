package pool

import (
	"net/http"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The first so many records of a run name their server whatever their status, so
// that advice can fit the server even if no failure has a response.
const namesServer = 8

// Reply hands a response to whoever asked for it.
type Reply struct {
	source.Response
	// Done is closed when the Response is complete.
	Done    chan struct{}
	request *source.Request
}

// NewReply returns an empty Reply to a source's request.
func NewReply(request *source.Request) *Reply {
	return &Reply{
		Response: source.Response{Header: http.Header{}, Secrets: slices.Clip(request.Secrets)},
		Done:     make(chan struct{}),
		request:  request,
	}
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
	request.KeepServer = 0 <= x.Seq && x.Seq < namesServer
	request.GraphQL, request.CrossOrigin = x.Request.GraphQL, x.Request.CrossOrigin
	if x.Varies {
		request.Variant = x.Request.Target
	}
	if x.Reply != nil {
		asked := x.Reply.request
		request.KeepBody, request.VersionPoll = asked.KeepBody, asked.Purpose == source.VersionPoll
		r.deferred = asked.Translate != nil
	}
	if r.inspector == nil {
		r.inspector = r.pool.inspectors.Get().(*validate.Inspector)
	}
	r.inspector.BeginRequest(request)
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

// Write takes the next part of the body.
func (r *receiver) Write(p []byte) (int, error) {
	reply := r.x.Reply
	if r.deferred && len(reply.Body)+len(p) > validate.MaxBody {
		// It is too large to translate. The checks get it as it is, and say so.
		eachField(reply.Header, r.inspector.Header)
		_, _ = r.inspector.Write(reply.Body)
		reply.Body, reply.BodyMissing = nil, true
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
