package main_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// With a timeout of 6 s, 10 s have room for two tries of each class.
func TestReadBacksGiveUpOnAFrozenService(t *testing.T) {
	t.Parallel()
	var written atomic.Bool
	var unanswered atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			written.Store(true)
		case written.Load():
			unanswered.Add(1)
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	scenario := "requests:\n" + countedOrder + strings.Replace(countedOrder, "order", "other", 1)
	run := runUsers(t, server.URL, scenario, "--dur=0.25s", "--timeout=6s")
	run.want(t, "inconclusive", "writes_unknown")
	if run.Writes.Unknown != 10 || unanswered.Load() > 4 {
		t.Errorf("got %+v after %d read-backs", run.Writes, unanswered.Load())
	}
}
