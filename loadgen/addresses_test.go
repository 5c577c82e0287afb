package loadgen_test

import (
	"maps"
	"net"
	"net/http"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// twoAddresses returns n requests to a name with two addresses. The first
// answers 200, and the second 503 until its listener is closed.
func twoAddresses(t *testing.T, n int) (cfg loadgen.Config, first, second net.Listener) {
	first = testkit.Listen(t)
	_, port, _ := net.SplitHostPort(first.Addr().String())
	second, err := net.Listen("tcp", "127.0.0.2:"+port)
	if err != nil {
		t.Skip("this system has no second loopback address:", err)
	}
	for ln, status := range map[net.Listener]int{first: 200, second: 503} {
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Server", "test")
			w.WriteHeader(status)
		})}
		go func() { _ = server.Serve(ln) }()
		t.Cleanup(func() { server.Close() })
	}
	cfg = few(n, "http://app.test:"+port)
	cfg.Conn = history.Fresh
	cfg.Network.Resolve = map[string][]string{"app.test:" + port: {"127.0.0.1", "127.0.0.2"}}
	return cfg, first, second
}

type use struct{ connected, skipped int64 }

func (r *recording) wantAddresses(t *testing.T, want map[net.Listener]use) {
	t.Helper()
	got, wanted := map[string]use{}, map[string]use{}
	for _, event := range eventsOf[*history.Address](r) {
		got[event.Address] = use{event.Connected, event.Skipped}
	}
	for ln, use := range want {
		wanted[ln.Addr().String()] = use
	}
	if !maps.Equal(got, wanted) {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

func TestNewConnectionsTakeTurnsAmongAddresses(t *testing.T) {
	t.Parallel()
	cfg, first, second := twoAddresses(t, 10)
	cfg.VersionURL = "/version" // whose connections must not take the load's turns
	r := record(t.Context(), t, cfg).want(t, tally{"ok": 5, "status": 5})
	r.wantAddresses(t, map[net.Listener]use{first: {5, 0}, second: {5, 0}})
	for _, record := range r.records {
		failed := record.Outcome.Failed()
		wentToSecond, namesServer := record.Address == second.Addr().String(), record.Server == "test"
		if record.Address == "" || wentToSecond != failed || namesServer != (failed || record.Seq < 8) {
			t.Errorf("%+v", record)
		}
	}
}

func TestAnAddressThatRefusesIsNoErrorIfTheNextAnswers(t *testing.T) {
	t.Parallel()
	cfg, first, second := twoAddresses(t, 10)
	second.Close()
	r := record(t.Context(), t, cfg).want(t, tally{"ok": 10})
	r.wantAddresses(t, map[net.Listener]use{first: {10, 0}, second: {0, 5}})
}

func TestAnUntriedAddressIsSaid(t *testing.T) {
	t.Parallel()
	cfg, first, second := twoAddresses(t, 3)
	cfg.Conn = history.Reuse
	r := record(t.Context(), t, cfg).want(t, tally{"ok": 3})
	r.wantAddresses(t, map[net.Listener]use{first: {1, 0}, second: {0, 0}})
}

func TestOnlyARunThatJudgesADeployOpensConnectionsByItself(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]struct {
		mode  history.ConnMode
		conns int
	}{"": {history.Reuse, 1}, "v2": {history.Auto, 6}} {
		server := okServer(t)
		cfg := few(10, server.URL)
		cfg.Criteria.ExpectVersion = version
		r := record(t.Context(), t, cfg).want(t, tally{"ok": 10})
		if r.start.Load.Conn != want.mode || server.Conns() != want.conns || r.records[0].Address != "" {
			t.Errorf("%q: %s, with %d connections: %+v", version, r.start.Load.Conn, server.Conns(), r.records[0])
		}
	}
}
