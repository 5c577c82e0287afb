package loadgen

import (
	"slices"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
)

// ErrReflection is wrapped by the error of a run that ended before its load,
// because a gRPC server did not answer when it was asked for its types.
var ErrReflection = rpc.ErrNoAnswer

// newGRPC returns the source that turns gRPC calls into HTTP/2, and its client.
// Both are nil if the run makes no such call.
func (w *workload) newGRPC() (*source.Source, *rpc.Client, error) {
	calls := w.grpcCalls()
	if len(calls) == 0 && len(w.ProtoFiles) > 0 {
		w.Warnings = append(slices.Clip(w.Warnings), "--proto has no effect without a grpc:// or grpcs:// URL")
	}
	if len(calls) == 0 {
		return nil, nil, nil
	}
	client, err := rpc.NewClient(w.ProtoFiles, calls)
	if err != nil {
		return nil, nil, err
	}
	return &source.Source{Before: client.Before, Schemes: rpc.Schemes, Encode: client.Encode}, client, nil
}

// grpcCalls lists every call that the run may make.
func (w *workload) grpcCalls() []rpc.Call {
	var calls []rpc.Call
	add := func(r *Request, call rpc.Call) {
		if !rpc.IsURL(r.URL) {
			return
		}
		call.Request = r.forSource()
		if len(r.Capture)+len(r.Expect.Contains)+len(r.Expect.Matches)+len(r.Expect.JSON) > 0 {
			call.ReadsFields = true
		}
		if r.Vary != nil {
			call.Body = nil // it is not known until it is sent
		}
		calls = append(calls, call)
	}
	addWithVerify := func(r *Request) {
		add(r, rpc.Call{})
		if r.Verify != nil {
			add(&r.Verify.Request, rpc.Call{ReadsFields: r.Verify.Count != ""})
		}
	}
	for i := range w.Users.Login {
		add(&w.Users.Login[i].Request, rpc.Call{})
	}
	for i := range w.Requests {
		request := &w.Requests[i]
		addWithVerify(request)
		for j := range request.Steps {
			addWithVerify(&request.Steps[j].Request)
		}
	}
	for _, s := range w.Streams {
		opening := &Request{URL: s.URL, Header: s.Header, Body: s.Body, Vary: s.Vary}
		add(opening, rpc.Call{Streaming: true, ReadsFields: s.Seq != ""})
	}
	add(&Request{URL: w.VersionURL}, rpc.Call{})
	return calls
}
