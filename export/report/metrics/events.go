package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/loadcheck/loadcheck/validate/history"
)

// eventMetrics count what happens beside the requests: to streams, and to what users keep.
type eventMetrics struct {
	streamsOpen  *prometheus.GaugeVec
	streams      *prometheus.CounterVec
	messages     *prometheus.CounterVec
	sessionsLost *prometheus.CounterVec
	journeys     *prometheus.CounterVec
	writes       *prometheus.CounterVec
	assetsBroken *prometheus.CounterVec

	journeyClasses map[string]bool
}

// The series are vectors even without labels, so that those of a feature appear
// only in a run that uses it.
func newEventMetrics(with promauto.Factory) eventMetrics {
	open := prometheus.GaugeOpts{Name: "loadcheck_streams_open", Help: "Streams that are open now."}
	return eventMetrics{
		streamsOpen:  with.NewGaugeVec(open, nil),
		streams:      counter(with, "loadcheck_streams_total", "Streams by what happened to them.", "event"),
		messages:     counter(with, "loadcheck_stream_messages_total", "Messages received on streams."),
		sessionsLost: counter(with, "loadcheck_sessions_lost_total", "Users who were turned away after logging in."),
		journeys:     counter(with, "loadcheck_journeys_total", "Journeys that have ended.", "result"),
		writes:       counter(with, "loadcheck_writes_total", "Writes by what reading them back found.", "result"),
		assetsBroken: counter(with, "loadcheck_assets_broken_total", "Distinct assets that were found broken."),

		journeyClasses: map[string]bool{},
	}
}

// start puts the series of the run's features at zero.
func (m *eventMetrics) start(load history.Load) {
	if len(load.Streams) > 0 {
		m.streamsOpen.WithLabelValues()
		m.messages.WithLabelValues()
		putAtZero(m.streams, "opened", "failed", "closed", "cut", "silent")
	}
	if load.Users == nil {
		return
	}
	if load.Users.Users > 0 {
		m.sessionsLost.WithLabelValues()
	}
	if load.Users.Assets {
		m.assetsBroken.WithLabelValues()
	}
	if len(load.Users.Writes) > 0 {
		putAtZero(m.writes, "kept", "lost", "duplicated", "recovered", "unknown")
	}
	for _, journey := range load.Users.Journeys {
		putAtZero(m.journeys, "completed", "broken")
		for _, class := range journey.Classes {
			m.journeyClasses[class] = true
		}
	}
}

func putAtZero(series *prometheus.CounterVec, labels ...string) {
	for _, label := range labels {
		series.WithLabelValues(label)
	}
}

// record counts a journey at its last request.
func (m *eventMetrics) record(r *history.Record) {
	if r.Continues || !m.journeyClasses[r.Class] {
		return
	}
	if r.Outcome == history.OK {
		m.journeys.WithLabelValues("completed").Inc()
	} else {
		m.journeys.WithLabelValues("broken").Inc()
	}
}

func (m *eventMetrics) count(event history.Event) {
	switch e := event.(type) {
	case *history.StreamOpened:
		m.streamsOpen.WithLabelValues().Inc()
		m.streams.WithLabelValues("opened").Inc()
	case *history.StreamFailed:
		m.streams.WithLabelValues("failed").Inc()
	case *history.StreamEnded:
		m.streamsOpen.WithLabelValues().Dec()
		if e.How != history.StreamHeld {
			m.streams.WithLabelValues(string(e.How)).Inc()
		}
	case *history.StreamCounts:
		m.messages.WithLabelValues().Add(float64(e.Messages))
	case *history.SessionEnd:
		if e.Ending == history.SessionLost {
			m.sessionsLost.WithLabelValues().Inc()
		}
	case *history.ReadBacks:
		m.writes.WithLabelValues("kept").Add(float64(e.Kept))
	case *history.OddWrite:
		m.writes.WithLabelValues(writeResult(e)).Inc()
	case *history.Asset:
		if !e.Final {
			m.assetsBroken.WithLabelValues().Inc()
		}
	}
}

func writeResult(w *history.OddWrite) string {
	switch {
	case w.Copies == history.Unknown:
		return "unknown"
	case w.Copies > 1:
		return "duplicated"
	case w.Copies == 0:
		return "lost"
	default:
		return "recovered"
	}
}
