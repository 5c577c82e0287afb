package validate_test

import (
	"strings"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestCORSFollowsTheFetchStandard(t *testing.T) {
	t.Parallel()
	const app, named = "https://app.example", "Origin: https://app.example"
	plain, cookie := v.CrossOrigin{Origin: app}, v.CrossOrigin{Origin: app, Credentials: true}
	preflight := v.CrossOrigin{Origin: app, Method: "PUT", Headers: "authorization,x-trace"}
	const allowsAll = named + "|Methods: GET, PUT|Headers: X-Trace, Authorization"
	for _, c := range []struct {
		request v.CrossOrigin
		answers []string // only the last may fail
		fails   bool
	}{
		{plain, []string{named, named + "/"}, true},
		{plain, []string{named, named + "|" + named}, true},
		{plain, []string{"Origin: *", "Origin: https://other.example"}, true},
		{plain, []string{named + "|Credentials: true", "Origin: *"}, false},
		{plain, []string{"Methods: GET", named, "Methods: GET"}, false}, // a rollout that adds CORS
		{cookie, []string{named + "|Credentials: true", named}, true},
		{cookie, []string{named + "|Credentials: true", named + "|Credentials: True"}, true},
		{cookie, []string{"Origin: *", "Origin: *"}, false},
		{preflight, []string{allowsAll, named + "|Methods: GET|Headers: X-Trace, Authorization"}, true},
		{preflight, []string{allowsAll, named + "|Methods: *|Headers: *"}, true},
		{preflight, []string{allowsAll, named + "|Methods: *|Headers: *|Headers: authorization"}, false},
	} {
		checker := defaultChecker()
		for i, fields := range c.answers {
			var headers []string
			for field := range strings.SplitSeq(fields, "|") {
				headers = append(headers, "Access-Control-Allow-"+field)
			}
			got := answer(checker, v.Request{Endpoint: "e", CrossOrigin: &c.request}, 200, "", headers...)
			if (got.Reason == history.CORS) != (c.fails && i == len(c.answers)-1) {
				t.Errorf("%+v, answer %d of %q: got %+v", c.request, i+1, c.answers, got)
			}
		}
	}
}
