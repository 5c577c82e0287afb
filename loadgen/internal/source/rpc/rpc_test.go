package rpc_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const protoFile = "testdata/shop/v1/shop.proto"

func TestMain(m *testing.M) { testkit.RunAtOnce(m, 32) }

// shop is a grpc-go server of the service in protoFile.
type shop struct {
	*grpc.Server
	t      *testing.T
	file   protoreflect.FileDescriptor
	health *health.Server
	url    string

	get   func(item string) (offer string, err error)
	watch func(ctx context.Context, send func(offer string)) error
}

func newShop(t *testing.T, options ...grpc.ServerOption) *shop {
	resolver := protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{"testdata"}})
	files, err := (&protocompile.Compiler{Resolver: resolver}).Compile(t.Context(), "shop/v1/shop.proto")
	if err != nil {
		t.Fatal(err)
	}
	s := &shop{Server: grpc.NewServer(options...), t: t, file: files[0], health: health.NewServer()}
	s.get = func(item string) (string, error) { return `{"item": {"name": "` + item + `"}, "version": "v1"}`, nil }
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "shop.v1.Shop", Streams: []grpc.StreamDesc{
		{StreamName: "Get", Handler: s.handleGet},
		{StreamName: "Watch", Handler: s.handleWatch, ServerStreams: true},
	}}, nil)
	healthpb.RegisterHealthServer(s, s.health)
	t.Cleanup(s.Stop)
	return s
}

func (s *shop) reflectionOptions() reflection.ServerOptions {
	files := new(protoregistry.Files)
	_ = files.RegisterFile(s.file)
	return reflection.ServerOptions{Services: s, DescriptorResolver: files}
}

func (s *shop) reflecting() *shop {
	reflectionv1.RegisterServerReflectionServer(s, reflection.NewServerV1(s.reflectionOptions()))
	return s
}

func (s *shop) start() *shop { return s.startOn(testkit.Listen(s.t)) }

func (s *shop) startOn(ln net.Listener) *shop {
	s.url = "grpc://" + ln.Addr().String()
	go s.Serve(ln) //nolint:errcheck // it ends when it is stopped
	return s
}

func (s *shop) offer(document string) proto.Message {
	offer := dynamicpb.NewMessage(s.file.Messages().ByName("Offer"))
	if err := protojson.Unmarshal([]byte(document), offer); err != nil {
		s.t.Error(err)
	}
	return offer
}

func (s *shop) readItem(stream grpc.ServerStream) (string, error) {
	item := dynamicpb.NewMessage(s.file.Services().Get(0).Methods().Get(0).Input())
	err := stream.RecvMsg(item)
	return item.Get(item.Descriptor().Fields().Get(0)).String(), err
}

func (s *shop) handleGet(_ any, stream grpc.ServerStream) error {
	item, err := s.readItem(stream)
	if err != nil {
		return err
	}
	offer, err := s.get(item)
	if err != nil {
		return err
	}
	return stream.SendMsg(s.offer(offer))
}

func (s *shop) handleWatch(_ any, stream grpc.ServerStream) error {
	if _, err := s.readItem(stream); err != nil {
		return err
	}
	return s.watch(stream.Context(), func(offer string) { _ = stream.SendMsg(s.offer(offer)) })
}

// tenCalls is a plan whose calls go one at a time, so that a busy machine changes nothing.
func tenCalls(url, body string) loadcheck.Plan {
	plan := loadcheck.NewPlan(url)
	plan.Load.Requests[0].Body = []byte(body)
	plan.Load.RPS = 50
	plan.Load.Duration = 200 * time.Millisecond
	plan.Load.Concurrency = 1
	plan.Load.MaxLag = time.Minute
	return plan
}

