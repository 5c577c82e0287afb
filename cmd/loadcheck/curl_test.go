package main_test

import (
	"fmt"
	"mime"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// comparable describes a request without what differs from one client or one
// sending to the next: its id, the client's name and a form's boundary.
func (r recorded) comparable() string {
	header := r.header.Clone()
	header.Del("X-Request-ID")
	header.Del("Expect")
	if agent := header.Get("User-Agent"); strings.HasPrefix(agent, "curl/") || strings.HasPrefix(agent, "loadcheck/") {
		header.Set("User-Agent", "default")
	}
	if cookies := header.Get("Cookie"); cookies != "" { // older curls leave out the space
		header.Set("Cookie", strings.ReplaceAll(cookies, "; ", ";"))
	}
	_, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if params["boundary"] == "" {
		return fmt.Sprintf("%s %s %v %q", r.method, r.target, header, r.body)
	}
	header.Del("Content-Length")
	text := fmt.Sprintf("%s %s %v %q", r.method, r.target, header, r.body)
	return strings.ReplaceAll(text, params["boundary"], "BOUNDARY")
}

func TestCurlsFlagsSendWhatCurlSends(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl", "apt install curl")
	server := newRecorder(t, nil)
	dir := folderWith(t, map[string]string{
		"lines": "a=1\r\n&b=2 3\n", "up/pic.PNG": "\x89PNG\x00\r\n", "a,b.bin": "x", "note.txt": "hi\n",
		"jar": "# Netscape HTTP Cookie File\n\n#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tabc\n" +
			"127.0.0.1\tFALSE\t/other\tFALSE\t0\tpath\tno\n127.0.0.1\tFALSE\t/\tFALSE\t1\texpired\tno\n" +
			".example.com\tTRUE\t/\tFALSE\t0\thost\tno\n",
	})
	for _, flags := range []string{
		`-d a=1 --data 'b=2 3' --data-raw @c -d @lines --data-binary @lines`,
		`-d '{"a": "${B}{{id}}"}' -H 'Content-Type: application/json' -X PUT`,
		`-d ''`,
		`--data-urlencode 'q=a b&c=é~*' --data-urlencode '=x=y' --data-urlencode 'x y' --data-urlencode f@lines`,
		`-F a=b -F 'pic=@up/pic.PNG' -F 'text=<note.txt' -F 'raw=@lines' --form-string 's=@a;type=b'`,
		`-F 'f=@note.txt;type=text/x;filename=n.md' -F 'q="a; \"b\""' -F 'c=@"a,b.bin"' -F 'n"= pad '`,
		`-F 'j={"a":1};type=application/json;charset=utf-8' -H 'Content-Type: multipart/form-data' -X PATCH`,
		`-u 'ann@x:p:w /%é' -A 'Mozilla/5.0 (X11)' -b 'a=1; b=2' --cookie c=3`,
		`--user ann: --user-agent '' --head -b jar`,
		`-u a:b -A one -b a=1 -H 'Authorization: Bearer t' -H 'User-Agent: two' -H 'Cookie: b=2'`,
	} {
		before := len(server.seen())
		curl := typedIn(t, dir, "curl -qsS --noproxy '*' "+flags+" "+server.URL+"/p?q=1")
		ours := typedIn(t, dir, patientRun+"--dur 1ms "+flags+" "+server.URL+"/p?q=1")
		seen := server.seen()[before:]
		if len(seen) != 2 {
			t.Errorf("%s:\ncurl: %+v\nours: %+v", flags, curl, ours)
		} else if want, got := seen[0].comparable(), seen[1].comparable(); got != want {
			t.Errorf("%s:\ncurl sent %s\n  we sent %s", flags, want, got)
		}
	}
}
