//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// flagFile returns a command that creates a file, and a test for it.
func flagFile(t *testing.T) (command string, exists func() bool) {
	path := filepath.Join(t.TempDir(), "deployed")
	return "touch '" + path + "'", func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

// tcpBalancer gives each new connection to the next of the servers.
func tcpBalancer(t *testing.T, servers ...*testkit.RawServer) (url string) {
	listener := testkit.Listen(t)
	var turn atomic.Int64
	testkit.Serve(t, listener, func(client net.Conn) {
		server := servers[int(turn.Add(1)-1)%len(servers)]
		upstream, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
		if err != nil {
			return
		}
		var copying sync.WaitGroup
		copying.Go(func() {
			_, _ = io.Copy(upstream, client)
			upstream.Close()
		})
		_, _ = io.Copy(client, upstream)
		client.Close()
		copying.Wait()
	})
	return "http://" + listener.Addr().String()
}

func TestAHalfFinishedRolloutBehindATCPBalancer(t *testing.T) {
	t.Parallel()
	for conn, want := range map[string]struct {
		code int
		kind string
	}{"auto": {1, "version_lingered"}, "reuse": {0, "new_connections_unchecked"}} {
		t.Run(conn, func(t *testing.T) {
			t.Parallel()
			command, deployed := flagFile(t)
			upgraded := testkit.NewRawServer(t, func(x *exchange) {
				if deployed() {
					x.Respond(200, "", "X-App-Version: v2")
				} else {
					x.Respond(200, "", "X-App-Version: v1")
				}
			})
			leftBehind := testkit.NewRawServer(t, func(x *exchange) { x.Respond(200, "", "X-App-Version: v1") })
			url := tcpBalancer(t, upgraded, leftBehind)
			run := judge(t, deployArgs(url, command, "--dur", "4s", "--expect-version", "v2", "--conn", conn, "--idle-timeout", "1m")...)
			run.want(t, want.code, nil)
			run.wantKinds(t, want.kind)
		})
	}
}

func TestTheLoadOutlastsABlackoutAndFailsOnIt(t *testing.T) {
	t.Parallel()
	command, deployed := flagFile(t)
	boot := sync.OnceFunc(func() { time.Sleep(3 * time.Second) })
	server := testkit.NewRawServer(t, func(x *exchange) {
		if !deployed() {
			x.Respond(200, "", "X-App-Version: v1")
			return
		}
		boot()
		x.Respond(200, "", "X-App-Version: v2")
	})
	run := judge(t, server.URL, "--deploy", command, "--deploy-at", "2s", "--stable-for", "1s", "--settle-timeout", "30s",
		"--instance-header", "", "--expect-version", "v2", "--assert", "stall<=1500ms", anySpeed)
	run.want(t, 1, nil)
	run.wantKinds(t, "stall")
	if run.Duration < 6000 || run.Counts["ok"] != run.Counts["scheduled"] {
		t.Errorf("the load ended at %v ms with %v", run.Duration, run.Counts)
	}
}

func TestAppsThatKnowNothingOfUs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path, contentType, body string // the body has the release in it
		args                    []string
	}{
		"a JSON page of facts": {"/actuator/info", "application/json", `{"build":{"version":"%s"}}`,
			[]string{"--version-url", "/actuator/info", "--version-field", "build.version", "--expect-version", "b7e41c09"}},
		"a text file": {"/REVISION", "text/plain", "%s\n", []string{"--version-url", "/REVISION", "--expect-change"}},
		"a script's name": {"/", "text/html", `<script src="/app-%s.js"></script>`,
			[]string{"--version-regex", `app-(\w+)\.js`, "--expect-change"}},
	} {
		for _, takesEffect := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", takesEffect), func(t *testing.T) {
				t.Parallel()
				command, deployed := flagFile(t)
				server := testkit.NewRawServer(t, func(x *exchange) {
					release := "a1f0c3d2e4"
					if takesEffect && deployed() {
						release = "b7e41c09aa"
					}
					if x.Request.URL.Path == c.path {
						x.Respond(200, fmt.Sprintf(c.body, release), "Content-Type: "+c.contentType)
					} else {
						x.Respond(200, "hello")
					}
				})
				args := append(slices.Clip(c.args), "--stable-for", "1s", "--instance-header", "")
				if takesEffect {
					run := judge(t, deployArgs(server.URL, command, append(args, "--settle-timeout", "30s")...)...)
					run.want(t, 0, nil)

					run.wantKinds(t, "restarts_unchecked")
				} else {
					judge(t, deployArgs(server.URL, command, args...)...).want(t, 1, nil)
				}
			})
		}
	}
}

func TestACrashLoopShowsInAJSONField(t *testing.T) {
	t.Parallel()
	url, command := deployed(t, func(x *exchange, since int) {
		x.Respond(200, fmt.Sprintf(`{"started":%d}`, since/10), "Content-Type: application/json")
	})
	run := judge(t, deployArgs(url, command, "--stable-for", "1s", "--instance-field", "started")...)
	run.want(t, 1, nil)
	run.wantKinds(t, "crash_loop")
}

func TestADeployThatNoRequestFollowedCannotPass(t *testing.T) {
	t.Parallel()
	url, command := deployed(t, func(x *exchange, _ int) { x.Respond(502, "") })
	run := judge(t, url, "--stages", "500ms:20,3s:0", "--deploy", command, "--deploy-at", "2s")
	run.want(t, 3, nil)
	run.wantKinds(t, "no_request_after_deploy")
}
