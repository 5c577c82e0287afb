// Package metrics lets Prometheus scrape a run while it goes on.
package metrics

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// A label has at most this many values, and then overflow, so that a server
	// cannot flood Prometheus with series.
	maxValues = 64
	overflow  = "(other)"
	maxLength = 64

	scrapeTimeout = 10 * time.Second
)

// Server serves a run's metrics at /metrics. It is a history.Sink.
type Server struct {
	history.Discard

	listener net.Listener
	http     *http.Server
	serving  sync.WaitGroup

	classes   capped[*class]
	statuses  capped[prometheus.Counter]
	versions  capped[prometheus.Counter]
	failures  *prometheus.CounterVec
	lag       prometheus.Histogram
	opened    prometheus.Counter
	deploying prometheus.Gauge
	events    eventMetrics

	versionsPolled bool // only polls say which version answers
}

type class struct {
	name     string
	outcomes [history.Unsent + 1]prometheus.Counter
	latency  prometheus.Observer
}

// capped holds the series of one label's values.
type capped[T any] struct {
	series map[string]T
	open   func(label string) T
}

func newCapped[T any](open func(string) T) capped[T] { return capped[T]{map[string]T{}, open} }

func (c capped[T]) get(value string) T {
	series, ok := c.series[value]
	switch {
	case ok:
		return series
	case len(c.series) >= maxValues && value != overflow:
		return c.get(overflow)
	}
	c.series[value] = c.open(safetext.Line(safetext.Clip(value, maxLength)))
	return c.series[value]
}

// Serve listens on addr until Close. A bare port, or ":port", is on loopback.
func Serve(addr string) (*Server, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		given := strings.TrimPrefix(addr, ":")
		return nil, fmt.Errorf("%q is not an address for metrics: want PORT or HOST:PORT", given)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w", err)
	}
	registry := prometheus.NewRegistry()
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	s := &Server{listener: listener, http: &http.Server{
		Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, ErrorLog: log.New(io.Discard, "", 0),
	}}
	s.register(promauto.With(registry))
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // ends at Close
	return s, nil
}

// NewSink returns a Sink that keeps the same metrics in a registry, for a caller that serves it.
func NewSink(registry prometheus.Registerer) history.Sink {
	s := &Server{}
	s.register(promauto.With(registry))
	return s
}

func counter(with promauto.Factory, name, help string, labels ...string) *prometheus.CounterVec {
	return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (s *Server) register(with promauto.Factory) {
	buckets := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
	requests := counter(with, "loadcheck_requests_total", "Requests that have their outcome.", "class", "outcome")
	statuses := counter(with, "loadcheck_responses_total", "Responses by status code.", "status")
	versions := counter(with, "loadcheck_version_responses_total", "Responses by their version.", "version")
	latency := with.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "loadcheck_latency_seconds",
		Help:    "From a request's due time to its last byte or its failure.",
		Buckets: buckets,
	}, []string{"class"})

	s.events = newEventMetrics(with)
	s.failures = counter(with, "loadcheck_failures_total", "Requests that were not ok.", "class", "outcome", "reason")
	s.opened = counter(with, "loadcheck_connections_opened_total", "Connections opened.").WithLabelValues()
	s.deploying = with.NewGauge(prometheus.GaugeOpts{
		Name: "loadcheck_deploy_running", Help: "1 while the deploy command runs.",
	})
	s.lag = with.NewHistogram(prometheus.HistogramOpts{
		Name: "loadcheck_lag_seconds", Help: "From a request's due time to its start.", Buckets: buckets,
	})
	s.statuses = newCapped(func(status string) prometheus.Counter { return statuses.WithLabelValues(status) })
	s.versions = newCapped(func(version string) prometheus.Counter { return versions.WithLabelValues(version) })
	s.classes = newCapped(func(name string) *class {
		c := &class{name: name, latency: latency.WithLabelValues(name)}
		for outcome := history.OK; outcome <= history.Unsent; outcome++ {
			c.outcomes[outcome] = requests.WithLabelValues(name, outcome.String())
		}
		return c
	})
}

// Addr returns the host and port that the server listens on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close stops serving.
func (s *Server) Close() error {
	defer s.serving.Wait()
	return s.http.Close()
}

// Start implements history.Sink. It puts each class's series at zero, without
// which rate() would miss a first error.
func (s *Server) Start(start history.Start) error {
	s.versionsPolled = start.Load.VersionURL != ""
	s.events.start(start.Load)
	for _, c := range start.Load.Classes {
		s.classes.get(c.Name)
	}
	return nil
}

// Records implements history.Sink.
func (s *Server) Records(records []history.Record) error {
	for i := range records {
		s.record(&records[i])
	}
	return nil
}

func (s *Server) record(r *history.Record) {
	s.events.record(r)
	c := s.classes.get(r.Class)
	c.outcomes[r.Outcome].Inc()
	if r.Outcome != history.OK {
		s.failures.WithLabelValues(c.name, r.Outcome.String(), string(r.Reason)).Inc()
	}
	if r.Conn == history.NewConn {
		s.opened.Inc()
	}
	if r.Status != 0 {
		s.statuses.get(strconv.Itoa(r.Status)).Inc()
	}
	if r.Version != "" && !s.versionsPolled {
		s.versions.get(r.Version).Inc()
	}
	if r.Outcome != history.Unsent && !r.Warmup {
		c.latency.Observe(r.Latency.Seconds())
		s.lag.Observe(r.Lag.Seconds())
	}
}

// Mark implements history.Sink.
func (s *Server) Mark(mark history.Mark) error {
	for _, count := range mark.Describe().Counts {
		s.events.add(count.Metric, count.Label, count.Delta)
	}
	if poll, ok := mark.Event.(*history.VersionPoll); ok && poll.Version != "" {
		s.versions.get(poll.Version).Inc()
	}
	switch mark.Kind {
	case history.DeployStart:
		s.deploying.Set(1)
	case history.DeployEnd:
		s.deploying.Set(0)
	}
	return nil
}
