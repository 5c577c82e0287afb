package validate_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	"github.com/loadcheck/loadcheck/loadgen"
	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

type recordSink struct{ records []history.Record }

func (*recordSink) Start(history.Start) error { return nil }
func (*recordSink) Mark(history.Mark) error   { return nil }
func (*recordSink) End(history.End) error     { return nil }
func (s *recordSink) Records(batch []history.Record) error {
	s.records = append(s.records, batch...)
	return nil
}

// The responses hold 700 MB in all. The test is not parallel, since it counts
// what the whole process allocates.
func TestHeavyBodiesCostBoundedMemoryAndNoFailure(t *testing.T) {
	bodies := map[string][]byte{}
	heavy := payload.RepetitiveJSON(3_500_000)
	for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
		bodies[coding] = payload.Encode(coding, heavy)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", r.URL.RawQuery)
		_, _ = w.Write(bodies[r.URL.RawQuery])
	}))
	defer server.Close()
	config := loadgen.DefaultConfig()
	config.RPS, config.Duration = 500, 400*time.Millisecond
	config.MaxLag = time.Minute
	config.Requests = nil
	for _, coding := range slices.Sorted(maps.Keys(bodies)) {
		config.Requests = append(config.Requests, loadgen.Request{URL: server.URL + "/?" + coding})
	}

	var sink recordSink
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := loadgen.Run(t.Context(), config, &sink); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)

	checked := 0
	for _, r := range sink.records {
		if r.Outcome != history.OK || (r.Checked^r.TooLarge)&history.CheckJSON == 0 {
			t.Fatalf("want it ok, and either checked or said to be unchecked: %+v", r)
		}
		if r.Checked&history.CheckJSON != 0 {
			checked++
		}
	}
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; len(sink.records) != 200 || checked == 0 ||
		allocated > 200 {
		t.Errorf("%d responses, %d of them checked, with %d MiB allocated", len(sink.records), checked, allocated)
	}
}

func TestAHealthyResponseCostsNoAllocation(t *testing.T) {
	in, body := defaultChecker().NewInspector(), payload.JSON(1000, 1)
	name, value := []byte("Content-Type"), []byte("application/json")
	allocations := testing.AllocsPerRun(20, func() {
		in.Begin(v.Request{Method: "GET", Endpoint: "/items/{{seq}}", Variant: "/items/1"})
		in.Header(name, value)
		_, _ = in.Write(body)
		in.Finish(200)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
