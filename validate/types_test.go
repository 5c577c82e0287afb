package validate_test

import (
	"fmt"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestHTMLInPlaceOfDataFails(t *testing.T) {
	get := v.Request{Method: "GET", Endpoint: "/api/items"}
	for contentType, want := range map[string]string{
		"application/hal+json": "JSON", "text/javascript": "a script", "text/css": "a stylesheet",
	} {
		checker := defaultChecker()
		answer(checker, get, 200, "{}", "Content-Type: "+contentType)
		for range 2 {
			got := answer(checker, get, 200, "<html>", isHTML, "X-App-Version: v2")
			if got.Reason != history.TypeChanged || got.Detail != "expected "+want+" as before, got HTML" ||
				got.Version != "v2" {
				t.Errorf("%s: got %+v", contentType, got)
			}
		}
	}
}

func TestHTMLThatIsHealthy(t *testing.T) {
	var anyStatus v.Expect
	_ = anyStatus.Status.UnmarshalText([]byte("200-599"))
	get := v.Request{Method: "GET", Endpoint: "/a", Expect: &anyStatus}
	for name, c := range map[string]struct {
		skip       history.Checks
		jsonStatus int
		then       v.Request
		htmlStatus int
		html       string
	}{
		"another endpoint":     {0, 200, v.Request{Method: "GET", Endpoint: "/b"}, 200, "<html>"},
		"another method":       {0, 200, v.Request{Method: "POST", Endpoint: "/a"}, 200, "<html>"},
		"an accepted redirect": {0, 200, get, 302, "<html>"},
		"an accepted 404":      {0, 200, get, 404, "<html>"},
		"no content":           {0, 200, get, 204, ""},
		"after a JSON error":   {0, 503, get, 200, "<html>"},
		"skipped":              {history.CheckType, 200, get, 200, "<html>"},
	} {
		checker := v.NewChecker(v.Rules{Skip: c.skip}, nil)
		answer(checker, get, c.jsonStatus, "{}", isJSON)
		if got := answer(checker, c.then, c.htmlStatus, c.html, isHTML); got.Outcome != history.OK {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestTheTypeOfATemplate(t *testing.T) {
	checker := defaultChecker()
	send := func(template, path, header string) history.Reason {
		return answer(checker, v.Request{Method: "GET", Endpoint: template, Variant: path}, 200, "{}", header).Reason
	}
	for i := range 20 {
		send("/{{data.path}}", fmt.Sprintf("/items/%d", i), isJSON)
		send("/{{data.path}}", "/status", isJSON)
	}
	for path, want := range map[string]history.Reason{
		"/items/99": history.TypeChanged, "/status": history.TypeChanged, "/about": "", "/items/99.html": "",
		"/items/9?as=page": "",
	} {
		if got := send("/{{data.path}}", path, isHTML); got != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
	for i := range 40 {
		header := []string{isJSON, isJSON, isHTML}[i%3]
		if got := send("/files/{{seq}}", fmt.Sprintf("/files/%d", i), header); got != "" {
			t.Fatalf("a template that was mixed from the start: %q at %d", got, i)
		}
	}
}
