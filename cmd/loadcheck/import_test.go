package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// asArrived describes a request without what differs between any two clients.
func asArrived(r recorded, line string) string {
	header := r.header.Clone()
	header.Del("X-Request-Id")
	if !strings.Contains(line, " -A ") {
		header.Del("User-Agent")
	}
	header.Del("Expect")
	header.Del("Content-Length") // a form's depends on its boundary
	text := fmt.Sprintf("%s %s\n%q\n%q", r.method, r.target, header, r.body)
	if _, boundary, ok := strings.Cut(header.Get("Content-Type"), "boundary="); ok {
		text = strings.ReplaceAll(text, boundary, "BOUNDARY")
	}
	return text
}

func TestImportSendsWhatCurlSends(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl", "apt-get install curl")
	testkit.Need(t, "bash", "install bash")
	for i, line := range []string{
		// As Chromium, Firefox and Postman write them.
		"curl 'URL/a?b\\[\\]=1&c=%7B' \\\n  -H 'accept: application/json' \\\n  -b 'sid=abc; t=1' \\\n" +
			"  -H 'content-type: application/json' \\\n  --data-raw $'{\"a\":\"it\\'s \\u0021 ${HOME} {{id}}\\\\n\"}'",
		`curl 'URL/a' --globoff -X PUT -H 'Accept-Encoding: gzip' -H 'X-Empty;' -H 'Accept:' --data-raw 'a='\''1'\'''`,
		"curl --location --request PATCH 'URL/a' \\\n--header 'Authorization: Bearer abc' \\\n" +
			"--data '{\n\t\"a\": 1\n}'",
		`curl --location 'URL/a' --form 'a="1"' --form 'f=@"note.txt"' --form-string 'b=@c'`,
		// As people write them.
		`curl -sSu ann:p%/w -XDELETE URL/a/./b/../c#part`,
		`curl -sI -A probe -e URL/from -r 0-9 URL`,
		`curl -G URL/a?x=1 -d y=2 --data-urlencode 'q=a b&c'`,
		`curl URL/a?x=1 --url-query 'z=a b' --url-query +w=%41`,
		`curl URL -d a=1 -d @note.txt --data-urlencode n@note.txt`,
		`curl URL -d @note.txt`,
		`curl URL --data-binary @note.txt -H 'Content-Type:' -H 'X-Two: 1' -H 'X-Two: 2' -H 'Host: other.test'`,
		`curl URL/up/ -T note.txt`,
		`curl URL --json "{\"who\": \"$WHO\"}" --oauth2-bearer abc`,
		"curl URL -d @- <<END\na=$WHO\n&b=\\$2\nEND",
		`curl -X POST URL -d ''`,
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			server := newRecorder(t, func(w http.ResponseWriter, _ recorded) { w.WriteHeader(http.StatusNoContent) })
			line := strings.ReplaceAll(line, "URL", server.URL)
			dir := folderWith(t, map[string]string{"line.sh": line + "\n", "note.txt": "one\ntwo\n"})
			result := typedIn(t, dir, `bash line.sh >/dev/null && loadcheck import line.sh >s.yaml && cat s.yaml &&
				loadcheck --scenario s.yaml --rps 20 --dur 50ms --max-lag 1m -q >/dev/null`,
				"WHO=ann", "TOKEN=abc", "PASSWORD=p%/w", "COOKIE=sid=abc; t=1", "no_proxy=*", "CURL_HOME="+dir)
			seen := server.seen()
			if result.Code != 0 || len(seen) != 2 {
				t.Fatalf("%s\nexit %d after %d requests: %s%s", line, result.Code, len(seen), result.Stdout,
					result.Stderr)
			}
			if got, want := asArrived(seen[1], line), asArrived(seen[0], line); got != want {
				t.Errorf("%s\ncurl sent\n%s\nand the scenario\n%s\nfrom\n%s", line, want, got, result.Stdout)
			}
		})
	}
}

func TestImportDoesNotRepeatACommandGivenAsItsFile(t *testing.T) {
	t.Parallel()
	r := bin.Run(t, "import", "curl -u ann:s3cr3t http://a.test")
	if r.Code != 2 || !strings.Contains(r.Stderr, "loadcheck import -") || strings.Contains(r.Stderr, "s3cr3t") {
		t.Errorf("exit %d: %s", r.Code, r.Stderr)
	}
}

func TestFastAPIAcceptsWhatIsImportedFromItsDescription(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl", "apt-get install curl")
	got := typedIn(t, t.TempDir(), `curl -qsS --noproxy '*' "$URL/openapi.json" >api.json &&
		loadcheck import api.json --origin "$URL" --writes >s.yaml && loadcheck --scenario s.yaml --once`,
		"URL="+startPython(t, "fastapi", "testdata/fastapi_shop.py"), "TOKEN=t0ken")
	if got.Code != 0 || strings.Count(got.Stdout, "200 OK") != 4 ||
		!strings.Contains(got.Stderr, "GET /users/{name} (name)") {
		t.Errorf("got %+v", got)
	}
}
