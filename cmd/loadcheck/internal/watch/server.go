package watch

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/loadcheck/loadcheck/export/report/metrics"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Handler serves the verdicts. It only reads, and nothing outside the folder.
func (j *Journal) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", j.servePage)
	mux.HandleFunc("GET /deploys", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, j.view().deploys)
	})
	mux.HandleFunc("GET /deploys/{id}/{file}", j.serveFile)
	mux.HandleFunc("GET /gate", j.serveGate)
	mux.HandleFunc("POST /gate", j.serveGate)
	mux.Handle("GET /metrics", promhttp.HandlerFor(j.metrics.registry, promhttp.HandlerOpts{}))
	// It says nothing of the service, or a probe would restart the watcher just when it is needed.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(safetext.JSON(w)).Encode(value) // the client is the one to notice
}

// refusal is the body of an answer that has no deploy.
type refusal struct {
	Headline string `json:"headline"`
}

func (j *Journal) serveGate(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	version := query.Get("version")
	// A script whose variable is unset or misspelt must not get the verdict of another deploy.
	if r.URL.RawQuery != "" && version == "" {
		writeJSON(w, http.StatusBadRequest, refusal{"the query names no version: ask /gate, or /gate?version=V"})
		return
	}
	for _, d := range j.view().deploys {
		if version != "" && !d.brings(version) {
			continue
		}
		status := http.StatusPreconditionFailed
		switch d.Verdict {
		case result.Pass:
			status = http.StatusOK
		case running:
			status = http.StatusServiceUnavailable
		}
		writeJSON(w, status, d)
		return
	}
	writeJSON(w, http.StatusServiceUnavailable, refusal{"no such deploy has been seen"})
}

var contentTypes = map[string]string{
	reportFile: "text/html; charset=utf-8", summaryFile: "application/json", logFile: "application/jsonl",
}

func (j *Journal) serveFile(w http.ResponseWriter, r *http.Request) {
	id, name := r.PathValue("id"), r.PathValue("file")
	isJudged := func(d deploy) bool { return d.ID == id && d.Verdict != running }
	if contentTypes[name] == "" || !slices.ContainsFunc(j.view().deploys, isJudged) {
		http.NotFound(w, r)
		return
	}
	file, err := j.store.root.Open(filepath.Join(id, name)) // which follows no link out of the folder
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", contentTypes[name])
	_, _ = io.Copy(w, file) // the client is the one to notice
}

// watchMetrics count from the start of the process.
type watchMetrics struct {
	registry                *prometheus.Registry
	load                    history.Sink
	deploys                 *prometheus.CounterVec
	incidents, hookFailures prometheus.Counter
	judging, trouble        prometheus.Gauge
}

func newMetrics() *watchMetrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	m := &watchMetrics{
		registry: registry, load: metrics.NewSink(registry),
		deploys: with.NewCounterVec(prometheus.CounterOpts{
			Name: "loadcheck_deploys_total", Help: "Deploys by their verdict.",
		}, []string{"verdict"}),
		incidents: with.NewCounter(prometheus.CounterOpts{
			Name: "loadcheck_incidents_total", Help: "Stretches of trouble with no sign of a deploy.",
		}),
		hookFailures: with.NewCounter(prometheus.CounterOpts{
			Name: "loadcheck_on_verdict_failures_total", Help: "Times that the command of --on-verdict failed.",
		}),
		judging: with.NewGauge(prometheus.GaugeOpts{
			Name: "loadcheck_judging", Help: "1 while a deploy is being judged.",
		}),
		trouble: with.NewGauge(prometheus.GaugeOpts{
			Name: "loadcheck_trouble", Help: "1 while the service does worse than it usually does.",
		}),
	}
	for _, v := range []result.Verdict{result.Pass, result.Fail, result.Inconclusive} {
		m.deploys.WithLabelValues(string(v)) // so that the first of each shows as an increase
	}
	return m
}

// Metrics returns the Sink that counts the load's requests for /metrics.
func (j *Journal) Metrics() history.Sink { return j.metrics.load }
