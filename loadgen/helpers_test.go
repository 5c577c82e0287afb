package loadgen_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// recording is a history kept whole.
type recording struct {
	start   history.Start
	records []history.Record
	marks   []history.Mark
	end     history.End
}

func (r *recording) Start(s history.Start) error { r.start = s; return nil }
func (r *recording) Mark(m history.Mark) error   { r.marks = append(r.marks, m); return nil }
func (r *recording) End(e history.End) error     { r.end = e; return nil }
func (r *recording) Records(batch []history.Record) error {
	r.records = append(r.records, batch...)
	return nil
}

// few is n requests, one at a time, so that a busy machine changes nothing.
func few(n int, url string) loadgen.Config {
	cfg := loadgen.DefaultConfig()
	cfg.Requests = []loadgen.Request{{URL: url}}
	cfg.RPS, cfg.Duration = 50, time.Duration(n)*20*time.Millisecond
	cfg.Concurrency = 1
	cfg.MaxLag = time.Minute
	cfg.IdleTimeout = time.Minute
	return cfg
}

func record(ctx context.Context, t *testing.T, cfg loadgen.Config) *recording {
	t.Helper()
	r := &recording{}
	if err := loadgen.Run(ctx, cfg, r); err != nil {
		t.Fatal(err)
	}
	if int(r.end.Scheduled) != len(r.records) {
		t.Errorf("%d records of %d scheduled", len(r.records), r.end.Scheduled)
	}
	return r
}

type tally map[string]int

// want checks the records by reason; "ok" stands for none.
func (r *recording) want(t *testing.T, want tally) *recording {
	t.Helper()
	got, details := tally{}, map[string]bool{}
	for _, record := range r.records {
		if details[record.Detail] = true; record.Reason == "" {
			got[record.Outcome.String()]++
		} else {
			got[string(record.Reason)]++
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v\n%v", got, want, details)
	}
	return r
}

func (r *recording) connections() (opened, idleCloses int) {
	for _, record := range r.records {
		if record.Conn == history.NewConn {
			opened++
		}
		idleCloses += record.IdleCloses
	}
	return opened, idleCloses
}

// eventsOf returns a recording's events of one type.
func eventsOf[E history.Event](r *recording) []E {
	var events []E
	for _, mark := range r.marks {
		if event, ok := mark.Event.(E); ok && mark.Kind == event.Kind() {
			events = append(events, event)
		}
	}
	return events
}
