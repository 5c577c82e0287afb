package loadcheck_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck"
)

// service stands in for a real one, whose responses name its version and instance.
type service struct {
	*httptest.Server
	version atomic.Value
}

func startService() *service {
	s := &service{}
	s.version.Store("v1")
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		version := s.version.Load().(string)
		w.Header().Set("X-App-Version", version)
		w.Header().Set("X-Instance-ID", "replica-of-"+version)
	}))
	return s
}

func (s *service) rollOut(context.Context, io.Writer) error {
	s.version.Store("v2")
	return nil
}

func Example() {
	service := startService()
	defer service.Close()

	plan := loadcheck.NewPlan(service.URL)
	plan.WaitReady = 30 * time.Second
	plan.Deploy = loadcheck.Deploy{Func: service.rollOut, At: time.Second, SettleTimeout: time.Minute}
	plan.Load.Criteria.ExpectVersion = "v2"
	plan.Load.Criteria.StableFor = time.Second

	summary, err := loadcheck.Run(context.Background(), plan)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Verdict, summary.Why)
	// Output: pass []
}
