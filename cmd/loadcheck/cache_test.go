package main_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestNginxsCacheCannotStandInForTheApp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		requests, maxAge string
		down             bool // from the app's second request on
		verdict, kind    string
	}{
		"hits":           {"{path: /app/page}", "60", true, "inconclusive", "only_cached"},
		"stale copies":   {"{path: /app/page}", "1", true, "inconclusive", ""},
		"partly cached":  {"{name: page, path: /app/page}, {path: '/app/live'}", "60", false, "pass", "class_cached"},
		"refreshed":      {"{path: /app/page}", "1", false, "pass", ""},
		"an id in query": {"{path: '/app/page?{{id}}'}", "60", true, "fail", "still_failing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy, _ := realNginx(t, 1000)
			app := newBookkeeper(t)
			var seen atomic.Int64
			app.HandleFunc("/app/", func(w http.ResponseWriter, r *http.Request) {
				if seen.Add(1) > 1 && c.down {
					w.WriteHeader(http.StatusBadGateway)
				} else if r.URL.Path == "/app/page" {
					w.Header().Set("Cache-Control", "max-age="+c.maxAge)
				}
			})
			err := proxy.AddLocations(fmt.Sprintf(`location /app/ { proxy_pass %s; proxy_cache pages; proxy_cache_lock on;
				proxy_cache_use_stale error http_502; add_header X-Cache-Status $upstream_cache_status; }`, app.URL), nil)
			if err != nil {
				t.Fatal(err)
			}
			run := runUsers(t, "http://"+proxy.HTTP, "requests: ["+c.requests+"]",
				"--deploy=exit 0", "--deploy-at=0.6", "--stable-for=0", "--dur=3.5s", "--rps=20", anySpeed)
			run.want(t, c.verdict, c.kind)
		})
	}
}