func run(t *testing.T, plan loadcheck.Plan) *result.Summary {
	t.Helper()
	summary, err := loadcheck.Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func wantFailures(t *testing.T, s *result.Summary, count int64, reason history.Reason, detail string) {
	t.Helper()
	for _, f := range s.Failures {
		if f.Reason == reason && strings.Contains(f.First.Detail, detail) {
			count -= f.Count
		}
	}
	if s.Verdict != result.Fail || count != 0 {
		t.Errorf("%s, with the failures %+v", s.Verdict, s.Failures)
	}
}

func wantPass(t *testing.T, s *result.Summary) {
	t.Helper()
	if s.Verdict != result.Pass {
		t.Errorf("%s %q %+v", s.Verdict, s.Why, s.Failures)
	}
}

func TestMessagesAreJSONWhereverTheTypesComeFrom(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*shop) (protoFiles []string){
		"reflection": func(s *shop) []string { s.reflecting(); return nil },
		"old reflection": func(s *shop) []string {
			reflectionalpha.RegisterServerReflectionServer(s, reflection.NewServer(s.reflectionOptions()))
			return nil
		},
		"a file": func(*shop) []string { return []string{protoFile, "testdata/shop/v1/item.proto"} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newShop(t)
			protoFiles := prepare(server)
			plan := tenCalls(server.start().url+"/shop.v1.Shop/Get", `{"name": "tea"}`)
			plan.Load.ProtoFiles = protoFiles
			const whole = `{"item":{"name":"tea"},"seq":"0","version":"v1","inStock":0}`
			plan.Load.Requests[0].Expect.Contains = []string{whole}
			s := run(t, plan)
			if wantPass(t, s); s.Counts.OK != 10 || len(s.Versions) != 1 || s.Versions[0].Version != "v1" {
				t.Errorf("%+v, %+v", s.Counts, s.Versions)
			}
			plan.Load.Requests[0].Body = []byte(`{"name": "coffee"}`)
			wantFailures(t, run(t, plan), 10, history.Unexpected, "tea")
		})
	}
}

func TestAStatusIsNamedWithItsMessage(t *testing.T) {
	t.Parallel()
	server := newShop(t).reflecting()
	var calls atomic.Int64
	server.get = func(string) (string, error) {
		if n := calls.Add(1); n > 3 && n <= 7 {
			return "", status.Error(codes.Unavailable, "café is 100% closed")
		}
		return "{}", nil
	}
	s := run(t, tenCalls(server.start().url+"/shop.v1.Shop/Get", ""))
	if wantFailures(t, s, 4, history.GRPCStatus, "14 UNAVAILABLE: café is 100% closed"); calls.Load() != 10 {
		t.Errorf("the server saw %d calls", calls.Load())
	}
}

func TestWithNoMethodTheHealthCheckIsCalled(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	server := newShop(t, grpc.Creds(credentials.NewServerTLSFromCert(&donor.TLS.Certificates[0]))).start()
	server.health.SetServingStatus("till", healthpb.HealthCheckResponse_NOT_SERVING)
	plan := tenCalls(strings.Replace(server.url, "grpc", "grpcs", 1), "")
	plan.Load.Network.TLS = donor.Client().Transport.(*http.Transport).TLSClientConfig
	wantPass(t, run(t, plan))
	plan.Load.Requests[0].Body = []byte(`{"service": "till"}`)
	wantFailures(t, run(t, plan), 10, history.Unexpected, "got NOT_SERVING")
}

func TestAValueIsCapturedFromAMessage(t *testing.T) {
	t.Parallel()
	server := newShop(t).reflecting().start()
	get := loadgen.Request{URL: server.url + "/shop.v1.Shop/Get", Body: []byte(`{"name": "first"}`)}
	first, second := get, get
	first.Capture = []loadgen.Capture{{Name: "item", JSON: "item.name"}}
	second.Expect.Contains = []string{"after-first"}
	second.Vary = func(turn loadgen.Turn) loadgen.Variation {
		item, _ := turn.Captured.Lookup("item")
		return loadgen.Variation{Body: []byte(`{"name": "after-` + item + `"}`)}
	}
	plan := tenCalls("", "")
	plan.Load.Requests = []loadgen.Request{{Class: "buy", Steps: []loadgen.Step{{Request: first}, {Request: second}}}}
	plan.Load.Criteria.Asserts = []string{"buy.2.errors==0"}
	s := run(t, plan)
	if wantPass(t, s); s.Counts.OK != 20 {
		t.Errorf("%+v", s.Counts)
	}
}

// serveRaw answers every call with the same body.
func serveRaw(t *testing.T, header, trailer http.Header, body string) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range header {
			w.Header()[name] = values
		}
		_, _ = io.WriteString(w, body)
		w.(http.Flusher).Flush()
		for name, values := range trailer {
			w.Header()[http.TrailerPrefix+name] = values
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http", "grpc", 1)
}

