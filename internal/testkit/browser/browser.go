// Package browser opens a test's pages in real browsers, which reach nothing but loopback.
package browser

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// patience is how long a page may take on a busy machine.
const patience = 2 * time.Minute

// Browser is the name of a browser's program, and of its Debian package.
type Browser string

// The browsers.
const (
	Chromium Browser = "chromium"
	Firefox  Browser = "firefox-esr"
)

// Each runs a test in every browser at once.
func Each(t *testing.T, test func(*testing.T, Browser)) {
	for _, b := range []Browser{Chromium, Firefox} {
		t.Run(string(b), func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

// Command returns a command that runs the browser headless, with a new profile.
func (b Browser) Command(ctx context.Context, t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	program := testkit.Need(t, string(b), "apt-get install "+string(b))
	// Not t.TempDir, whose removal fails the test if a child process still writes to it.
	home, err := os.MkdirTemp("", "browser-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	flags := chromiumFlags
	if b == Firefox {
		flags = firefoxFlags
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, append(flags(t, home), args...)...)
	cmd.Env = append(cmd.Environ(), "HOME="+home, "MOZ_CRASHREPORTER_DISABLE=1")
	cmd.WaitDelay = 10 * time.Second
	endWithChildren(cmd)
	return cmd
}

// Await opens an address, and closes the browser once the page has had a result sent.
func Await[T any](t testing.TB, b Browser, address string, result <-chan T) (got T) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := b.Command(ctx, t, address)
	var log strings.Builder
	cmd.Stderr = &log
	ended := make(chan error)
	go func() { ended <- cmd.Run() }()
	select {
	case got = <-result:
		cancel()
		<-ended
	case err := <-ended:
		t.Fatalf("%s ended before the page did: %v\n%s", b, err, &log)
	}
	return got
}

func chromiumFlags(_ testing.TB, home string) []string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--window-size=1280,900",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + home,
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium does not start as root without it
	}
	return flags
}

func firefoxFlags(t testing.TB, home string) []string {
	// Firefox sends all that is not for loopback to its proxy.
	deadEnd := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(deadEnd.Close)
	prefs := fmt.Appendf(nil, `
		user_pref("network.proxy.type", 1);
		user_pref("network.proxy.http", "127.0.0.1");
		user_pref("network.proxy.http_port", %d);
		user_pref("network.proxy.ssl", "127.0.0.1");
		user_pref("network.proxy.ssl_port", %[1]d);
		user_pref("network.proxy.allow_bypass", false);
		user_pref("network.proxy.failover_direct", false);
		user_pref("network.dns.disabled", true);
		user_pref("network.connectivity-service.enabled", false);
		user_pref("datareporting.policy.dataSubmissionEnabled", false);
		user_pref("browser.newtabpage.enabled", false);
		user_pref("dom.ipc.processPrelaunch.enabled", false);
	`, deadEnd.Listener.Addr().(*net.TCPAddr).Port)
	if err := os.WriteFile(filepath.Join(home, "user.js"), prefs, 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"--headless", "--no-remote", "--profile", home}
}
