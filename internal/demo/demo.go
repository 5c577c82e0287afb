// Package demo is the demo server: a small service that boots, drains and
// crashes as it is told to, and logs what it really did.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Config says how the backend behaves. Start from DefaultConfig.
type Config struct {
	Version  string
	Instance string        // made up at each boot if empty
	Slow     time.Duration // how long /slow works
	NotReady time.Duration // how long after boot every request is answered 503

	// LameDuck is how long, once asked to stop, the backend fails /health and
	// serves all else, so that a proxy can take it out before it drains.
	LameDuck   time.Duration
	OnTerm     Shutdown
	Drain      time.Duration // the longest that a shutdown waits for work in flight
	CrashAfter time.Duration // zero is never

	// State is a folder for the shop's sessions, carts, orders and scripts, which
	// replicas can share. If it is empty they are kept in memory, until the end.
	State string

	// Abort, once closed, cuts a shutdown short.
	Abort <-chan struct{}

	Log io.Writer // gets one Write per line; nil for no log

	deploysItself bool
}

// DefaultConfig returns the settings of a well-behaved backend.
func DefaultConfig() Config {
	return Config{Version: "v1", Slow: 3 * time.Second, OnTerm: Reject, Drain: 12 * time.Second}
}

// Validate reports why the backend cannot run as configured, if it cannot.
func (c Config) Validate() error {
	if c.Version == "" {
		return errors.New("the version is empty")
	}
	for _, value := range []string{c.Version, c.Instance} {
		if !fitsInHeader(value) {
			return fmt.Errorf("%q cannot be sent in a header", value)
		}
	}
	if least := min(c.Slow, c.NotReady, c.LameDuck, c.Drain, c.CrashAfter); least < 0 {
		return fmt.Errorf("%s is a negative duration", least)
	}
	return new(Shutdown).UnmarshalText([]byte(c.OnTerm))
}

func fitsInHeader(value string) bool {
	return httpguts.ValidHeaderFieldValue(value) && value == strings.TrimSpace(value)
}

// Shutdown says what the backend does when it is asked to stop.
type Shutdown string

// The ways to stop.
const (
	Reject Shutdown = "reject" // finish the work in flight, and answer new requests 503
	Close  Shutdown = "close"  // finish the work in flight, and stop listening
	Die    Shutdown = "die"    // drop everything, as a process with no signal handler does
)

// MarshalText implements encoding.TextMarshaler.
func (s Shutdown) MarshalText() ([]byte, error) { return []byte(s), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Shutdown) UnmarshalText(text []byte) error {
	switch mode := Shutdown(text); mode {
	case Reject, Close, Die:
		*s = mode
		return nil
	default:
		return fmt.Errorf("%q is not a way to stop: want reject, close or die", mode)
	}
}

// ErrCrashed is what Serve returns once Config.CrashAfter has passed.
var ErrCrashed = errors.New("crashed on purpose")

var errStopped = errors.New("stopped")

// Serve answers requests on ln until ctx ends, and then stops as cfg.OnTerm
// says. It closes ln. A log that cannot be written stops it too, because a log
// with holes would understate what was executed.
func Serve(ctx context.Context, ln net.Listener, cfg Config) error {
	defer ln.Close()
	if err := cfg.Validate(); err != nil {
		return err
	}
	if cfg.Instance == "" {
		cfg.Instance = strings.ToLower(rand.Text()[:8])
	}
	// Ending this context drops every connection at once.
	alive, kill := context.WithCancelCause(context.Background())
	defer kill(nil)
	if cfg.CrashAfter > 0 {
		defer time.AfterFunc(cfg.CrashAfter, func() { kill(ErrCrashed) }).Stop()
	}

	app, err := newApp(cfg, kill)
	if err != nil {
		return fmt.Errorf("the folder for the state: %w", err)
	}
	defer app.log.close()
	app.streams = newStreams(alive, &app.version, cfg.Instance)
	server := &http.Server{Handler: app, ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	var workers sync.WaitGroup
	if cfg.deploysItself {
		workers.Go(func() { app.deployItself(alive) })
	}
	workers.Go(func() {
		if err := server.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
			kill(err)
		}
	})
	workers.Go(func() {
		select {
		case <-cfg.Abort:
			kill(errStopped)
		case <-alive.Done():
		}
	})

	select {
	case <-ctx.Done():
		drain(alive, server, app)
	case <-alive.Done():
	}
	server.Close()
	kill(errStopped)
	workers.Wait()
	if err := context.Cause(alive); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// drain stops the server as gently as its settings say, unless ctx ends first.
func drain(ctx context.Context, server *http.Server, app *app) {
	if app.cfg.LameDuck > 0 {
		app.lameDuck.Store(true)
		select {
		case <-time.After(app.cfg.LameDuck):
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(ctx, app.cfg.Drain)
	defer cancel()
	if app.cfg.OnTerm != Die {
		app.streams.close(ctx)
	}
	if app.cfg.OnTerm == Reject {
		select {
		case <-app.inFlight.close():
		case <-ctx.Done():
		}
	}
	if app.cfg.OnTerm != Die {
		_ = server.Shutdown(ctx) // past the limit, the caller drops what is left
	}
}

// Demo starts the default backend in this process, on a free loopback port.
func Demo() (url string, stop func(), err error) { return start(DefaultConfig()) }

// SelfDeploying is like Demo, but the backend deploys itself now and then, and not always well.
func SelfDeploying() (url string, stop func(), err error) {
	cfg := DefaultConfig()
	cfg.deploysItself = true
	return start(cfg)
}

func start(cfg Config) (url string, stop func(), err error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, fmt.Errorf("starting the demo backend: %w", err)
	}
	cfg.OnTerm = Die
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = Serve(ctx, ln, cfg) // a failure shows in the run, as refused connections
	}()
	stop = func() {
		cancel()
		<-stopped
	}
	return "http://" + ln.Addr().String() + "/", stop, nil
}
