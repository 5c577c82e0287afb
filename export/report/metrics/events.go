package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/loadcheck/loadcheck/validate/history"
)

var journeysTotal = &history.Metric{Name: "journeys_total", Help: "Journeys that have ended.", Label: "result"}

// eventMetrics count what happens beside the requests. A metric is registered when it is first added to, so those of
// a feature appear only in a run that uses it.
type eventMetrics struct {
	with           promauto.Factory
	adders         map[*history.Metric]func(labels []string, delta float64)
	journeyClasses map[string]bool
}

func newEventMetrics(with promauto.Factory) eventMetrics {
	return eventMetrics{with, map[*history.Metric]func([]string, float64){}, map[string]bool{}}
}

func (m *eventMetrics) add(metric *history.Metric, label string, delta int64) {
	var names, values []string
	if metric.Label != "" {
		names, values = []string{metric.Label}, []string{label}
	}
	if m.adders[metric] == nil {
		opts := prometheus.Opts{Namespace: "loadcheck", Name: metric.Name, Help: metric.Help}
		if metric.Gauge {
			gauges := m.with.NewGaugeVec(prometheus.GaugeOpts(opts), names)
			m.adders[metric] = func(labels []string, delta float64) { gauges.WithLabelValues(labels...).Add(delta) }
		} else {
			counters := m.with.NewCounterVec(prometheus.CounterOpts(opts), names)
			m.adders[metric] = func(labels []string, delta float64) { counters.WithLabelValues(labels...).Add(delta) }
		}
	}
	m.adders[metric](values, float64(delta))
}

// start puts the series of the run's features at zero.
func (m *eventMetrics) start(load history.Load) {
	if len(load.Streams) > 0 {
		m.add(history.StreamsOpen, "", 0)
		m.add(history.StreamMessages, "", 0)
		m.putAtZero(history.StreamsTotal, "opened", "failed", "closed", "cut", "silent")
	}
	if load.Users == nil {
		return
	}
	if load.Users.Users > 0 {
		m.add(history.SessionsLost, "", 0)
	}
	if load.Users.Assets {
		m.add(history.AssetsBroken, "", 0)
	}
	if len(load.Users.Writes) > 0 {
		m.putAtZero(history.WritesTotal, "kept", "lost", "duplicated", "recovered", "unknown")
	}
	for _, journey := range load.Users.Journeys {
		m.putAtZero(journeysTotal, "completed", "broken")
		for _, class := range journey.Classes {
			m.journeyClasses[class] = true
		}
	}
}

func (m *eventMetrics) putAtZero(metric *history.Metric, labels ...string) {
	for _, label := range labels {
		m.add(metric, label, 0)
	}
}

// record counts a journey at its last request.
func (m *eventMetrics) record(r *history.Record) {
	if r.Continues || !m.journeyClasses[r.Class] {
		return
	}
	if r.Outcome == history.OK {
		m.add(journeysTotal, "completed", 1)
	} else {
		m.add(journeysTotal, "broken", 1)
	}
}
