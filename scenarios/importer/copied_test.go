package importer_test

import (
	"fmt"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"regexp"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/scenarios/importer"
)

// forCmd quotes an argument as "Copy as cURL (cmd)" does. Firefox also escapes some characters for PowerShell.
func forCmd(text string, firefox bool) string {
	text = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	text = regexp.MustCompile("[^a-zA-Z0-9\\s_\\-:=+~'/.,?;()*`]").ReplaceAllString(text, "^$0")
	if firefox {
		text = regexp.MustCompile("[`$]").ReplaceAllString(text, `\$0`)
	}
	text = regexp.MustCompile(`%(\w)`).ReplaceAllString(text, "%^$1")
	return `^"` + regexp.MustCompile(`\r?\n`).ReplaceAllString(text, "^\n\n") + `^"`
}

func TestACommandForCmdSendsWhatTheBrowserSent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{`\n`, `\`, `"`, "$id", "`", "é", "%PATH%", "&", "^", " ", "\n", "{", "'", "|"}
	for i := range 200 {
		body := "a"
		for range 1 + random.IntN(6) {
			body += pieces[random.IntN(len(pieces))]
		}
		firefox, between := i%2 == 0, []string{" ", " ^\n  "}[i/2%2]
		command := "curl --url " + forCmd("http://a.test/?a=1&b", firefox) + between + "--data-raw " + forCmd(body, firefox)
		if got := importText(t, command, importer.Options{}).config.Requests[0]; string(got.Body) != body ||
			got.URL != "http://a.test/?a=1&b" {
			t.Fatalf("%q became %q to %s, from\n%s", body, got.Body, got.URL, command)
		}
	}
	const form = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--b--"
	importText(t, `C:\>curl ^"a.test^" -H ^"Content-Type: multipart/form-data; boundary=b^" -d `+forCmd(form, false),
		importer.Options{}).want(t, []string{"1 POST http://a.test/ " + form}, "CRLF")
	importText(t, `curl a.test -H 'Content-Type: application/json' --data-raw $'"caf\xe9 \u20ac"'`,
		importer.Options{}).want(t, []string{`1 POST http://a.test/ "café €"`}, "as Firefox copies them")
}

func TestCommandsAreFoundInProseAndSessions(t *testing.T) {
	for text, note := range map[string]string{
		"# Ann's API\n\ncurl is what you'll need (or `curl -I a.test`).\n\n```sh\nexport BASE=a.test\n" +
			"curl $BASE/1\n```\n\n```json\n{\"it's\": (1}\n```\n" +
			"1. Then:\n   ~~~\n   curl a.test/2 \\\n     -d 'a\nb'\n   ~~~\n" +
			"curl a.test/3": "the first is on line 3",
		"It's simple:\n\n    curl a.test/1\n\nThat's all, or\n\n    curl a.test/2 -d 'a\nb'\n    curl a.test/3": "",
		"ann@box:~/app$ curl -v a.test/1\n> GET /1 HTTP/1.1\n< HTTP/1.1 200 OK\n<p>it's (ok\n" +
			"(venv) [ann@box app]# curl a.test/2 \\\n> -d 'a\n> b' | jq .\ncurl: (7) Couldn't connect\n" +
			"ann@mac app % tail log\n- - - [] \"GET /log HTTP/1.1\" 200 1\n❯ curl a.test/3\n": "not a script",
		"$ curl a.test/1\nok\n$ curl a.test/2 --data-raw \"a\nb\"\n$ cat <<END | wc\n> it's\n> END\n% curl a.test/3": "",
	} {
		importText(t, text, importer.Options{}).want(t,
			[]string{"1 GET http://a.test/1", "1 POST http://a.test/2 a\nb", "1 GET http://a.test/3"}, note)
	}
	_, err := importer.Import(strings.NewReader("It's so:\n```\ncurl a.test\ncurl 'a.test\n```"), importer.Options{})
	if !strings.Contains(fmt.Sprint(err), "line 4") {
		t.Errorf("got %v, which does not blame the broken command", err)
	}
}

