package loadgen_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/http2"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// useDNS sends the process's lookups to a server that gives each A query the
// next of the addresses, and then says that there is no such name.
func useDNS(t *testing.T, addresses ...string) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done, resolver := make(chan struct{}), net.DefaultResolver
	t.Cleanup(func() {
		server.Close()
		<-done
		net.DefaultResolver = resolver
	})
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", server.LocalAddr().String())
	}}
	go func() {
		defer close(done)
		for packet := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, client, err := server.ReadFrom(packet)
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			m.Response = true
			m.RecursionAvailable = true
			m.Additionals = nil
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA && len(addresses) > 0 {
				header := dnsmessage.ResourceHeader{Name: q.Name, Type: q.Type, Class: q.Class}
				m.Answers = []dnsmessage.Resource{{Header: header,
					Body: &dnsmessage.AResource{A: netip.MustParseAddr(addresses[0]).As4()}}}
				addresses = addresses[1:]
			}
			answer, _ := m.Pack()
			_, _ = server.WriteTo(answer, client)
		}
	}()
}

// Not parallel: it replaces the process's resolver.
func TestNamesAreResolvedForEachConnection(t *testing.T) {
	useDNS(t, "127.0.0.1", "127.0.0.1")
	var connects atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(),
		&httptrace.ClientTrace{ConnectStart: func(_, _ string) { connects.Add(1) }})
	cfg := few(3, strings.Replace(okServer(t).URL, "127.0.0.1", "app.test.", 1))
	cfg.Conn = history.Fresh
	if r := record(ctx, t, cfg).want(t, tally{"ok": 2, "dns": 1}); connects.Load() != 2 || r.records[0].DNS <= 0 {
		t.Errorf("%d connects; %+v", connects.Load(), r.records[0])
	}
}

func TestAStuckUploadCannotOutlastTheTimeout(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	for _, two := range []bool{false, true} {
		ln := testkit.Listen(t)
		testkit.Serve(t, ln, func(conn net.Conn) {
			secure := tls.Server(conn, &tls.Config{Certificates: certified.TLS.Certificates,
				NextProtos: []string{"h2", "http/1.1"}})
			if secure.Handshake() == nil && two {
				framer := http2.NewFramer(secure, secure)
				_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
				_ = framer.WriteWindowUpdate(0, 1<<30)
			}
			time.Sleep(300 * time.Millisecond)
			_, _ = io.WriteString(conn, "this is no TLS record")
			<-t.Context().Done()
		})
		cfg := few(1, "https://"+ln.Addr().String())
		cfg.Network.TLS = trusting(certified)
		cfg.Network.HTTP2 = two
		cfg.Timeout = 600 * time.Millisecond
		cfg.Requests[0].Body = make([]byte, 16<<20)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if r := record(ctx, t, cfg); r.end.Interrupted || r.records[0].Outcome == history.OK {
			t.Errorf("HTTP/2 %v: %+v", two, r.records[0])
		}
	}
}

func TestAResetThatOnlyTheUploadSeesStillCutsTheBody(t *testing.T) {
	t.Parallel()
	cfg := few(5, testkit.NewRawServer(t, func(x *testkit.Exchange) {
		time.Sleep(10 * time.Millisecond)
		x.Send("HTTP/1.1 200 OK\r\n\r\npart")
		time.Sleep(5 * time.Millisecond)
		x.Reset()
	}).URL)
	cfg.Requests[0].Body = make([]byte, 16<<20)
	record(t.Context(), t, cfg).want(t, tally{"truncated": 5})
}

// notifying tells when the first record has been let go.
type notifying struct {
	recording
	recorded chan struct{}
}

func (n *notifying) Records(batch []history.Record) error {
	if len(n.records) == 0 {
		close(n.recorded)
	}
	return n.recording.Records(batch)
}

func TestAnUnaskedResponseAnswersNothing(t *testing.T) {
	t.Parallel()
	sink := &notifying{recorded: make(chan struct{})}
	cfg := few(0, testkit.NewRawServer(t, func(x *testkit.Exchange) {
		x.Respond(200, "")
		<-sink.recorded
		x.Respond(200, "")
		x.Hang()
	}).URL)
	cfg.RPS, cfg.Duration = 0.5, 3*time.Second
	if err := loadgen.Run(t.Context(), cfg, sink); err != nil {
		t.Fatal(err)
	}
	if sink.want(t, tally{"ok": 1, "protocol": 1}); len(sink.marks) != 1 {
		t.Errorf("marks: %+v", sink.marks)
	}
}

func TestDataAfterAStreamsEndIsSaid(t *testing.T) {
	t.Parallel()
	cfg, _ := frameServer(t, 2, func(f frames) { f.head(true, ":status=200"); f.data(true, "more") })
	r := record(t.Context(), t, cfg).want(t, tally{"ok": 2})
	if len(r.marks) != 1 || r.marks[0].Kind != history.Warning {
		t.Errorf("marks: %+v", r.marks)
	}
}

func TestADeadSpareCostsNothingWhileAnotherConnectionLives(t *testing.T) {
	t.Parallel()
	ln, second := testkit.Listen(t), make(chan struct{})
	var accepted atomic.Int32
	testkit.Serve(t, ln, func(conn net.Conn) {
		spare := accepted.Add(1) == 2
		serveFrames(conn, func(f frames) {
			if spare {
				f.head(true, ":status=200")
				f.hangUp()
				time.Sleep(100 * time.Millisecond)
				close(second)
				return
			}
			<-second
			f.head(true, ":status=200")
		}, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1})
	})
	cfg := few(0, "http://"+ln.Addr().String())
	cfg.Network.HTTP2 = true
	cfg.Concurrency = 2
	cfg.RPS = 1
	cfg.Duration = 3 * time.Second
	record(t.Context(), t, cfg).want(t, tally{"ok": 3})
}
