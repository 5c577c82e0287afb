package scenarios_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestVersion1StaysReadable(t *testing.T) {
	_, plan, err := setup{flags: []string{"scenario=testdata/v1.yaml"}, env: map[string]string{"TOKEN": "t"}}.load(t)
	if err != nil {
		t.Fatal(err)
	}
	cfg := plan.Load
	equal(t, "schedule", fmt.Sprint(cfg.RPS, cfg.Duration, cfg.Stages, cfg.Poisson, cfg.Warmup, cfg.Seed),
		"12.5 1m30s [{0 50 10s} {50 50 20s}] true 5s 7")
	equal(t, "limits", fmt.Sprint(cfg.Concurrency, cfg.MaxLag, cfg.Timeout, cfg.IdleTimeout, plan.WaitReady,
		plan.FailFast), "64 2s 9s 4s 1m0s true")
	equal(t, "network", fmt.Sprintln(cfg.Conn, cfg.Stale, cfg.Network.HTTP2, cfg.Network.TLS.InsecureSkipVerify,
		cfg.Network.Resolve),
		"both redial true true map[api.example.com:443:[127.0.0.1]]\n")
	equal(t, "rules", cfg.Rules, validate.Rules{
		IDHeader: "X-Trace", IDField: "meta.id", VersionHeader: "X-Build", VersionField: "meta.build",
		InstanceHeader: "X-Pod", AttemptsHeader: "X-Retries", AttemptsBase: 1,
		Require: history.CheckID | history.CheckVersion, Skip: history.CheckJSON,
	})
	c := cfg.Criteria
	equal(t, "criteria", fmt.Sprintln(c.Asserts, c.ExpectVersion, c.StableFor, filepath.ToSlash(c.BackendLogs[0]),
		c.BackendLogMatches),
		"[errors<1% buy.p99<2s] 1.10 30s testdata/app.log [start]\n")
	d := plan.Deploy
	equal(t, "deploy", fmt.Sprintln(d.Command, d.Dir, d.At, d.Timeout, d.SettleTimeout),
		"./deploy.sh testdata 20s 5m0s 1m0s\n")
	equal(t, "fixed requests", describe(slices.Delete(slices.Clone(cfg.Requests), 1, 2)...),
		`https://api.example.com/v2/ Authorization: Bearer t
POST https://api.example.com/v2 Authorization: Bearer t Content-Type: application/x-www-form-urlencoded hello
POST https://api.example.com/v2 Authorization: Bearer t user ann bob
POST https://api.example.com/v2 Authorization: Bearer t user ann bob`)
	first, buy := cfg.Requests[0], cfg.Requests[1]
	equal(t, "classes", fmt.Sprintln(first.Class, first.Expect.Status, buy.Class, buy.Weight, buy.Method),
		"GET / 2xx,304 buy 3 PUT\n")
	v := buy.Vary(loadgen.Turn{Seq: 9, Nth: 3, ID: "the-id"})
	equal(t, "varied", describe(loadgen.Request{URL: v.Target, Header: v.Header, Body: v.Body}),
		`/v2/cart/bob?n=9 Authorization: Bearer t Content-Type: application/json Idempotency-Key: the-id `+
			`{"user":"bob","pick":11,"gift":false}`)
	e := buy.Expect
	equal(t, "expect", fmt.Sprint(e.Status, e.Headers, e.Contains, e.Matches, e.JSON, e.MinSize, *e.MaxSize, e.SHA256[0]),
		`201 [{Location }] [thanks] [order-\d+] [{order.total 9.5}] 10 2000 227`)
}

func TestFlagsOverrideTheFile(t *testing.T) {
	in := setup{url: "http://flag/base", files: map[string]string{"s.yaml": `
url: ${UNSET}
stages: 10s:5
timeout: 7s
assert: [p99<1s]
headers: {A: file, B: file, C: file}
requests:
  - {name: one, path: /1, headers: {a: "${UNSET}", c: ~}, body: "${UNSET}", expect: {status: 201, contains: x}}
  - {name: two, path: /2}
`}}
	in.flags = []string{
		"rps=3", "assert=max<2s", "header=A: flag", "body=b", "request=PATCH", "expect-status=204", "mix=one:4",
	}
	cfg := in.config(t)
	equal(t, "settings", fmt.Sprint(cfg.RPS, cfg.Stages, cfg.Timeout, cfg.Criteria.Asserts), "3 [] 7s [max<2s]")
	equal(t, "requests", describe(cfg.Requests...), "PATCH http://flag/base/1 A: flag B: file b")
	r := cfg.Requests[0]
	equal(t, "weight and expectations", fmt.Sprint(r.Weight, r.Expect.Status, r.Expect.Contains), "4 204 [x]")
	equal(t, "warnings", fmt.Sprint(cfg.Warnings), "[--assert replaced the scenario's gates, so they were not applied]")
}