func TestOnlyOneWholeMessageWithAStatusIsOK(t *testing.T) {
	t.Parallel()
	const whole = "\x00\x00\x00\x00\x02\x10\x07"
	const unknownAny = "\x00\x00\x00\x00\x0b\x2a\x09\x0a\x03a/b\x12\x02\x08\x01"
	isGRPC := http.Header{"Content-Type": {"application/grpc+proto"}}
	isPage := http.Header{"Content-Type": {"text/html"}}
	ok := http.Header{"Grpc-Status": {"0"}}
	for name, c := range map[string]struct {
		header, trailer http.Header
		body            string
		reason          history.Reason
		detail          string
	}{
		"whole":            {isGRPC, ok, whole, "", ""},
		"an unknown Any":   {isGRPC, ok, unknownAny, "", ""},
		"no message":       {isGRPC, ok, "", history.Truncated, "got 0 bytes"},
		"cut":              {isGRPC, ok, whole[:6], history.Truncated, "of 2 bytes, got 1"},
		"two":              {isGRPC, ok, whole + whole, history.ExcessBytes, "7 more bytes"},
		"a bad flag":       {isGRPC, ok, "\x07" + whole[1:], history.Protocol, "not 7"},
		"not protobuf":     {isGRPC, ok, whole[:5] + "\xff\xff", history.Unexpected, "not a shop.v1.Offer"},
		"an unsaid coding": {isGRPC, ok, "\x01" + whole[1:], history.Unexpected, "compressed"},
		"no status":        {isGRPC, nil, whole, history.GRPCStatus, "got none"},
		"a page":           {isPage, nil, "<html>", history.GRPCStatus, "text/html"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan := tenCalls(serveRaw(t, c.header, c.trailer, c.body)+"/shop.v1.Shop/Get", "")
			plan.Load.ProtoFiles = []string{protoFile}
			if s := run(t, plan); c.reason == "" {
				wantPass(t, s)
			} else {
				wantFailures(t, s, 10, c.reason, c.detail)
			}
		})
	}
}

func TestACompressedMessageIsRead(t *testing.T) {
	t.Parallel()
	//nolint:staticcheck // only this old option compresses without being asked
	server := newShop(t, grpc.RPCCompressor(grpc.NewGZIPCompressor())).reflecting().start()
	plan := tenCalls(server.url+"/shop.v1.Shop/Get", `{"name": "tea"}`)
	plan.Load.Requests[0].Expect.Contains = []string{"tea"}
	wantPass(t, run(t, plan))
}

func TestAMessageTooLargeToCheckIsNoFailure(t *testing.T) {
	t.Parallel()
	server := newShop(t).reflecting()
	large := `{"version": "` + strings.Repeat("x", validate.MaxBody) + `"}`
	server.get = func(string) (string, error) { return large, nil }
	plan := tenCalls(server.start().url+"/shop.v1.Shop/Get", "")
	plan.Load.Duration = time.Millisecond
	plan.Load.Requests[0].Expect.Contains = []string{`"version"`}
	if s := run(t, plan); s.Counts.Errors() > 0 || len(s.TooLarge) == 0 {
		t.Errorf("%+v, with %v not checked", s.Failures, s.TooLarge)
	}
}

func TestACallThatCannotBeMadeIsRefusedBeforeTheLoad(t *testing.T) {
	t.Parallel()
	url := newShop(t).reflecting().start().url
	for _, c := range []struct{ url, body, want string }{
		{url + "/Get", "", "want /package.Service/Method"},
		{url + "/shop.v2.Shop/Get", "", "shop.v1.Shop"},
		{url + "/shop.v1.Shop/Got", "", "it has Get, Watch and Upload"},
		{url + "/shop.v1.Shop/Watch", "", "--stream"},
		{url + "/shop.v1.Shop/Upload", "", "takes a stream"},
		{url + "/shop.v1.Shop/Get", `{"title": "tea"}`, `"title"`},
		{newShop(t).start().url + "/shop.v1.Shop/Get", "", "no reflection: give its types with --proto"},
	} {
		summary, err := loadcheck.Run(t.Context(), tenCalls(c.url, c.body))
		if summary != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.url, err, c.want)
		}
	}
}

func TestReadinessWaitsForReflection(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	starting := func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		if asked.Add(1) <= 2 {
			return status.Error(codes.Unavailable, "starting")
		}
		return next(server, stream)
	}
	plan := tenCalls(newShop(t, grpc.StreamInterceptor(starting)).reflecting().start().url+"/shop.v1.Shop/Get", "")
	if _, err := loadcheck.Run(t.Context(), plan); !loadgen.IsNotReady(err) {
		t.Errorf("got %v", err)
	}
	plan.WaitReady = time.Minute
	wantPass(t, run(t, plan))
}

// watching holds two streams across a deploy.
func watching(url string, deploy func()) loadcheck.Plan {
	plan := loadcheck.NewPlan()
	plan.Load.Streams = []loadgen.Stream{{URL: url + "/shop.v1.Shop/Watch", Count: 2}}
	plan.Load.Criteria.StableFor = 500 * time.Millisecond
	plan.Load.Rules.InstanceHeader = ""
	plan.Deploy = loadcheck.Deploy{At: 200 * time.Millisecond, SettleTimeout: 20 * time.Second}
	plan.Deploy.Func = func(context.Context, io.Writer) error {
		deploy()
		return nil
	}
	return plan
}

