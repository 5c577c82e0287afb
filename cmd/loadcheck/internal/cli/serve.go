package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/parse"
)

func serveCommand() command {
	return command{
		name:    "serve",
		args:    "[flags]",
		summary: "Run the demo backend",
		about: "It answers any method on /, /fast, /slow (or /slow?delay=6s) and /health, with its version, " +
			"its instance id and the request's id in headers and JSON. It prints its URL when it listens.\n\n" +
			"It is also a small shop: POST /login, GET /me, POST /carts, POST /carts/ID/pay, " +
			"POST /orders with a JSON ref, GET /orders?ref=REF, and the page GET /shop. " +
			"POST /deploy turns it into v2 in place. Add ?lose=sessions,carts,orders,assets to lose any of those, " +
			"late=2s to publish the new script late, or twice=1s to store orders twice for a while.\n\n" +
			"/ws is a WebSocket and /events an event stream. Each sends a message with a seq four times a second, " +
			"or as ?every=1s says.\n\n" +
			"To count executions in its log, give a run --backend-log FILE " +
			"--backend-log-match '" + demo.ExecutionMatch + "'.",
		examples: []string{
			"loadcheck serve --listen 127.0.0.1:8081 --app-version v2 --not-ready 3s",
			"loadcheck serve --listen 0 --on-term die --log backend.jsonl",
		},
		define: defineServe,
	}
}

func defineServe(fs *flagSet) action {
	cfg := demo.DefaultConfig()
	addr := "127.0.0.1:8080"
	var logPath string
	fs.group("Serving")
	fs.text(&addr, "listen", "listen on `HOST:PORT`; the host is 127.0.0.1 if left out, and port 0 is any free one")
	fs.text(&cfg.Version, "app-version", "answer as `VERSION`")
	fs.text(&cfg.Instance, "instance", "answer with this instance `ID`, not a new one at each boot")
	fs.duration(&cfg.Slow, "slow", "/slow works for this `TIME`")
	fs.path(&cfg.State, "state",
		"keep the shop's sessions, carts, orders and scripts in `DIR`, so that replicas and restarts share them")
	fs.path(&logPath, "log",
		"append each request's start, end or rejection to `FILE` as JSON lines; - is standard output")
	fs.group("Booting and stopping")
	fs.duration(&cfg.NotReady, "not-ready", "answer 503 for this `TIME` after boot")
	fs.duration(&cfg.LameDuck, "lame-duck", "on SIGTERM, first fail /health and serve all else for this `TIME`")
	fs.typed(&cfg.OnTerm, "on-term",
		"on SIGTERM, by `MODE`: reject (drain, answering 503), close (drain, not listening) or die (at once)",
		string(demo.Reject), string(demo.Close), string(demo.Die))
	fs.duration(&cfg.Drain, "drain", "wait at most this `TIME` for requests in flight")
	fs.duration(&cfg.CrashAfter, "crash-after", "drop every connection and exit 1 this `TIME` after boot")

	return func(ctx context.Context, in invocation) (int, error) {
		if len(in.args) > 0 {
			return exitError, errors.New("serve takes no arguments: give an address with --listen")
		}
		return serve(ctx, in, cfg, addr, logPath)
	}
}

func serve(ctx context.Context, in invocation, cfg demo.Config, addr, logPath string) (int, error) {
	if err := cfg.Validate(); err != nil {
		return exitError, err
	}
	ln, err := net.Listen("tcp", loopbackByDefault(addr))
	if err != nil {
		return exitError, err
	}
	defer ln.Close()
	banner := in.stdout
	if logPath == "-" {
		cfg.Log = in.stdout
		banner = in.stderr
	} else if logPath != "" {
		file, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return exitError, err
		}
		defer file.Close()
		cfg.Log = file
	}
	fmt.Fprintf(banner, "listening on http://%s\n", ln.Addr())

	cfg.Abort = in.abort
	if err := demo.Serve(ctx, ln, cfg); !errors.Is(err, demo.ErrCrashed) {
		return exitPass, err
	}
	fmt.Fprintf(in.stderr, "crashed %s after boot, as --crash-after asked\n", cfg.CrashAfter)
	return exitFail, nil
}

// loopbackByDefault keeps "8080" and ":8080" from meaning every interface.
func loopbackByDefault(addr string) string {
	if port, err := parse.Whole[int](addr); err == nil {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	}
	if host, port, err := net.SplitHostPort(addr); err == nil && host == "" {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}
