//go:build unix

package stream_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const nginxConfig = `
daemon off;
pid nginx.pid;
error_log stderr error;
SETTING
events {}
http {
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {
        listen FRONT;
        location / {
            proxy_pass http://BACK;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection upgrade;
        }
    }
}`

const haproxyConfig = `
global
    stats socket DIR/admin.sock expose-fd listeners
    SETTING
listen front
    mode http
    timeout connect 5s
    timeout client 1m
    timeout server 1m
    bind FRONT
    server back BACK
`

const caddyConfig = `
{
	admin unix/DIR/admin.sock
	persist_config off
}
http://FRONT {
	bind 127.0.0.1
	reverse_proxy BACK {
		SETTING
	}
}`

// proxy is how to run one, with DIR for its folder.
type proxy struct {
	config string
	start  string
	reload string // a command; empty for a signal
	signal syscall.Signal
}

var (
	nginx   = proxy{config: nginxConfig, start: "nginx -e stderr -p DIR -c config", signal: syscall.SIGHUP}
	haproxy = proxy{config: haproxyConfig, start: "haproxy -W -f DIR/config", signal: syscall.SIGUSR2}
	caddy   = proxy{
		config: caddyConfig,
		start:  "caddy run --adapter caddyfile --config DIR/config",
		reload: "caddy reload --force --adapter caddyfile --config DIR/config",
	}
)

// before starts the proxy in front of a backend.
func (p proxy) before(t *testing.T, back, setting string) (address string, reload func()) {
	program, _, _ := strings.Cut(p.start, " ")
	testkit.Need(t, program, "install it with your package manager")
	dir, err := os.MkdirTemp("", "proxy") // short enough for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	address = testkit.FreeAddress(t)
	fill := strings.NewReplacer("DIR", dir, "FRONT", address, "BACK", back, "SETTING", setting).Replace
	if err := os.WriteFile(filepath.Join(dir, "config"), []byte(fill(p.config)), 0o600); err != nil {
		t.Fatal(err)
	}
	command := func(line string) *exec.Cmd {
		words := strings.Fields(fill(line))
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
		return cmd
	}

	cmd := command(p.start)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	testkit.Eventually(t, program, func() bool {
		resp, err := http.Get("http://" + address)
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return address, func() {
		if p.reload == "" {
			_ = cmd.Process.Signal(p.signal)
		} else if output, err := command(p.reload).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
	}
}

// startBackend runs the demo backend until stop is called, which waits for its end.
func startBackend(t *testing.T, ln net.Listener, onTerm demo.Shutdown) (stop func()) {
	cfg := demo.DefaultConfig()
	cfg.OnTerm = onTerm
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = demo.Serve(ctx, ln, cfg)
	}()
	stop = func() {
		cancel()
		<-stopped
	}
	t.Cleanup(stop)
	return stop
}

func TestStreamsAcrossAProxysReload(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		proxy   proxy
		setting string
		want    result.Verdict
		ends    ends // of two WebSockets and two event streams
		says    string
	}{
		"nginx keeps its old worker": {nginx, "", result.Pass, ends{opened: 4}, "4 of 4 streams were still on"},
		"nginx ends its old worker": {
			nginx, "worker_shutdown_timeout 200ms;", result.Fail, ends{opened: 8, cut: 4}, "all at once",
		},
		"HAProxy keeps its old worker": {haproxy, "", result.Pass, ends{opened: 4}, "4 of 4 streams were still on"},
		"HAProxy ends its old worker": {
			haproxy, "hard-stop-after 200ms", result.Fail, ends{opened: 8, cut: 4}, "all at once",
		},
		"Caddy": {caddy, "", result.Pass, ends{opened: 6, closed: 2}, "close frame 1001"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ln := testkit.Listen(t)
			startBackend(t, ln, demo.Die)
			address, reload := c.proxy.before(t, ln.Addr().String(), c.setting)
			plan := deploying(hold(2, "ws://"+address+"/ws"), reload)
			events := loadgen.Stream{URL: "http://" + address + "/events", Count: 2, Seq: "event-id"}
			plan.Load.Streams = append(plan.Load.Streams, events)
			plan.Load.Criteria.StableFor *= 5 // a signal returns before the reload is done
			if r := run(t, plan).is(c.want).has(c.ends).says(c.says); *r.Streams.Missed != 0 {
				t.Errorf("%d events were missed", *r.Streams.Missed)
			}
		})
	}
}

func TestTheDemoBackendEndsItsStreamsAsItStops(t *testing.T) {
	t.Parallel()
	for onTerm, want := range map[demo.Shutdown]ends{
		demo.Reject: {opened: 2, closed: 2},
		demo.Close:  {opened: 2, closed: 2},
		demo.Die:    {opened: 2, cut: 2},
	} {
		t.Run(string(onTerm), func(t *testing.T) {
			t.Parallel()
			ln := testkit.Listen(t)
			plan := deploying(hold(1, "ws://"+ln.Addr().String()+"/ws"), startBackend(t, ln, onTerm))
			events := loadgen.Stream{URL: "http://" + ln.Addr().String() + "/events", Count: 1}
			plan.Load.Streams = append(plan.Load.Streams, events)
			plan.Load.Duration = 5 * plan.Deploy.At
			run(t, plan).has(want)
		})
	}
}