// harOf has a POST for each text, which is the rest of its request's fields.
func harOf(requests ...string) string {
	for i, fields := range requests {
		requests[i] = `{"request": {"method": "POST", "url": "http://a.test/", ` + fields + `}, "response": {"status": 200}}`
	}
	return `{"log": {"entries": [` + strings.Join(requests, ",") + `]}}`
}

func TestAHARsRequestsAreMergedOnlyWithANote(t *testing.T) {
	with := func(action, cookie string) string {
		return fmt.Sprintf(`"headers": [{"name": "X-Action", "value": %q}, {"name": "Cookie", "value": %q}]`, action, cookie)
	}
	har := harOf(with("a", "c=1"), with("b", "c=1"), with("c", "c=1"), with("a", "c=2"))
	importText(t, har, importer.Options{}).want(t,
		[]string{"2 POST http://a.test/", "1 POST http://a.test/", "1 POST http://a.test/"}, "cookies or Referer were merged")
}

func TestAHARsUploads(t *testing.T) {
	got := importText(t, harOf(
		`"postData": {"mimeType": "multipart/form-data", "params": [{"name": "a", "value": "1"},
			{"name": "f", "fileName": "f.txt", "value": "hi"}]}`,
		`"postData": {"mimeType": "multipart/form-data; boundary=b", "params": [{"name": "f", "fileName": "f.png"}]}`,
		`"postData": {"mimeType": "multipart/form-data; boundary=b",
			"text": "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.png\"\r\n\r\n\r\n--b--\r\n"}`,
	), importer.Options{})
	r := got.config.Requests[0]
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	form, err := multipart.NewReader(strings.NewReader(string(r.Body)), params["boundary"]).ReadForm(1 << 10)
	if err != nil || len(got.config.Requests) != 1 || form.Value["a"][0] != "1" || form.File["f"][0].Size != 2 ||
		!strings.Contains(got.notes, "2 requests: the browser did not save an uploaded file") {
		t.Errorf("%v, from\n%s%s", err, got.scenario, got.notes)
	}
}

func TestALogsRouteAcceptsOnlyTheRedirectThatIsUsualForIt(t *testing.T) {
	var log strings.Builder
	for _, line := range []string{"/a 301", "/a 200", "/a 200", "/a 200", "/b/1 301", "/b/2 200", "/b/3 200", "/c 308"} {
		target, status, _ := strings.Cut(line, " ")
		fmt.Fprintf(&log, "- - - [] \"GET %s HTTP/1.1\" %s 1\n", target, status)
	}
	got := importText(t, log.String(), importer.Options{})
	r := got.config.Requests
	if !r[0].Expect.Status.IsZero() || !r[1].Expect.Status.IsZero() || r[2].Expect.Status.String() != "2xx,308" ||
		!strings.Contains(got.notes, "mostly redirected") {
		t.Errorf("got\n%s%s", got.scenario, got.notes)
	}
}

func TestALogsHostsAndStreamsStayApart(t *testing.T) {
	const log = `a.test:443 ::1 - - [] "GET /a HTTP/1.1" 200 1
b.test:80 ::1 - - [] "GET /b HTTP/1.1" 200 1
a.test 10.0.0.1 - - [] "GET /a HTTP/1.1" 200 1
{"host": "a.test", "method": "GET", "uri": "/a", "args": "", "status": "200"}
{"request": {"method": "GET", "host": "a.test", "uri": "/e", "tls": {}}, "status": 200, ` +
		`"resp_headers": {"Content-Type": ["text/event-stream; charset=utf-8"]}}`
	importText(t, log, importer.Options{Origin: "https://a.test"}).want(t, []string{"1 GET https://a.test/a"},
		"1 request: to http://b.test", "1 request: WebSockets or event streams")
}
