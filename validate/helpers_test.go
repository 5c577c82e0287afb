package validate_test

import (
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	v "github.com/loadcheck/loadcheck/validate"
)

const (
	isJSON = "Content-Type: application/json"
	isHTML = "Content-Type: text/html; charset=utf-8"
	isText = "Content-Type: text/plain"
)

// inspect judges one response with a new Checker.
func inspect(rules v.Rules, expect v.Expect, status int, body string, headers ...string) v.Result {
	in := v.NewChecker(rules, nil).NewInspector()
	in.Begin(v.Request{ID: "id-1", Expect: &expect})
	feed(in, body, headers...)
	return in.Finish(status)
}

// answer judges the response to a request.
func answer(checker *v.Checker, request v.Request, status int, body string, headers ...string) v.Result {
	in := checker.NewInspector()
	in.Begin(request)
	feed(in, body, headers...)
	return in.Finish(status)
}

// feed passes the body in small parts. A header that starts with "trailer " follows it.
func feed(in *v.Inspector, body string, headers ...string) {
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); !strings.HasPrefix(name, "trailer ") {
			in.Header([]byte(name), []byte(value))
		}
	}
	for part := range slices.Chunk([]byte(body), 1000) {
		_, _ = in.Write(part)
	}
	for _, header := range headers {
		if trailer, ok := strings.CutPrefix(header, "trailer "); ok {
			name, value, _ := strings.Cut(trailer, ": ")
			in.Trailer([]byte(name), []byte(value))
		}
	}
}

func encode(coding, text string) string { return string(payload.Encode(coding, []byte(text))) }

func defaultChecker() *v.Checker { return v.NewChecker(v.DefaultRules(), nil) }
