package scenarios_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func targets(content string) setup {
	return setup{flags: []string{"targets=DIR/t"}, files: map[string]string{"t": content, "body": "hi"}}
}

func TestTargetFormats(t *testing.T) {
	const want = "GET http://a/1?x=${Y}\nPOST https://b/2 Host: c x-Key: 1 x-Key: 2:3 hi\nPURGE http://a/"
	for name, content := range map[string]string{
		"blank lines": "GET http://a/1?x=${Y}\n\nPOST https://b/2\nx-Key: 1\nx-Key: 2:3\nHost: c\n@body\n\nPURGE http://a\n",
		"none": "GET http://a/1?x=${Y}\n# c\nPOST https://b/2\n# c\nx-Key: 1\nx-Key:2:3\nhost : c\n@body\n" +
			"PURGE http://a",
		"from Windows": "\ufeff# c\r\n get\thttp://a/1?x=${Y} \r\npost  https://b/2\r\n\r\n x-Key: 1\r\nx-Key: " +
			"2:3\r\nHost: c\r\n@ body\r\nPURGE http://a\r\n",
		"JSON": `{"method":"GET","url":"http://a/1?x=${Y}"}

{"method":"post","url":"https://b/2","header":{"x-Key":["1","2:3"],"Host":["c"]},"body":"aGk="}
{"method":"PURGE","url":"http://a"}`,
	} {
		equal(t, name, describe(targets(content).config(t).Requests...), strings.Replace(want, "{Y}", "%7BY%7D", 1))
	}
}

func TestFlagsOverrideTargets(t *testing.T) {
	in := targets("GET http://u:p@a/1?x=1\nx-key: file\nPOST /2\n")
	in.url, in.flags = "https://staging/v2", append(in.flags, "header=X-Key: flag")
	equal(t, "requests", describe(in.config(t).Requests...),
		"GET https://staging/v2/1?x=1 X-Key: flag\nPOST https://staging/v2/2 X-Key: flag")
}

func TestManyTargetsMakeFewClasses(t *testing.T) {
	for want, path := range map[string]func(i int) string{
		"[GET /users/*/cart GET /v2/items/*]": func(i int) string {
			return fmt.Sprintf([]string{"/users/%d/cart", "/v2/items/%d?a=1"}[i%2], i)
		},
		"[GET /wiki/*]": func(i int) string { return fmt.Sprintf("/wiki/%c%c", 0x100+i%50, 'a'+i%26) },
		"[GET /*]":      func(i int) string { return "/" + string(rune('a'+i%26)) },
	} {
		var content strings.Builder
		for i := range 3000 {
			fmt.Fprintf(&content, "GET http://h%s\n", path(i))
		}
		requests, classes := targets(content.String()).config(t).Requests, map[string]bool{}
		for _, r := range requests {
			classes[r.Class] = true
		}
		equal(t, "targets", len(requests), 3000)
		equal(t, "classes", fmt.Sprint(slices.Sorted(maps.Keys(classes))), want)
	}
}

func TestTargetErrorsNameLineAndCause(t *testing.T) {
	for content, want := range map[string]string{
		"[{}]":                                  "is a JSON array",
		"# nothing\n":                           "holds no targets",
		"A: hunter2\n":                          "line 1: a target begins with METHOD URL",
		"GET http://a\nhttp://u:hunter2@b\n":    "line 2: a target begins with METHOD URL",
		"\nGET u:hunter2@a/\n":                  "line 2: the URL has no scheme",
		"GET http://a\nBearer hunter2\n":        "line 2: want 'METHOD URL'",
		"GET http://a\n@none\n":                 "line 2: open",
		"GET http://a\n@body\n@body":            "line 3: the target on line 1 already has a body",
		`{"url":"http://a"}`:                    "line 1: a target needs a method",
		"\n\n{\"method\":\"GET\",\"ulr\":\"\"}": `line 3: json: unknown field "ulr"`,
		`{"method":"GET","url":"http://a","body":"not base64"}`:              "BASE64",
		`{"method":"GET","url":"http://a","header":{"A":["hunter2\nB: c"]}}`: "line break",
		strings.Repeat("GET /\n", 100_001):                                   "limit of 100,000",
	} {
		targets(content).refuses(t, want)
	}
}

func TestClassesNameHostsThatShareARoute(t *testing.T) {
	var manyTenants strings.Builder
	for i := range 30 {
		fmt.Fprintf(&manyTenants, "GET http://lb/\nHost: t%d\n", i)
	}
	for want, in := range map[string]setup{
		"GET a/x, GET b/x":   targets("GET http://lb/x\nHost: a\nGET http://lb/x\nhost: b"),
		"GET a/*, GET b:8/*": targets("GET http://a/1\nGET http://b:8/2"),
		"GET /x, GET /y":     targets("GET http://a/x\nGET http://b/y"),
		"t0, t1":             targets(manyTenants.String()),
		"GET a/, GET b/":     scenario("requests: [{headers: {Host: a}}, {headers: {Host: b}}]"),
	} {
		requests := in.config(t).Requests
		equal(t, "classes", requests[0].Class+", "+requests[1].Class, want)
	}
}
