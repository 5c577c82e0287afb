package importer_test

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/scenarios/importer"
)

// imported is a scenario that has been seen to load, with each variable set to its own name in lower case.
type imported struct {
	scenario, notes string
	config          loadgen.Config
}

var variable = regexp.MustCompile(`(?:^|[^$])\$\{(\w+)\}`)

var commentedOut = regexp.MustCompile(`(?m)^  # .*`)

func importText(t *testing.T, input string, options importer.Options) imported {
	t.Helper()
	if options.Routes == 0 {
		options.Routes = 20
	}
	result, err := importer.Import(strings.NewReader(input), options)
	if err != nil {
		t.Fatalf("%v, from\n%.300s", err, input)
	}
	return load(t, result)
}

func load(t *testing.T, result importer.Result) imported {
	t.Helper()
	got := imported{scenario: string(result.Scenario), notes: strings.Join(result.Notes, "\n")}
	for _, match := range variable.FindAllStringSubmatch(got.scenario, -1) {
		value := strings.ToLower(match[1])
		if strings.HasSuffix(value, "url") {
			value = "http://" + value
		}
		t.Setenv(match[1], value)
		isSent := strings.Contains(commentedOut.ReplaceAllString(got.scenario, ""), match[0])
		if isSent && !strings.Contains(got.notes, match[1]+" (") {
			t.Errorf("nothing says to set %s in %q", match[1], got.notes)
		}
	}
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	err := os.WriteFile(path, result.Scenario, 0o600)
	if err == nil {
		got.config, err = scenarios.Load(path)
	}
	if err != nil {
		t.Fatalf("%v, in\n%s", err, got.scenario)
	}
	return got
}

// requests describes each by its weight, method, URL and body.
func (i imported) requests() (lines []string) {
	for _, r := range i.config.Requests {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%d %s %s %s", max(1, r.Weight), cmp.Or(r.Method, "GET"),
			r.URL, r.Body)))
	}
	return lines
}

