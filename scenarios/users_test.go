package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen"
)

type captured map[string]string

func (c captured) Lookup(name string) (string, bool) {
	value, found := c[name]
	return value, found
}

// sent describes one sending of a request.
func sent(r loadgen.Request, turn loadgen.Turn) string {
	if r.Vary == nil {
		return describe(r)
	}
	v := r.Vary(turn)
	if v.Target != "" {
		r.URL = "http://h" + v.Target
	}
	if v.Header != nil {
		r.Header = v.Header
	}
	if v.Body != nil {
		r.Body = v.Body
	}
	return describe(r)
}

const shop = `
users: 2
data: d.csv
relogin: 10m
login:
  - {path: /login, body: "{{data.name}}", capture: {token: {json: $.access_token}}}
  - {path: /hello}
headers: {Authorization: "Bearer {{captured.token}}"}
expect: {status: 200}
requests:
  - {name: profile, path: "/users/{{data.name}}"}
  - name: checkout
    headers: {X-Flow: checkout}
    steps:
      - {name: cart, path: /carts, capture: {cart: {header: X-Cart}}}
      - name: pay
        after: 1s
        path: "/carts/{{captured.cart}}/pay"
        capture: {order: {regex: 'o-(\d+)'}}
        verify: {path: "/orders/{{captured.order}}?ref={{id}}", count: total, within: 2s}
  - {name: home, path: /, assets: true}
`

func TestLoginsJourneysAndWrites(t *testing.T) {
	in := scenario(shop)
	in.files["d.csv"] = "name\nannie\nbobby\ncarla"
	in.flags = []string{"request=PUT", "header=X-Run: 1"}
	cfg := in.config(t)
	turn := loadgen.Turn{Nth: 8, User: 1, ID: "ID", Captured: captured{"token": "T", "cart": "C", "order": "O"}}
	login, checkout := cfg.Users.Login, cfg.Requests[1]
	pay := checkout.Steps[1]

	equal(t, "users", fmt.Sprint(cfg.Users.Count, cfg.Users.Relogin), "2 10m0s")
	equal(t, "before the capture", sent(login[0].Request, turn),
		"POST http://h/login Content-Type: application/x-www-form-urlencoded X-Run: 1 bobby")
	equal(t, "after it", sent(login[1].Request, turn), "http://h/hello Authorization: Bearer T X-Run: 1")
	equal(t, "the login has the load's expectations", !login[0].Expect.Status.IsZero(), false)
	equal(t, "the user's own row", sent(cfg.Requests[0], turn),
		"PUT http://h/users/bobby Authorization: Bearer T X-Run: 1")
	equal(t, "step", sent(pay.Request, turn), "PUT http://h/carts/C/pay Authorization: Bearer T X-Flow: checkout X-Run: 1")
	equal(t, "step's settings", fmt.Sprintln(pay.Class, pay.After, pay.Expect.Status), "pay 1s 200\n")
	equal(t, "read-back", sent(pay.Verify.Request, turn),
		"http://h/orders/O?ref=ID Authorization: Bearer T X-Flow: checkout X-Run: 1")
	equal(t, "verify", fmt.Sprintln(pay.Verify.Count, pay.Verify.Within), "total 2s\n")
	equal(t, "captures", fmt.Sprintln(login[0].Capture[0].JSON, checkout.Steps[0].Capture[0].Header, pay.Capture[0].Regex),
		"access_token X-Cart o-(\\d+)\n")
	equal(t, "no made-up token", len(cfg.Requests[0].Header["Authorization"]), 0)
	equal(t, "assets", fmt.Sprint(cfg.Requests[0].Assets, cfg.Requests[2].Assets), "false true")
	equal(t, "secrets", fmt.Sprint(cfg.Secrets), "[annie bobby]")

	in.flags = []string{"users=4", "assets=true"}
	cfg = in.config(t)
	equal(t, "--assets", fmt.Sprint(cfg.Requests[1].Steps[0].Assets, cfg.Users.Login[0].Assets), "true false")
	equal(t, "a warning of shared accounts", strings.Contains(fmt.Sprint(cfg.Warnings), "fewer rows than the 4 users"),
		true)
}

