package validate_test

import (
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func BenchmarkInspector(b *testing.B) {
	const skipAll = history.CheckID | history.CheckVersion | history.CheckJSON
	for _, c := range []struct {
		name   string
		size   int
		coding string
		skip   history.Checks
	}{
		{"small", 0, "identity", 0},
		{"22KB", 22_000, "identity", 0},
		{"22KB/skipped", 22_000, "identity", skipAll},
		{"22KB/gzip", 22_000, "gzip", 0},
		{"22KB/br", 22_000, "br", 0},
		{"22KB/zstd", 22_000, "zstd", 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			var bodies [64][]byte
			for i := range bodies {
				bodies[i] = payload.JSON(c.size, uint64(i))
				if c.coding != "identity" {
					bodies[i] = payload.Encode(c.coding, bodies[i])
				}
			}
			headers := [][2][]byte{
				{[]byte("Server"), []byte("nginx")},
				{[]byte("Content-Type"), []byte("application/json")},
				{[]byte("X-Request-ID"), []byte("id")},
				{[]byte("X-App-Version"), []byte("v1")},
			}
			if c.coding != "identity" {
				headers = append(headers, [2][]byte{[]byte("Content-Encoding"), []byte(c.coding)})
			}
			rules := v.DefaultRules()
			rules.Skip = c.skip
			in := v.NewChecker(rules, nil).NewInspector()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				in.Begin(v.Request{ID: "id", Method: "GET", Endpoint: "http://localhost/items"})
				for _, header := range headers {
					in.Header(header[0], header[1])
				}
				_, _ = in.Write(bodies[i%len(bodies)])
				if result := in.Finish(200); result.Outcome != history.OK || result.Version != "v1" {
					b.Fatalf("got %+v", result)
				}
			}
		})
	}
}
