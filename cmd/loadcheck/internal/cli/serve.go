package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
)

type serveCommand struct {
	config        demo.Config
	addr, logPath string
}

const demoHelp = `A run with no URL uses the demo backend, and 'loadcheck serve' runs it alone.

It answers any method on /, /fast, /slow (or /slow?delay=6s) and /health, with
its version, its instance id and the request's id in headers and JSON.

It is also a small shop: POST /login, GET /me, POST /carts, POST /carts/ID/pay,
POST /orders with a JSON ref, GET /orders?ref=REF, and the page GET /shop. POST
/deploy turns it into v2 in place. Add ?lose=sessions,carts,orders,assets to
lose any of those, late=2s to publish the new script late, or twice=1s to store
orders twice for a while.

/ws is a WebSocket and /events an event stream. Each sends a message with a seq
four times a second, or as ?every=1s says.

To count executions in its log, give a run --backend-log FILE
--backend-log-match '` + demo.ExecutionMatch + `'.
`

func newServe() *command {
	s := &serveCommand{config: demo.DefaultConfig(), addr: "127.0.0.1:8080"}
	return &command{
		Command: cobra.Command{
			Use:   "serve [flags]",
			Short: "Run the demo backend",
			Long:  "It prints its URL when it listens. 'loadcheck help demo' says what it answers.",
			Example: `  loadcheck serve --listen 127.0.0.1:8081 --app-version v2 --not-ready 3s
  loadcheck serve --listen 0 --on-term die --log backend.jsonl`,
		},
		options: s.options(),
		run:     s.serve,
	}
}

func (s *serveCommand) options() option.Table {
	cfg := &s.config
	return option.Table{{Title: "Serving", Options: []*option.Option{
		option.New("listen", option.Text(&s.addr),
			"listen on `HOST:PORT`; the host is 127.0.0.1 if left out, and port 0 is any free one"),
		option.New("app-version", option.Text(&cfg.Version), "answer as `VERSION`"),
		option.New("instance", option.Text(&cfg.Instance),
			"answer with this instance `ID`, not a new one at each boot"),
		option.New("slow", option.Duration(&cfg.Slow), "/slow works for this `TIME`"),
		option.New("state", option.Path(&cfg.State),
			"keep the shop's sessions, carts, orders and scripts in `DIR`, so that replicas and restarts share them"),
		option.New("log", option.Path(&s.logPath),
			"append each request's start, end or rejection to `FILE` as JSON lines; - is standard output"),
	}}, {Title: "Booting and stopping", Options: []*option.Option{
		option.New("not-ready", option.Duration(&cfg.NotReady), "answer 503 for this `TIME` after boot"),
		option.New("lame-duck", option.Duration(&cfg.LameDuck),
			"on SIGTERM, first fail /health and serve all else for this `TIME`"),
		option.New("on-term", option.Typed(&cfg.OnTerm, string(demo.Reject), string(demo.Close), string(demo.Die)),
			"on SIGTERM, by `MODE`: reject (drain, answering 503), close (drain, not listening) or die (at once)"),
		option.New("drain", option.Duration(&cfg.Drain), "wait at most this `TIME` for requests in flight"),
		option.New("crash-after", option.Duration(&cfg.CrashAfter),
			"drop every connection and exit 1 this `TIME` after boot"),
	}}}
}

func (s *serveCommand) serve(ctx context.Context, in invocation) (int, error) {
	if len(in.args) > 0 {
		return exitError, errors.New("serve takes no arguments: give an address with --listen")
	}
	cfg := s.config
	if err := cfg.Validate(); err != nil {
		return exitError, err
	}
	ln, err := net.Listen("tcp", loopbackByDefault(s.addr))
	if err != nil {
		return exitError, err
	}
	defer ln.Close()
	banner := in.stdout
	if s.logPath == "-" {
		cfg.Log = in.stdout
		banner = in.stderr
	} else if s.logPath != "" {
		file, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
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
