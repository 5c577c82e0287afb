package validate_test

import (
	"strings"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestAnErrorShowsHowItsBodyBegins(t *testing.T) {
	const start = "expected 2xx, got 500 Internal Server Error"
	for _, c := range []struct{ header, body, want string }{
		{isText, "\n database is down \r\n  at db.go:3\n", ": database is down"},
		{isText, "internal server error\n", ""},
		{isText, "", ""},
		{"Content-Type: image/png", "\x89PNG\r\n\x1a\n\x00\x00", ""},
		{isJSON, "{\n  \"error\": \"no pool\"\n}\n", `: { "error": "no pool" }`},
		{isHTML, "no tags at all\nmore", ": no tags at all"},
		{isHTML, "<html><style>p{}</style><title>Tom &amp;\n Jerry</title><p>text", ": Tom & Jerry"},
		{isHTML, "<title>500 Internal Server Error</title><center>nginx</center>", ""},
		{isHTML, "<!DOCTYPE html><script>x()</script><h1>No <b>db</b></h1>", ": No"},
		{isHTML, "<title>Error</title><pre>TypeError: x is null<br>at app.js</pre>", ": TypeError: x is null"},
		{"Content-Encoding: gzip", encode("gzip", "packed\nmore"), ": packed"},
		{"Content-Encoding: gzip", "not gzip", ""},
		{isText, "bad token " + strings.Repeat("s3cret", 1000), ": bad token"},
		{isText, "bad token " + strings.Repeat("s3cret", 100), ": bad token"},
		{isJSON, `{"in":{"user":"me","Password": "a\"b c"},"n":1}`, `: {"in":{"user":"me","Password": "***"},"n":1}`},
		{isText, "cannot parse user=me&api_key=a&b here", ": cannot parse user=me&api_key=*** here"},
		{isText, "KeyError: 'token' expired", ": KeyError: 'token' expired"},
	} {
		if got := inspect(v.Rules{}, v.Expect{}, 500, c.body, c.header); got.Detail != start+c.want {
			t.Errorf("%.60q: got %.200q", c.body, got.Detail)
		}
	}
	if got := inspect(v.Rules{}, v.Expect{Private: true}, 500, "private", isText); got.Detail != start {
		t.Errorf("private: got %q", got.Detail)
	}
}

func TestNoPartOfASecretSurvivesTheCut(t *testing.T) {
	for _, secret := range []string{"opal  gate", "opal\ngate", "opal?gate", "opal " + strings.Repeat("gate ", 150)} {
		checker := v.NewChecker(v.Rules{}, strings.NewReplacer(secret, "***").Replace)
		for _, before := range []string{"key=", `{"a":"`, strings.Repeat("x ", 252), strings.Repeat(" ", 4090)} {
			for _, header := range []string{isJSON, "Location: /" + secret} {
				got := answer(checker, v.Request{}, 401, before+secret+strings.Repeat(" ", 5000), header)
				if strings.Contains(got.Detail, "opal") || strings.Contains(got.Detail, "gate") {
					t.Errorf("%.20q after %.20q: got %q", secret, before, got.Detail)
				}
			}
		}
	}
}

func TestARedirectShowsWhereToWithoutItsSecrets(t *testing.T) {
	for location, want := range map[string]string{
		"/login":                      "/login",
		"/login?next=/&token=abc":     "/login?***",
		"/cart;jsessionid=abc":        "/cart;***",
		"https://a.test/cb#token=abc": "https://a.test/cb#***",
		"https://me:abc@a.test/x@y":   "https://***@a.test/x@y",
	} {
		got := inspect(v.Rules{}, v.Expect{}, 302, "Go to "+location, "Location: "+location, "Server: envoy")
		if got.Detail != "expected 2xx, got 302 Found; Location: "+want || got.Server != "envoy" {
			t.Errorf("%s: got %+v", location, got)
		}
	}
	if got := inspect(v.Rules{}, v.Expect{}, 201, "", "Location: /a", "Server: envoy"); got.Detail+got.Server != "" {
		t.Errorf("a success: got %+v", got)
	}
	if got := answer(defaultChecker(), v.Request{KeepServer: true}, 200, "", "Server: envoy"); got.Server != "envoy" {
		t.Errorf("asked for: got %+v", got)
	}
}

func TestGRPCStatus(t *testing.T) {
	const isGRPC, message = "Content-Type: application/grpc", "\x00\x00\x00\x00\x02{}"
	for _, c := range []struct {
		headers []string
		want    string
	}{
		{[]string{isGRPC, "trailer grpc-status: 0"}, ""},
		{[]string{isGRPC + "+json", "trailer grpc-status: 0"}, ""},
		{[]string{isGRPC + "-web+json"}, ""},
		{[]string{isGRPC, "trailer grpc-status: 14", "trailer grpc-message: no%20pool"}, "14 UNAVAILABLE: no pool"},
		{[]string{isGRPC, "Grpc-Status: 5", "grpc-message: 100%"}, "5 NOT_FOUND: 100%"},
		{[]string{isGRPC, "grpc-status: 0", "trailer grpc-status: 13"}, "13 INTERNAL"},
		{[]string{isGRPC, "grpc-status: 13", "trailer grpc-status: 0"}, "13 INTERNAL"},
		{[]string{isText, "trailer grpc-status: 99"}, "99"},
		{[]string{isGRPC + "+proto"}, "none"},
	} {
		got := inspect(v.DefaultRules(), v.Expect{}, 200, message, c.headers...)
		failed := got.Outcome == history.HTTP && got.Reason == history.GRPCStatus &&
			got.Detail == "expected grpc-status 0, got "+c.want
		if c.want == "" && got.Outcome != history.OK || c.want != "" && !failed {
			t.Errorf("%v: got %+v", c.headers, got)
		}
	}
	if got := inspect(v.Rules{}, v.Expect{}, 503, "", isGRPC); got.Reason != history.Status {
		t.Errorf("HTTP's status comes first: got %+v", got)
	}
	notFound := v.Expect{Headers: []v.HeaderValue{{Name: "grpc-status", Value: "5"}}}
	if got := inspect(v.Rules{}, notFound, 200, "", isGRPC, "trailer grpc-status: 5"); got.Outcome != history.OK {
		t.Errorf("a status that was asked for: got %+v", got)
	}
}

func TestOnlyExpectationsSeeTrailers(t *testing.T) {
	expect := v.Expect{Headers: []v.HeaderValue{{Name: "X-Sum", Value: "1"}}}
	got := inspect(v.DefaultRules(), expect, 200, "text", "trailer x-sum: 1", "trailer Content-Encoding: gzip")
	if got.Outcome != history.OK || got.Checked != history.CheckExpect {
		t.Errorf("got %+v", got)
	}
}

func TestAnEmptyJSONBodyFailsOnlyA200ToGET(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		want   history.Reason
	}{{"GET", 200, history.BadJSON}, {"GET", 204, ""}, {"GET", 202, ""}, {"HEAD", 200, ""}, {"POST", 200, ""}} {
		if got := answer(defaultChecker(), v.Request{Method: c.method}, c.status, "", isJSON); got.Reason != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	get := v.Request{Method: "GET"}
	got := answer(defaultChecker(), get, 200, encode("gzip", ""), isJSON, "Content-Encoding: gzip")
	if got.Reason != history.BadJSON {
		t.Errorf("empty once decoded: got %+v", got)
	}
	if got := answer(v.NewChecker(v.Rules{Skip: history.CheckJSON}, nil), get, 200, "", isJSON); got.Outcome != history.OK {
		t.Errorf("skipped: got %+v", got)
	}
}