// sharedListener lets one server after another accept on a port that stays open.
type sharedListener struct {
	net.Listener
	accepted <-chan net.Conn
	closed   context.Context
	close    func()
}

func share(t *testing.T) func() net.Listener {
	ln := testkit.Listen(t)
	accepted := make(chan net.Conn, 100)
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			accepted <- conn
		}
	}()
	return func() net.Listener {
		closed, cancel := context.WithCancel(t.Context())
		return &sharedListener{Listener: ln, accepted: accepted, closed: closed, close: cancel}
	}
}

func (l *sharedListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *sharedListener) Close() error {
	l.close()
	return nil
}

func TestHeldCallsAcrossAStop(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		graceful    bool
		status      error
		closed, cut int64
	}{
		"graceful":    {graceful: true, closed: 2},
		"unavailable": {graceful: true, status: status.Error(codes.Unavailable, "restarting"), cut: 2},
		"abrupt":      {cut: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listen := share(t)
			stopping := make(chan struct{})
			old, next := newShop(t).reflecting(), newShop(t)
			old.watch = func(ctx context.Context, send func(string)) error {
				send(`{"seq": 1}`)
				select {
				case <-stopping:
					time.Sleep(100 * time.Millisecond) // the call goes on after the GOAWAY
					send(`{"seq": 2}`)
				case <-ctx.Done():
				}
				return c.status
			}
			next.watch = func(ctx context.Context, send func(string)) error {
				send(`{"seq": 3}`)
				<-ctx.Done()
				return nil
			}
			plan := watching(old.startOn(listen()).url, func() {
				if c.graceful {
					close(stopping)
					old.GracefulStop()
				}
				old.Stop()
				next.startOn(listen())
			})
			plan.Load.Streams[0].Seq = "seq"
			summary := run(t, plan)
			s := summary.Streams
			missed := int64(2)
			if c.graceful {
				missed = 0
			}
			if s.Opened != 4 || s.Closed != c.closed || s.Cut != c.cut || *s.Missed != missed {
				t.Errorf("%+v, %d missed", s, *s.Missed)
			}
			if (summary.Verdict == result.Pass) != (c.cut == 0) {
				t.Errorf("%s %q", summary.Verdict, summary.Why)
			}
		})
	}
}

// grpc-go sends no head until there is a message.
func TestAQuietCallIsOpen(t *testing.T) {
	t.Parallel()
	server := newShop(t).reflecting()
	server.watch = func(ctx context.Context, _ func(string)) error {
		<-ctx.Done()
		return nil
	}
	plan := watching(server.start().url, func() {})
	plan.Load.Timeout = 1500 * time.Millisecond
	plan.Load.Duration = 2 * time.Second
	s := run(t, plan)
	if wantPass(t, s); s.Streams.Opened != 2 || s.Streams.Failed != 0 {
		t.Errorf("%+v", s.Streams)
	}
}

func TestARefusedCallIsNoPass(t *testing.T) {
	t.Parallel()
	server := newShop(t).reflecting()
	refusal := status.Error(codes.PermissionDenied, "members only")
	server.watch = func(context.Context, func(string)) error { return refusal }
	plan := watching(server.start().url, func() {})
	plan.Load.Duration = 600 * time.Millisecond
	s := run(t, plan)
	if s.Verdict != result.Fail || !strings.Contains(s.Headline, "7 PERMISSION_DENIED: members only") {
		t.Errorf("%s: %s", s.Verdict, s.Headline)
	}
}

func TestUnaryCallsAcrossAStop(t *testing.T) {
	t.Parallel()
	for name, graceful := range map[string]bool{"graceful": true, "abrupt": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listen := share(t)
			var executed atomic.Int64
			inFlight := make(chan struct{})
			old, next := newShop(t).reflecting(), newShop(t)
			old.get = func(string) (string, error) {
				if executed.Add(1) == 5 {
					close(inFlight)
					time.Sleep(time.Second)
				}
				return "{}", nil
			}
			next.get = old.get
			plan := watching(old.startOn(listen()).url, func() {
				<-inFlight
				next.startOn(listen())
				if graceful {
					old.GracefulStop()
				}
				old.Stop()
			})
			plan.Load.Streams = nil
			plan.Load.Requests = []loadgen.Request{{URL: old.url + "/shop.v1.Shop/Get"}}
			plan.Load.Conn = "reuse"
			s := run(t, plan)
			executedOnce := s.Counts.OK <= executed.Load() && executed.Load() <= s.Counts.Started()
			if (s.Counts.Errors() == 0) != graceful || !executedOnce {
				t.Errorf("%+v, %d executed, %+v", s.Counts, executed.Load(), s.Failures)
			}
		})
	}
}
