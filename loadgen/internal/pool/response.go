package pool

import (
	"net/http"
	"slices"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate"
)

// Reply hands a response to whoever asked for it.
type Reply struct {
	source.Response
	// These two are as in source.Request.
	KeepBody  bool
	Translate func(*source.Response)
	// Done is closed when the Response is complete.
	Done chan struct{}
}

// NewReply returns an empty Reply to a source's request.
func NewReply(request *source.Request) *Reply {
	return &Reply{
		Response:  source.Response{Header: http.Header{}, Secrets: slices.Clip(request.Secrets)},
		KeepBody:  request.KeepBody,
		Translate: request.Translate,
		Done:      make(chan struct{}),
	}
}

func (r *Reply) addBody(p []byte) {
	switch {
	case r.BodyMissing || !r.KeepBody && r.Translate == nil:
	case len(r.Body)+len(p) > validate.MaxBody:
		r.Body, r.BodyMissing = nil, true
	default:
		r.Body = append(r.Body, p...)
	}
}

// receiver takes in one response after another, in either protocol. It passes
// each to the checks, and to the exchange's Reply if it has one.
type receiver struct {
	pool      *shared
	inspector *validate.Inspector
	x         *Exchange
	// deferred says that the checks see the response only after its translation.
	deferred bool
}

func (p *shared) newReceiver() *receiver {
	return &receiver{pool: p, inspector: p.settings.Checker.NewInspector()}
}

func (r *receiver) begin(x *Exchange) {
	r.x = x
	r.deferred = x.Reply != nil && x.Reply.Translate != nil
	r.inspector.Begin(x.ID, x.Expect)
}

// Header takes a field of the final response's head.
func (r *receiver) Header(name, value []byte) {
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
}

// Write takes the next part of the body.
func (r *receiver) Write(p []byte) (int, error) {
	if reply := r.x.Reply; reply != nil {
		reply.addBody(p)
	}
	if r.deferred {
		return len(p), nil
	}
	return r.inspector.Write(p)
}

// judge gives a whole response its outcome. The framing is the check that
// showed it to be whole.
func (r *receiver) judge(framing validate.Checks) {
	x := r.x
	x.Latency = r.pool.now() - x.Due
	if r.deferred {
		r.translate()
	}
	result := r.inspector.Finish(x.Status)
	if r.deferred && x.Reply.Outcome != 0 {
		result.Outcome = x.Reply.Outcome
		result.Reason = x.Reply.Reason
		result.Detail = x.Reply.Detail
	}
	r.keepLabels(&result)
	x.Outcome, x.Reason = result.Outcome, result.Reason
	x.Checked, x.TooLarge = result.Checked|framing, result.TooLarge
	if result.Detail != "" {
		x.Detail = x.Scrub(r.pool.settings.Secrets, result.Detail)
	}
}

// translate lets the Reply rewrite the response, and shows the checks the result.
func (r *receiver) translate() {
	reply := r.x.Reply
	reply.Status = r.x.Status
	reply.Translate(&reply.Response)
	r.x.Status = reply.Status
	eachField(reply.Header, r.inspector.Header)
	_, _ = r.inspector.Write(reply.Body)
}

func eachField(header http.Header, take func(name, value []byte)) {
	for name, values := range header {
		for _, value := range values {
			take([]byte(name), []byte(value))
		}
	}
}

// abandon ends a response that did not arrive whole.
func (r *receiver) abandon(framing validate.Checks) {
	if reply := r.x.Reply; reply != nil {
		reply.Body = nil
	}
	if r.deferred {
		eachField(r.x.Reply.Header, r.inspector.Header)
	}
	result := r.inspector.Abandon()
	r.keepLabels(&result)
	r.x.Checked = framing
}

// keepLabels records who answered, and after how many tries.
func (r *receiver) keepLabels(result *validate.Result) {
	x := r.x
	x.Version, x.Instance = result.Version, result.Instance
	x.Retries = result.Retries
	x.BlankLabels(&x.Record)
}
