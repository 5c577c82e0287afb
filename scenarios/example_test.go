package scenarios_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

func ExampleLoad() {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	os.Setenv("SERVICE_URL", server.URL)

	cfg, err := scenarios.Load("testdata/check.yaml")
	if err != nil {
		log.Fatal(err)
	}
	cfg.Duration = 200 * time.Millisecond

	analyzer := verdict.New(verdict.Options{})
	defer analyzer.Close()
	if err := loadgen.Run(context.Background(), cfg, analyzer); err != nil {
		log.Fatal(err)
	}
	summary, err := analyzer.Summary()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Verdict, summary.Classes["read"].Counts.OK, summary.Classes["write"].Counts.OK)
	// Output: pass 18 2
}
