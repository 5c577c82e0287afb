package job

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/testkit"
)

const testKey = "the key"

// testPod is a Pod on loopback, with a target of its own.
type testPod struct {
	*Pod
	address string
	served  atomic.Int64
	exited  chan error
}

func startPod(t *testing.T, duration, patience time.Duration) *testPod {
	p := &testPod{Pod: &Pod{KeySum: keySum(testKey), Patience: patience}, exited: make(chan error, 1)}
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { p.served.Add(1) }))
	t.Cleanup(target.Close)
	plan := loadcheck.NewPlan(target.URL)
	plan.Load.RPS, plan.Load.Duration, plan.Load.MaxLag = 1000, duration, time.Minute
	listener := testkit.Listen(t)
	p.address = listener.Addr().String()
	go func() { p.exited <- p.Run(t.Context(), listener, plan) }()
	return p
}

func (p *testPod) dial(context.Context) (net.Conn, error) { return net.Dial("tcp", p.address) }

// steer returns a shard that is in touch with a pod, and has ordered its start.
func steer(t *testing.T, patience time.Duration, dial func(context.Context) (net.Conn, error)) *shard {
	s := newShard(newLink(testKey, dial), patience)
	s.see(podView{name: "p", running: true})
	s.give(func(o *orders) { o.StartAt = time.Now() })
	released := make(chan struct{})
	go func() { s.keepInTouch(); close(released) }()
	t.Cleanup(func() { s.wanted.fire(); <-released })
	return s
}

// shortConn breaks after so many bytes.
type shortConn struct {
	net.Conn
	left int
}

func (c *shortConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func TestALogArrivesWholeOverConnectionsThatBreakAnywhere(t *testing.T) {
	t.Parallel()
	p := startPod(t, time.Second, time.Minute)
	var dials atomic.Uint64
	s := steer(t, time.Minute, func(ctx context.Context) (net.Conn, error) {
		nth := dials.Add(1)
		if nth%3 == 0 {
			return nil, fmt.Errorf("the handshake broke: %w", io.EOF) // which is not the log's end
		}
		conn, err := p.dial(ctx)
		return &shortConn{conn, rand.New(rand.NewPCG(1, nth)).IntN(20_000)}, err
	})
	got, _ := io.ReadAll(s)
	want, err := os.ReadFile(p.log.Name())
	if err != nil || !bytes.Equal(got, want) || s.Explain("") != "" || dials.Load() < 3 {
		t.Errorf("got %d bytes of %d, on %d connections: %v, %v", len(got), len(want), dials.Load(), s.readErr, err)
	}
	if records := bytes.Count(got, []byte(`"type":"record"`)); records != 1000 || p.served.Load() != 1000 {
		t.Errorf("it holds %d records, and the target saw %d", records, p.served.Load())
	}
}

func TestALogThatChangedOnItsWayIsAFault(t *testing.T) {
	t.Parallel()
	p := startPod(t, 10*time.Millisecond, time.Minute)
	s := steer(t, time.Minute, p.dial)
	testkit.Eventually(t, "the load's end", func() bool { _, now := s.view(); return now.Ended })
	if _, err := p.log.WriteAt([]byte(" "), 0); err != nil {
		t.Fatal(err)
	}
	_, _ = io.ReadAll(s)
	if fault := s.Explain(""); !strings.Contains(fault, "checksum") {
		t.Errorf("got %q", fault)
	}
	if err := <-p.exited; err != nil {
		t.Errorf("the pod was not released: %v", err)
	}
}

func TestAPodDoesNothingWithoutItsKey(t *testing.T) {
	t.Parallel()
	p := startPod(t, time.Minute, 2*time.Second)
	for _, key := range []string{"", "another", keySum(testKey)} { // anyone may see the hash
		l := newLink(key, p.dial)
		_, orderErr := l.order(t.Context(), orders{StartAt: time.Now()})
		n, readErr := l.read(t.Context(), make([]byte, 1))
		for _, err := range []error{orderErr, readErr} {
			if n > 0 || err == nil || !strings.Contains(err.Error(), "403") {
				t.Errorf("%q: got %d bytes and %v", key, n, err)
			}
		}
	}
	if err := <-p.exited; err == nil || p.served.Load() > 0 {
		t.Errorf("it ended with %v, after %d requests", err, p.served.Load())
	}
}

func TestEachEndGivesUpOnTheOthersSilence(t *testing.T) {
	t.Parallel()
	p := startPod(t, time.Hour, 2*time.Second)
	var isDown atomic.Bool
	s := steer(t, time.Second, func(ctx context.Context) (net.Conn, error) {
		if isDown.Swap(true) {
			return nil, io.ErrClosedPipe
		}
		conn, err := p.dial(ctx)
		return &shortConn{conn, 5000}, err
	})
	_, _ = io.ReadAll(s)
	if fault := s.Explain("cut short"); !strings.HasPrefix(fault, "cut short: pod p did not answer for") {
		t.Errorf("got %q", fault)
	}
	if err := <-p.exited; err == nil || p.served.Load() == 0 {
		t.Errorf("it ended with %v, after %d requests", err, p.served.Load())
	}
}

// The test cluster has no cgroups and one node, so these are written as the kubelet and the controllers write them.
func TestAPodsFateIsTheClustersReason(t *testing.T) {
	const container = `"containerStatuses": [{"name": "loadcheck", "state": `
	const exit = container + `{"terminated": {"exitCode": `
	for _, c := range []struct{ status, want string }{
		{container + `{"running": {}}}, {"name": "mesh", "state": {"terminated": {"exitCode": 1}}}]`, ""},
		{exit + `0, "reason": "Completed"}}}]`, ""},
		{exit + `137, "reason": "OOMKilled"}}}]`, "was killed by signal 9 (OOMKilled)"},
		{exit + `2, "reason": "Error", "message": "no\n such\n"}}}]`, "exited with status 2 (Error: no such)"},
		{`"phase": "Failed", "reason": "Evicted", "message": "Low on disk."`, "was evicted (Evicted: Low on disk.)"},
		{`"phase": "Failed", "reason": "OutOfcpu"`, "failed (OutOfcpu)"},
		{`"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]`,
			"was evicted (PreemptionByScheduler)"},
	} {
		status, want := c.status, c.want
		var pod podObject
		if err := json.Unmarshal([]byte(`{"status": {`+status+`}}`), &pod); err != nil || pod.view().fate != want {
			t.Errorf("%s: got %q, want %q: %v", status, pod.view().fate, want, err)
		}
	}
}
