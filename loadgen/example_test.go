package loadgen_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// A Go test can do the command's job: send the load to an analyzer, and read
// the verdict. This server cuts one kind of response short.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/report" {
			w.Header().Set("Content-Length", "100")
		}
		fmt.Fprint(w, "hello")
	}))
	defer server.Close()

	cfg := loadgen.DefaultConfig()
	cfg.RPS, cfg.Duration = 100, 200*time.Millisecond
	cfg.Requests = []loadgen.Request{
		{Class: "home", Weight: 9, URL: server.URL},
		{Class: "report", Weight: 1, URL: server.URL + "/report"},
	}
	cfg.Criteria.Asserts = []string{"home.p99<10s"}

	analyzer := verdict.New(verdict.Options{})
	defer analyzer.Close()
	if err := loadgen.Run(context.Background(), cfg, analyzer); err != nil {
		log.Fatal(err)
	}
	summary, err := analyzer.Summary()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Verdict, summary.Counts.OK, summary.Reasons)
	// Output: fail 18 map[truncated:2]
}
