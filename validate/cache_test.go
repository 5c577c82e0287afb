package validate_test

import (
	"strings"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
)

func TestCachesAreKnownByTheirHeaders(t *testing.T) {
	t.Parallel()
	for want, all := range map[string][]string{
		"hit": {
			"Age: 3", "X-Cache: HIT|Age: 0", "x-cache: MISS, HIT", "X-Cache: Hit from cloudfront", "CF-Cache-Status: HIT",
			"X-Cache: TCP_MEM_HIT from a1", "X-Proxy-Cache: HIT", "X-Cache: MISS|Age: 40",
			`Cache-Status: Edge; fwd=uri-miss, "Origin Shield"; hit; ttl=30`,
		},
		"stale": {
			"X-Cache-Status: STALE", "CF-Cache-Status: UPDATING", "X-Cache: TCP_REFRESH_FAIL_HIT",
			"Cache-Status: Edge; hit; ttl=-4", "Cache-Status: Edge; fwd=stale; fwd-status=503",
		},
		"app": {
			"Age: 0", "Age: soon", "X-Cache: MISS", "X-Cache: MISS|Age: 1", "X-Cache: Miss from hit.example",
			"X-Cache-Status: EXPIRED", "X-Cache: RefreshHit from cloudfront|Age: 9", "CF-Cache-Status: DYNAMIC",
			"X-Cache: hit-for-pass", "Cache-Status: hit; fwd=stale; fwd-status=304", "Cache-Status: Edge; hit=?0",
			"X-Nextjs-Cache: HIT", "X-Cache-Lookup: HIT", "Cache-Control: stale-while-revalidate=5",
		},
	} {
		for _, headers := range all {
			got := inspect(v.DefaultRules(), v.Expect{}, 200, "", strings.Split(headers, "|")...)
			if (got.Cache == "") != (want == "app") || got.Stale != (want == "stale") {
				t.Errorf("%s: got %q and %t, want %s", headers, got.Cache, got.Stale, want)
			}
		}
	}
}