func TestScenariosAsPeopleSaveThem(t *testing.T) {
	const clean = "dur: 60s\nmax-lag: 2s\nrequests:\n  - method: POST\n    path: /a\n    body: |\n      x\n      y\n"
	for name, yaml := range map[string]string{
		"clean":     clean,
		"BOM, CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":    "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"loose":     "---\n\nDur:   60  \nmax_lag: '2 s'\nrequests:\n- {method: post, path: a, body: \"x\\ny\\n\"}\n---\n",
		"anchors": "x-post: &post {method: POST, path: /b}\nmax-lag: 2s\nrequests:\n- {<<: *post, path: /a, body: " +
			"\"x\\ny\\n\"}\n",
	} {
		cfg := scenario(yaml).config(t)
		r := cfg.Requests[0]
		equal(t, name, fmt.Sprintf("%v %v %s %s %q", cfg.Duration, cfg.MaxLag, r.Class, r.URL, r.Body),
			`1m0s 2s POST /a http://h/a "x\ny\n"`)
		if r.Vary != nil {
			t.Errorf("%s: a request without values must stay on the prebuilt path", name)
		}
	}
}

func TestScenarioErrorsNameLineAndCause(t *testing.T) {
	for yaml, want := range map[string]string{
		"":                 "s.yaml: the file is empty",
		"- a":              "want keys with values",
		"rps: 1\n\tdur: 2": "line 2",

		"rps: 1\nduration: 2": `s.yaml: line 2: unknown key "duration" in the scenario: the nearest is "dur"`,

		"base_url: x":                           `the nearest is "url"`,
		"requests:\n- path: /\n  wieght: 2":     `line 3: unknown key "wieght" in a request: the nearest is "weight"`,
		"expect:\n  staus: 200":                 `line 2: unknown key "staus" in expect: the nearest is "status"`,
		"max-lag: 1\nmax_lag: 2":                "line 2: max_lag: already given on line 1",
		"later: 1\nversion: 2":                  "line 2: version: this is the file's format",
		"rps: 1\n---\nrps: 2":                   "second YAML document",
		"rps:":                                  "line 1: rps: the value is missing",
		"rps: [1]":                              "want a single value",
		"rps: .inf":                             "not a number",
		"dur: -5":                               "negative",
		"requests: []":                          "the list is empty",
		"requests:\n- {name: a}\n- {name: a}":   "line 3: two requests are named a",
		"requests:\n- weight: 0":                "more than zero",
		"requests:\n- path: http://u:hunter2@h": "want a path",
		"requests:\n- body: a\n  json: {}":      "line 3: json: the request already has a body",
		"requests:\n- body: {a: 1}":             "use the key json",
		"requests:\n- json: {zip: 01234}":       "quote it",
		"requests:\n- json:\n    a: {{id}}":     "line 3: put a value that begins with {{ in quotes",
		"requests:\n- body-file: none":          "line 2: body-file: open",
		"requests:\n- path: /{{uuid}}":          "line 2: {{uuid}} is not a value",
		"requests:\n- path: /{{random 9 1}}":    "LOW HIGH",
		"requests:\n- path: /{{data.a}}":        "needs a data file",
		"headers:\n  A: ${UNSET}":               "line 2: the environment variable UNSET is unset",
		"headers:\n  A: ${bad name}":            "a variable is ${NAME}",
		"headers:\n  A: ${LINES}":               "line 2: the value of A holds a line break",
		"deploy: ./d ${UNSET}":                  "UNSET is unset",
		"cacert: ${SECRET}":                     "once its variables are filled in",
		"expect: {matches: '(${SECRET}'}":       "once its variables are filled in",
		"expect: {contains: '{{id}}'}":          "only in a request's path, headers or body",
		"expect-version: ${SECRET}":             "may be shown in outputs",
		"requests:\n- name: ${SECRET}":          "may be shown in outputs",
	} {
		in := scenario(yaml)
		in.env = map[string]string{"SECRET": "hunter2", "LINES": "hunter2\r\nB: c"}
		in.refuses(t, want)
	}
}

func TestScenarioLimits(t *testing.T) {
	bomb := "x-0: &a0 [lol]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	large := "x-a: &a " + strings.Repeat("a", 1<<17)
	scenario(bomb).refuses(t, "aliases written out")
	scenario(large+"\nx-b: ["+strings.Repeat("*a,", 1000)+"]").refuses(t, "aliases written out")
	scenario("x-a: &a [*a]").refuses(t, "nested deeper")
	scenario("x-a: "+strings.Repeat("[", 100)+strings.Repeat("]", 100)).refuses(t, "nested deeper")
	scenario("x-a: "+strings.Repeat("[", 1<<19)).refuses(t, "depth")
	scenario(strings.Repeat("#", 1<<20+1)).refuses(t, "over the limit of 1 MiB")
	scenario("requests:\n"+strings.Repeat("- path: /\n", 101)).refuses(t, "the limit is 100")
}

func TestEveryFileReadIsListed(t *testing.T) {
	in := scenario("data: d.csv\nrequests:\n- {path: '/{{data.a}}', body-file: b}")
	in.files["d.csv"], in.files["b"], in.files["h"], in.flags = "a\n1", "{{id}}", "A: b", []string{"header=@DIR/h"}
	s, plan, err := in.load(t)
	var got []files.File
	for _, file := range s.Files.Read {
		got = append(got, files.File{Flag: file.Flag, Path: filepath.Base(file.Path)})
	}
	equal(t, "files", fmt.Sprint(got, err), "[{header h} {scenario s.yaml} { b} { d.csv}] <nil>")
	equal(t, "a warning that body-file is no template",
		strings.Contains(fmt.Sprint(plan.Load.Warnings), "body-template"), true)
}

func TestABulkTemplateLoads(t *testing.T) {
	const rows = 60_000
	in := scenario("requests:\n- body-template: t\n")
	in.files["t"], in.env = strings.Repeat("${KIND},{{seq}},$${,{{id}}\n", rows), map[string]string{"KIND": "order"}
	_, plan, err := in.load(t)
	if err != nil {
		t.Fatal(err)
	}
	body := plan.Load.Requests[0].Vary(loadgen.Turn{Seq: 7, Nth: 7, ID: "an-id"}).Body
	equal(t, "rows", strings.Count(string(body), "order,7,${,an-id\n"), rows)
}

func TestTemplatesThatWouldFillMemoryAreRefused(t *testing.T) {
	testkit.LongAndSerial(t)
	in := scenario("requests:\n" + strings.Repeat("- body-template: t\n", 10))
	in.files["t"] = strings.Repeat("{{id}}", 100_001)
	in.refuses(t, "than the limit of 1,000,000 in all")
	in.files["t"] = strings.Repeat("${LARGE}", 200)
	in.env = map[string]string{"LARGE": strings.Repeat("x", 100<<10)}
	in.refuses(t, "over the limit of 128 MiB")
}

func TestDeployKeys(t *testing.T) {
	in := scenario(`{version-url: /info, version-regex: 'v(\d+)', expect-change: true, instance-field: $.pid,
  instance-header: '', skip: type, follow: ["tail -F ${LOG}", events]}`)
	in.env = map[string]string{"LOG": "hunter2"}
	_, plan, err := in.load(t)
	cfg := plan.Load
	equal(t, "keys", fmt.Sprintln(cfg.VersionURL, cfg.Rules.VersionRegex, cfg.Criteria.ExpectChange,
		cfg.Rules.InstanceField,
		cfg.Rules.InstanceHeader == "", cfg.Rules.Skip, cfg.Criteria.Follows, plan.FollowDir != "", err),
		"/info v(\\d+) true pid true type [tail -F ${LOG} events] true <nil>\n")
}
