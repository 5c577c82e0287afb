package metrics_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/loadcheck/loadcheck/export/report/metrics"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
)

func serve(t testing.TB, addr string) *metrics.Server {
	t.Helper()
	server, err := metrics.Serve(addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

func scrape(t *testing.T, run *reporttest.Run) string {
	t.Helper()
	server := serve(t, "0")
	run.Play(t, server)
	response, err := http.Get("http://" + server.Addr() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestScrapeCountsAnyEventThatDescribesItself(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Add(0, &reporttest.Eviction{Pod: "web"}, &reporttest.Eviction{Pod: "web"})
	if text := scrape(t, run); !strings.Contains(text, "\nloadcheck_evictions_total{pod=\"web\"} 2\n") {
		t.Errorf("the evictions were not counted:\n%s", text)
	}
}

func TestScrapeCountsTheRun(t *testing.T) {
	t.Parallel()
	text := scrape(t, reporttest.Recreate())
	for _, want := range []string{
		`loadcheck_requests_total{class="fast",outcome="ok"} 1008`,
		`loadcheck_requests_total{class="slow",outcome="transport"} 0`,
		`loadcheck_failures_total{class="slow",outcome="http",reason="status"} 8`,
		`loadcheck_responses_total{status="502"} 20`,
		`loadcheck_version_responses_total{version="v2"} 720`,
		`loadcheck_latency_seconds_bucket{class="slow",le="2.5"} 8`,
		`loadcheck_lag_seconds_count 1200`,
		`loadcheck_connections_opened_total 8`,
		`loadcheck_deploy_running 0`,
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
}

func TestScrapeCountsStreamsAndUsersOnlyWhereTheyAreUsed(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	if text := scrape(t, run); strings.Contains(text, "stream") || strings.Contains(text, "writes") {
		t.Errorf("a plain run gave:\n%s", text)
	}
	run.Start.Load.Streams = []history.StreamTarget{{Count: 2}}
	run.Start.Load.Users = &history.UserLoad{
		Users: 1, Assets: true, Writes: []history.WriteClass{{}},
		Journeys: []history.Journey{{Classes: []string{"slow"}}},
	}
	run.Add(0, &history.StreamOpened{}, &history.StreamOpened{}, &history.StreamEnded{How: history.StreamCut},
		&history.SessionEnd{Ending: history.SessionKept}, &history.Asset{}, &history.Asset{Final: true},
		&history.ReadBacks{Kept: 7}, &history.OddWrite{Acknowledged: true}, &history.OddWrite{Copies: history.Unknown})
	text := scrape(t, run)
	for _, want := range []string{
		`loadcheck_streams_open 1`, `loadcheck_streams_total{event="cut"} 1`,
		`loadcheck_streams_total{event="silent"} 0`,
		`loadcheck_sessions_lost_total 0`, `loadcheck_assets_broken_total 1`,
		`loadcheck_journeys_total{result="completed"} 120`, `loadcheck_writes_total{result="kept"} 7`,
		`loadcheck_writes_total{result="lost"} 1`, `loadcheck_writes_total{result="unknown"} 1`,
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
}

func TestLabelsAreCappedAndStayText(t *testing.T) {
	t.Parallel()
	run := reporttest.Tainted()
	for i := range run.Records {
		run.Records[i].Version = fmt.Sprint(i, "\"} 1\nforged 1\n", reporttest.Hostile)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape(t, run)))
	if err != nil {
		t.Fatal(err)
	}
	series, total := families["loadcheck_version_responses_total"].GetMetric(), 0.0
	for _, one := range series {
		total += one.GetCounter().GetValue()
	}
	if len(series) != 65 || total != 1200 || families["forged"] != nil {
		t.Errorf("%d series count %v responses; forged is %v", len(series), total, families["forged"])
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	for _, addr := range []string{"0", ":0", "127.0.0.1:0"} {
		if got := serve(t, addr).Addr(); !strings.HasPrefix(got, "127.0.0.1:") {
			t.Errorf("%q listens on %s", addr, got)
		}
	}
	for _, addr := range []string{"", "localhost", "70000", "http://127.0.0.1:9", testkit.Listen(t).Addr().String()} {
		if _, err := metrics.Serve(addr); err == nil || !strings.Contains(err.Error(), addr) {
			t.Errorf("%q gave %v", addr, err)
		}
	}
}

func BenchmarkRecords(b *testing.B) {
	server, records := serve(b, "0"), reporttest.Recreate().Records
	for b.Loop() {
		_ = server.Records(records)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
}