func TestCapturedTextStaysWhereItLands(t *testing.T) {
	requests := scenario(`
login: {path: /, capture: {v: {json: v}}}
requests:
  - path: "/a/{{captured.v}}/z?q={{captured.v}}"
    headers: {A: "{{captured.v}}", Cookie: "c={{captured.v}}"}
    json: {v: "{{captured.v}}"}
  - path: "{{captured.v}}"
`).config(t).Requests
	for _, value := range []string{
		"..", "a/b?c#d&e=f", "x\r\nB: 1", `","admin":"1`, "1; admin=1", "@evil", "{{id}}${HOME}",
	} {
		v := requests[0].Vary(loadgen.Turn{Captured: captured{"v": value}})
		path, query, _ := strings.Cut(v.Target, "?")
		segments := strings.Split(path, "/")
		inPath, _ := url.PathUnescape(segments[2])
		inQuery, _ := url.ParseQuery(query)
		var body map[string]string
		_ = json.Unmarshal(v.Body, &body)
		equal(t, "path, query and body", fmt.Sprintln(len(segments), inPath, inQuery, body),
			fmt.Sprintln(4, value, url.Values{"q": {value}}, map[string]string{"v": value}))
		equal(t, "a step up the path", segments[2] == "..", false)
		equal(t, "a broken header", strings.ContainsAny(v.Header.Get("A"), "\r\n"), false)
		equal(t, "a second cookie", strings.Contains(v.Header.Get("Cookie"), ";"), false)
	}
	for link, want := range map[string]string{
		"/orders/7?a=b c": "/orders/7?a=b%20c", "https://other.test/x": "/x", "//other.test": "/", "a/b": "/a%2Fb",
		"/x\r\nB: 1": "/%2Fx%0D%0AB%3A%201",
	} {
		equal(t, link, requests[1].Vary(loadgen.Turn{Captured: captured{"v": link}}).Target, want)
	}
}

func TestStepErrorsNameLineAndCause(t *testing.T) {
	const login = "login: {capture: {token: {json: t}}}\n"
	const journey = "requests:\n- steps:\n"
	for yaml, want := range map[string]string{
		"requests:\n- path: /{{captured.x}}": "line 2: {{captured.x}} is unknown",

		login + "requests:\n- path: /{{captured.tokn}}": "line 3: {{captured.tokn}} is unknown: did you mean",
		login + "headers: {Host: '{{captured.token}}'}": "line 2: a captured value cannot choose the Host",
		"url: http://{{captured.x}}/":                   "only in a request's path",

		journey + "  - path: /{{captured.x}}\n  - capture: {x: {json: x}}": "line 3: {{captured.x}} is used before " +
			"it is captured",
		journey + "  - capture: {x: {json: x}}\n- path: /{{captured.x}}": "line 4: {{captured.x}} is unknown",
		"login:\n- {path: '/{{captured.x}}', capture: {x: {json: x}}}":   "line 2: {{captured.x}} is used before",

		journey + "  - {name: a}\n  - {name: a}": "line 4: two steps are named a",
		journey + "  - after: 1s":                "line 3: a step: after is a pause",
		journey + "  - steps: [{}]":              `line 3: unknown key "steps" in a step`,
		journey + "  - {}\n  path: /":            "line 4: path: a journey sends only its steps",
		journey + strings.Repeat("  - {}\n", 51): "line 2: steps: there are 51, and the limit is 50",

		"requests:\n- {steps: []}":                              "the list is empty",
		"requests:\n- after: 1s":                                "only a step",
		"login:\n- verify: {path: /}":                           `unknown key "verify"`,
		"requests:\n- capture: {x: id}":                         "line 2: x: write NAME: {json: PATH}",
		"requests:\n- capture: {x: {json: a, header: b}}":       "one source",
		"requests:\n- capture: {x: {regex: '('}}":               "missing closing",
		"requests:\n- capture: {'a b': {json: a}}":              "a capture's name",
		"requests:\n- verify: {count: n}":                       "line 2: verify: say where",
		"requests:\n- verify: {path: '/{{random}}'}":            "would not be the write's",
		"requests:\n- verify: {path: /, expect: {status: 200}}": "judged by its status",
		"```yaml\nrps: 1\n```":                                  "pasted with",
		"rps: 1\ndur:\u00a02\nseed: 1":                          "no-break spaces",
		"users: 0":                                              "more than zero",
		"users: 10001":                                          "10,000",
		"user: a:hunter2":                                       "line 1: user: this is a flag",

		"openapi: 3.1.0\ninfo: {title: t}":                                     "OpenAPI",
		`{"info":{"title":"` + strings.Repeat("t", 99) + `"},"swagger":"2.0"}`: "OpenAPI",
		"openapi: 3.0.0\n" + strings.Repeat("# pad\n", 200_000):                "OpenAPI",
		`{"log": {"entries": []}}`:                                             "loadcheck import",
		"curl -H 'A: hunter2' http://h":                                        "loadcheck import",
	} {
		in := scenario("url: http://h\n")
		if in.files["s.yaml"] = yaml; strings.HasPrefix(yaml, "url:") {
			in.url = ""
		}
		in.refuses(t, want)
	}
}