func (i imported) want(t *testing.T, requests []string, notes ...string) {
	t.Helper()
	if got := i.requests(); !slices.Equal(got, requests) {
		t.Errorf("got  %q\nwant %q\nfrom\n%s", got, requests, i.scenario)
	}
	for _, note := range notes {
		if !strings.Contains(i.notes, note) {
			t.Errorf("no note says %q:\n%s", note, i.notes)
		}
	}
	if all := i.scenario + i.notes; strings.Contains(strings.ToLower(all), "s3cr3t") {
		t.Errorf("a credential is in\n%s", all)
	}
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestCurlAsPeopleWriteIt(t *testing.T) {
	for _, c := range []struct{ input, want, note string }{
		{"```sh\n$ curl -s a.test/x \\ \r\n  -d a=1 | jq .\n```\n", "POST http://a.test/x a=1",
			"only its curl commands"},
		{"BASE=https://a.test:443\nexport ID=7\ncurl \"$BASE/u/$ID\"", "GET https://a.test/u/7", ""},
		{`curl "$API_URL/u/$WHO?n=${N:-5}"`, "GET http://api_url/u/who?n=5", "API_URL (as in the commands)"},
		{`curl a.test -d "at=$(touch ran)&p=\$$PRICE"`, "POST http://a.test/ at=output&p=$price", "was not run"},
		{"curl a.test --json @- <<'END'\n{\"a\": \"$b\"}\nEND\n", `POST http://a.test/ {"a": "$b"}`, ""},
		{`curl a.test/sign-out`, "GET http://a.test/sign-out", "seems to log out"},
		{`curl "$URL"`, "GET http://url/", ""},
		{`curl -L --retry 3 a.test`, "GET http://a.test/", "--retry cannot be honoured"},
		{`curl -sSo out --location-trusted a.test`, "GET http://a.test/", "became redirects: follow"},
		{`curl a.test/?a=1&b=2`, "GET http://a.test/?a=1", "put the URL in quotes"},
		{"curl a.test/1; curl b.test; curl a.test/1", "GET http://a.test/1", "1 request: to http://b.test"},
		{
			"curl ^\"https://a.test/?a=1^&b=^%^41^\" ^\n  -H ^\"content-type: application/json^\" ^\n" +
				"  --data-raw ^\"^{^\\^\"a^\\^\":^\\^\"b c^\\^\"^}^\"",
			`POST https://a.test/?a=1&b=%41 {"a":"b c"}`, "",
		},
	} {
		importText(t, c.input, importer.Options{}).want(t, []string{"1 " + c.want}, c.note)
	}
	if _, err := os.Stat("ran"); err == nil {
		t.Error("a command was run")
	}
}

func TestCredentialsBecomeVariables(t *testing.T) {
	const jwt = "eyJhbGciOiJIUzI1NiJ9.s3cr3ts3cr3t.c2ln"
	for _, c := range [][2]string{
		{`-u ann:s3cr3t a.test`, "GET http://ann:password@a.test/"},
		{`-u s3cr3t: a.test`, "GET http://api_key:@a.test/"},
		{`http://ann:s3cr3t@a.test`, "GET http://ann:password@a.test/"},
		{`'a.test/?apiKey=s3cr3t&keyword=x&author=y'`, "GET http://a.test/?apiKey=api_key&keyword=x&author=y"},
		{`'a.test/a;jsessionid=s3cr3t'`, "GET http://a.test/a;jsessionid=jsessionid"},
		{`a.test/reset/s3cr3t0123456789ab`, "GET http://a.test/reset/path_token"},
		{`'a.test/?next=%2Fa%3Ftoken%3Ds3cr3t'`, "GET http://a.test/?next=next"},
		{`a.test/` + jwt, "GET http://a.test/token"},
		{`-H 'Authorization: Bearer s3cr3t-12' a.test/s3cr3t-12`, "GET http://a.test/token"},
		{`-b 'sid=s3cr3t-12; a=b' -H 'X-Api-Key: s3cr3t' -e 'http://a.test/?token=s3cr3t2' a.test/s3cr3t-12`,
			"GET http://a.test/sid"},
		{`-x ann:s3cr3t@proxy.test:3128 -H 'Authorization: s3cr3t1' a.test`, "GET http://a.test/"},
		{`a.test -d 'user%5Bpassword%5D=s3cr3t%21&pwd=s3cr3t&n=1'`,
			"POST http://a.test/ user%5Bpassword%5D=user_password&pwd=secret&n=1"},
		{`a.test --json '{"a": {"password": "s3cr3t\""}, "max_tokens": 4096}'`,
			`POST http://a.test/ {"a": {"password": "password"}, "max_tokens": 4096}`},
		{`a.test --json '{"query": "login(password: \"s3cr3t\")"}'`,
			`POST http://a.test/ {"query": "login(password: \"password\")"}`},
		{`a.test -H 'Content-Type: text/xml' -d '<a><w:Password t="1">s3cr3t</w:Password></a>'`,
			`POST http://a.test/ <a><w:Password t="1">password</w:Password></a>`},
	} {
		importText(t, "curl "+c[0], importer.Options{}).want(t, []string{"1 " + c[1]})
	}
	for _, script := range []string{
		"TOKEN=s3cr3t\ncurl -H \"X-A: $TOKEN\" a.test/1 a.test/2", "curl -u a:s3cr3t a.test/1\ncurl a.test/2",
	} {
		importText(t, script, importer.Options{}).want(t, []string{"1 GET http://a.test/1", "1 GET http://a.test/2"})
	}
	if form := importText(t, `curl -F password=s3cr3t -F n=1 a.test`,
		importer.Options{}); strings.Contains(form.scenario, "s3cr3t") {
		t.Error(form.scenario)
	}
}

func TestTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"$", "{", "}", "${HOME}", "{{id}}", "{{ data.x }}", "\n", " ", "\t", "#", ": ", "- ", `"`, `\`,
		"é", "\x1b[2J", "null",
		"&a", "*a", "!!", "1", "\u2028", "\u202e", "---", "|",
	}
	for range 200 {
		var body string
		for range 1 + random.IntN(6) {
			body += pieces[random.IntN(len(pieces))]
		}
		har := fmt.Sprintf(`{"log":{"entries":[{"request":{"method":"POST","url":"http://a.test/",`+
			`"postData":{"text":%s}},`+
			`"response":{"status":200}}]}}`, strings.ReplaceAll(fmt.Sprintf("%q", body), `\x1b`, `\u001b`))
		got := importText(t, har, importer.Options{})
		if r := got.config.Requests[0]; string(r.Body) != body || r.Vary != nil ||
			strings.Contains(got.scenario, "\x1b") {
			t.Fatalf("%q became %q in\n%s", body, r.Body, got.scenario)
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	for input, want := range map[string]string{
		" \n":                                 "it is empty",
		"hello":                               "not curl commands, a HAR file, an OpenAPI description, or",
		"openapi: 3.0.0\n":                    "no request is left",
		"GET http://a.test/\n":                "--targets",
		"Invoke-WebRequest -Uri a":            "Copy as cURL",
		"curl 'a.test/s3cr3t":                 "line 1, column 6: a shell could not read this: a quote is not closed",
		"curl -H “A: b” a.test":               "a word processor",
		"curl a.test\n  -H 'A: b'":            "line 2: it begins with a flag",
		"curl a.test -H":                      "--header needs a value",
		"curl -s":                             "has no URL",
		"curl ftp://a.test":                   "not http or https",
		"curl a.test/{1..999999999}":          "put it in quotes",
		"curl a.test/$((1+1))":                "only a running shell",
		"curl a.test/${A%b}":                  "can only be $NAME",
		"cat f | curl a.test -d @-":           "standard input is not known",
		`curl a.test -d "$BODY"`:              "the whole body is a variable",
		`curl a.test --data-raw $'\xff\x01'`:  "the body is not text",
		"curl '{{base}}/a'":                   "Postman",
		"curl " + strings.Repeat("$(", 1e5):   "nested too deeply",
		`{"log":{"entries":[{"request":{"url`: "cut short after 0 requests",
		`{"log":{"entries":[]}}`:              "no request is left",
		`{"log":{"entries":[{"request":7}]}}`: "entry 1:",
		`- - - [] "POST /a HTTP/1.1" 200 1`:   "--writes keeps them",
	} {
		_, err := importer.Import(strings.NewReader(input), importer.Options{Routes: 20})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%.60q: got %v, want %q", input, err, want)
		}
	}
}

func TestHAR(t *testing.T) {
	const shop = "https://shop.test"
	har := sample(t, "session.har")
	got := importText(t, har, importer.Options{})
	got.want(t, []string{
		"1 GET " + shop + "/", "2 GET " + shop + "/api/items?page=1",
		"1 POST " + shop + "/login name=ann+lee&password=password",
	}, "2 requests: static files", "3 requests: to https://stats.test", "1 request: failed", "--stream", "holds writes")
	first, login := got.config.Requests[0], got.config.Requests[2]
	if len(first.Header) != 2 || first.Header.Get("Cookie") != "cookie" || login.Expect.Status.String() != "2xx,302" {
		t.Errorf("got\n%s", got.scenario)
	}
	if got := importText(t, har, importer.Options{Static: true}); len(got.config.Requests) != 5 {
		t.Errorf("with static files, got %q", got.requests())
	}
	importText(t, har, importer.Options{Origin: "https://stats.test/"}).want(t,
		[]string{"1 GET https://stats.test/hit"})
}

func TestAccessLogs(t *testing.T) {
	formats := map[string]string{
		"common":   `::1 - ann [02/Jan/2026:03:04:05 +0000] "%s %s HTTP/1.1" %d 12`,
		"combined": `web-1 | 10.0.0.1 - - [02/Jan/2026:03:04:05 +0000] "%s %s HTTP/2.0" %d - "-" "a \"b\" {c}"`,
		"caddy": `{"logger":"http.log.access","request":{"method":"%s","host":"a.test",` +
			`"uri":"%s","tls":{}},"status":%d}`,
		"traefik": `{"RequestAddr":"a.test:443","RequestMethod":"%s","RequestPath":"%s",` +
			`"RequestScheme":"https","DownstreamStatus":%d}`,
		"vhost_combined": `a.test:443 10.0.0.1 - - [02/Jan/2026:03:04:05 +0000] "%s %s HTTP/1.1" %d 12 "-" "-"`,
		"alb": `h2 2026-01-02T03:04:05.1Z app/lb/50dc 10.0.0.1:2817 10.0.0.2:80 0.000 0.001 0.000 %[3]d - 34 366 ` +
			`"%[1]s https://a.test:443%[2]s HTTP/2.0" "curl/8" - - arn "Root=1" "a.test" "-" 0`,
		"nginx":          `{"time":"x","request":"%s %s HTTP/1.1","status":"%d","host":"_"}`,
		"nginx by parts": `{"request_method":"%s","request_uri":"%s","status":%d,"http_host":"a.test","scheme":"https"}`,
	}
	for name, format := range formats {
		var log strings.Builder
		add := func(count int, method, target string, status int) {
			for i := range count {
				fmt.Fprintf(&log, format+"\n", method, strings.ReplaceAll(target, "N", fmt.Sprint(i)), status)
			}
		}
		log.WriteString("starting\n")
		add(400, "GET", "/users/N", 200)
		log.WriteString(strings.Repeat("x", 100_000) + "\n")
		add(100, "GET", "/users/42", 200)
		add(100, "GET", "/users/0", 502)
		add(300, "GET", "/feed?token=s3cr3tN", 304)
		add(100, "HEAD", "/old", 301)
		add(900, "GET", "/wp-login.php", 404)
		add(900, "GET", "/app.3f9a8b7c.js", 200)
		add(1000, "POST", "/orders", 201)
		add(500, "GET", "/users/100%", 200)
		add(1, "GET", "/rare", 200)
		importText(t, log.String(), importer.Options{Origin: "https://a.test", Routes: 3}).want(t, []string{
			"60 GET https://a.test/users/42", "30 GET https://a.test/feed?token=token", "10 HEAD https://a.test/old",
		}, "1,000 requests: not GET or HEAD", "900 requests: answered with 4xx",
			"1 request: not among", "Skipped 2 lines")

		var compressed strings.Builder
		w := gzip.NewWriter(&compressed)
		_, _ = io.WriteString(w, log.String())
		_ = w.Close()
		got := importText(t, compressed.String(), importer.Options{Writes: true})
		origin := map[bool]string{true: "https://a.test",
			false: "http://target_url"}[strings.Contains(format, "a.test")]
		if got.requests()[0] != "50 POST "+origin+"/orders" || got.config.Requests[1].Class != "GET /users/*" {
			t.Errorf("%s: got\n%s", name, got.scenario)
		}
	}
}

func TestLinesMayEndInAnyWay(t *testing.T) {
	for _, file := range []string{
		"curl \\\n a.test/1\ncurl a.test/2\n",
		"- - - [] \"GET http://a.test/1 HTTP/1.1\" 200 1\n- - - [] \"GET http://a.test/2 HTTP/1.1\" 200 1",
	} {
		want := importText(t, file, importer.Options{}).scenario
		for _, end := range []string{"\r", "\r\n"} {
			got := importText(t, "\ufeff"+strings.ReplaceAll(file, "\n", end), importer.Options{}).scenario
			if got != want || !strings.Contains(got, " 2 ") {
				t.Errorf("with %q, got\n%s", end, got)
			}
		}
	}
}

func TestALogOfCountlessRoutesKeepsTheBusyOnes(t *testing.T) {
	var log strings.Builder
	letters := strings.NewReplacer("0", "a", "1", "b", "2", "c", "3", "d", "4", "e", "5", "f", "6", "g", "7", "h", "8",
		"i", "9", "j")
	for i := range 12_000 {
		name := letters.Replace(fmt.Sprint(i))
		for _, target := range []string{"/blog/" + name, "/" + name + "/once", "/"} {
			fmt.Fprintf(&log, "- - - [] \"GET %s HTTP/1.1\" 200 1\n", target)
		}
	}
	got := importText(t, log.String(), importer.Options{Routes: 2})
	if r := got.config.Requests; r[0].Class != "GET /" || r[1].Class != "GET /blog/*" || r[0].Weight != r[1].Weight {
		t.Errorf("got\n%s", got.scenario)
	}
}

func FuzzWhatIsPrintedLoads(f *testing.F) {
	f.Add(`curl -u a:b 'http://a.test/?q={{id}}' -H 'A: ${B}' -d "x=$Y"`)
	f.Add(`- - - [] "GET /a/1/%zz\x22 HTTP/1.1" 200 1` + "\n" + `- - - [] "GET /{{a}}/11?b HTTP/1.1" 302 1`)
	f.Add(sample(f, "session.har"))
	f.Add(sample(f, "shop.openapi.yaml"))
	f.Add(sample(f, "shop.swagger.json"))
	namesFile := regexp.MustCompile(`(?m)^ *(body-file|cacert|cert|key|resolve|proxy|unix-socket):`)
	f.Fuzz(func(t *testing.T, input string) {
		if strings.Contains(input, "@/") || strings.Contains(input, "</") {
			t.Skip() // it would read this machine's files
		}
		result, err := importer.Import(strings.NewReader(input), importer.Options{Routes: 20})
		if err == nil && !namesFile.Match(result.Scenario) && !strings.Contains(input, "curl $") {
			load(t, result)
		}
	})
}
