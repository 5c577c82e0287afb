package validate_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/sha256"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	v "github.com/loadcheck/loadcheck/validate"
)

const isJSON = "Content-Type: application/json"

func inspect(rules v.Rules, expect v.Expect, status int, body string, headers ...string) v.Result {
	in := v.NewChecker(rules, nil).NewInspector()
	in.Begin("id-1", &expect)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		in.Header([]byte(name), []byte(value))
	}
	for part := range slices.Chunk([]byte(body), 1000) {
		_, _ = in.Write(part)
	}
	return in.Finish(status)
}

func TestStandardChecks(t *testing.T) {
	const all = v.CheckID | v.CheckVersion | v.CheckJSON
	huge := `{"request_id":"other","pad":"` + strings.Repeat("x", v.MaxBody) + `"}`
	for name, c := range map[string]struct {
		body              string
		headers           []string
		require, skip     v.Checks
		reason            v.Reason
		checked, tooLarge v.Checks
	}{
		"all agree":           {body: `{"request_id":"id-1","version":"v1"}`, headers: []string{isJSON, "x-request-id: id-1", "X-APP-VERSION: v1"}, checked: all},
		"nothing applies":     {body: `{"request_id":"other"`},
		"empty JSON":          {headers: []string{isJSON}},
		"escapes and a BOM":   {body: "\uFEFF" + `{"request_id":"id\u002d1"}`, headers: []string{"Content-Type: Application/Problem+JSON; charset=utf-8"}, checked: v.CheckID | v.CheckJSON},
		"keys keep case":      {body: `{"Request_ID":"other","a":{"request_id":"other"}}`, headers: []string{isJSON}, checked: v.CheckJSON},
		"numeric version":     {body: `{"version":1.10}`, headers: []string{isJSON, "X-App-Version: 1.10"}, checked: v.CheckVersion | v.CheckJSON},
		"object is no value":  {body: `{"version":{},"request_id":null}`, headers: []string{isJSON, "X-App-Version: 1"}, checked: v.CheckJSON},
		"JSON lines":          {body: "{}\n{}\n", headers: []string{"Content-Type: application/x-ndjson"}},
		"cut JSON":            {body: `{"request_id":"other"`, headers: []string{isJSON}, reason: v.BadJSON, checked: v.CheckJSON},
		"two documents":       {body: `{}{}`, headers: []string{isJSON}, reason: v.BadJSON, checked: v.CheckJSON},
		"skipped JSON":        {body: `{`, headers: []string{isJSON}, skip: v.CheckJSON},
		"second id header":    {headers: []string{"X-Request-ID: id-1", "X-Request-ID: other"}, reason: v.IDMismatch, checked: v.CheckID},
		"id before version":   {body: `{"request_id":"other","version":"v2"}`, headers: []string{isJSON, "X-Request-ID: id-1", "X-App-Version: v1"}, reason: v.IDMismatch, checked: all},
		"skipped id":          {body: `{"request_id":"other","version":"v2"}`, headers: []string{isJSON, "X-App-Version: v1"}, skip: v.CheckID, reason: v.VersionMismatch, checked: all &^ v.CheckID},
		"required and absent": {require: v.CheckVersion, reason: v.Missing, checked: v.CheckVersion},
		"required, in a body": {body: `{"request_id":"id-1"}`, headers: []string{isJSON}, require: v.CheckID, checked: v.CheckID | v.CheckJSON},
		"too large to know":   {body: huge, headers: []string{isJSON}, require: v.CheckID, tooLarge: v.CheckID | v.CheckJSON},
		"very deep":           {body: strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6), headers: []string{isJSON}, checked: v.CheckJSON},
		"deep and cut":        {body: strings.Repeat("[", 1e6), headers: []string{isJSON}, reason: v.BadJSON, checked: v.CheckJSON},
		"wide, not deep":      {body: "[" + strings.Repeat(`{"a":"[\"["},`, 20_000) + "1]", headers: []string{isJSON}, checked: v.CheckJSON},
		"unknown encoding":    {body: "?", headers: []string{isJSON, "Content-Encoding: snappy"}, tooLarge: v.CheckEncoding | v.CheckJSON},
	} {
		rules := v.DefaultRules()
		rules.Require, rules.Skip = c.require, c.skip
		got := inspect(rules, v.Expect{}, 200, c.body, c.headers...)
		if got.Reason != c.reason || (got.Outcome == v.OK) != (c.reason == "") || got.Checked != c.checked || got.TooLarge != c.tooLarge {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAWrongStatusComesFirstAndStillShowsItsVersion(t *testing.T) {
	got := inspect(v.DefaultRules(), v.Expect{}, 503, `{"version":"v2","request_id":"other"}`, isJSON, "X-Instance-ID: a")
	want := v.Result{Outcome: v.HTTP, Reason: v.Status, Detail: `expected 2xx, got 503 Service Unavailable: {"version":"v2","request_id":"other"}`, Version: "v2", Instance: "a", Retries: -1}
	if got != want {
		t.Errorf("got %+v", got)
	}
}

func TestFieldPaths(t *testing.T) {
	for path, body := range map[string]string{
		"meta.app": `{"meta":{"app":"v9"}}`, "a.b": `{"a.b":"v9"}`, "list.1": `{"list":["x","v9"]}`, "v*": `{"vv":"x","v*":"v9"}`, "@v": `{"@v":"v9"}`,
	} {
		if got := inspect(v.Rules{VersionField: path}, v.Expect{}, 200, body, isJSON); got.Version != "v9" {
			t.Errorf("%s in %s: got %q", path, body, got.Version)
		}
	}
}

func TestAttempts(t *testing.T) {
	for _, c := range []struct {
		value      string
		base, want int
	}{
		{"10.0.0.1:80", 0, 0}, {"10.0.0.1:80, 10.0.0.2:80", 0, 1}, {"a:1, b:1 : c:1", 0, 2}, {"200", 0, 0}, {"502, 200", 0, 1},
		{"0", 0, 0}, {"+1", 0, 1}, {"1", 1, 0}, {"3", 1, 2}, {"", 0, -1}, {"0", 1, -1}, {"0, +1", 0, 1}, {"a:1\nb:2", 0, 1}, {"0\n0", 0, 0},
	} {
		rules := v.Rules{AttemptsHeader: "X-Tries", AttemptsBase: c.base}
		if got := inspect(rules, v.Expect{}, 200, "", strings.Split("X-Tries: "+strings.ReplaceAll(c.value, "\n", "\nX-Tries: "), "\n")...); got.Retries != c.want {
			t.Errorf("%+v: got %d", c, got.Retries)
		}
	}
}

func encode(encoding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w = brotli.NewWriterLevel(&out, 1)
	default:
		w, _ = zstd.NewWriter(&out)
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestEncodings(t *testing.T) {
	doc := `{"version":"v3","pad":"` + strings.Repeat("abc", 500) + `"}`
	expect := v.Expect{SHA256: new(sha256.Sum256([]byte(doc))), MinSize: int64(len(doc))}
	for _, encoding := range []string{"gzip", "deflate", "br", "zstd"} {
		check := func(body string) v.Result {
			return inspect(v.DefaultRules(), expect, 200, body, isJSON, "Content-Encoding: "+encoding)
		}
		whole := encode(encoding, doc)
		if got := check(whole); got.Outcome != v.OK || got.Version != "v3" || got.Checked != v.CheckEncoding|v.CheckJSON|v.CheckExpect {
			t.Errorf("%s: got %+v", encoding, got)
		}
		for cut := 1; cut < len(whole); cut++ {
			if got := check(whole[:cut]); got.Reason != v.BadEncoding {
				t.Errorf("%s cut at %d of %d: got %+v", encoding, cut, len(whole), got)
			}
		}
		if got := check(whole + "trailing junk"); got.Reason != v.BadEncoding {
			t.Errorf("%s with junk after it: got %+v", encoding, got)
		}
		bomb := encode(encoding, strings.Repeat(" ", 3*v.MaxBody))
		if got := check(bomb); got.Outcome != v.OK || got.Checked != 0 || got.TooLarge != v.CheckEncoding|v.CheckJSON|v.CheckExpect {
			t.Errorf("%s bomb: got %+v", encoding, got)
		}
	}
	if got := inspect(v.DefaultRules(), expect, 200, encode("br", encode("gzip", doc)), isJSON, "Content-Encoding: GZIP, br"); got.Version != "v3" {
		t.Errorf("two layers: got %+v", got)
	}
}

func TestWhatACompressedBodyMayCost(t *testing.T) {
	const hugeWindow = "\x28\xb5\x2f\xfd\x00\x88\x11\x00\x00hi" // declares 128 MiB
	if got := inspect(v.Rules{}, v.Expect{}, 200, hugeWindow, "Content-Encoding: zstd"); got.Outcome != v.OK || got.TooLarge != v.CheckEncoding {
		t.Errorf("a huge window: got %+v", got)
	}
	bomb := encode("gzip", strings.Repeat(" ", 2*v.MaxBody))
	if got := inspect(v.Rules{}, v.Expect{MaxSize: new(int64(1 << 20))}, 200, bomb, "Content-Encoding: gzip"); got.Reason != v.Unexpected {
		t.Errorf("a body known to be over its size: got %+v", got)
	}
}

func TestLargeBodiesShareALimit(t *testing.T) {
	checker, body := v.NewChecker(v.Rules{}, nil), []byte(strings.Repeat(" ", v.MaxBody-1)+"1")
	for range 2 { // the second round shows that the first gave its room back
		var open []*v.Inspector
		for range 34 {
			in := checker.NewInspector()
			in.Begin("", &v.Expect{})
			in.Header([]byte("Content-Type"), []byte("application/json"))
			_, _ = in.Write(body)
			open = append(open, in)
		}
		open[0].Abandon()
		for i, in := range open[1:] {
			if got := in.Finish(200); got.Outcome != v.OK || (got.TooLarge == v.CheckJSON) != (i >= 31) {
				t.Fatalf("body %d: got %+v", i+1, got)
			}
		}
	}
}

func TestExpectations(t *testing.T) {
	const body = `{"n":9007199254740993,"f":1.0,"o":{"a":[1,"x"],"b":null},"s":"héllo"}`
	json := func(path, value string) v.Expect { return v.Expect{JSON: []v.JSONValue{{Path: path, Value: value}}} }
	header := func(name, value string) v.Expect {
		return v.Expect{Headers: []v.HeaderValue{{Name: name, Value: value}}}
	}
	for i, pair := range [][2]v.Expect{
		{header("x-tag", ""), header("X-Other", "")},
		{header("X-Tag", "b"), header("X-Tag", "c")},
		{{Contains: []string{"héllo"}}, {Contains: []string{"héllo", "bye"}}},
		{{Matches: []*regexp.Regexp{regexp.MustCompile(`^\{"n":\d+`)}}, {Matches: []*regexp.Regexp{regexp.MustCompile(`^\[`)}}},
		{json("n", "9007199254740993"), json("n", "9007199254740992")},
		{json("f", "1"), json("f", `"1"`)},
		{json("o", `{"b": null, "a": [1, "x"]}`), json("o", `{"a":[1,"x"]}`)},
		{json("o.b", "null"), json("o.c", "null")},
		{{MinSize: int64(len(body))}, {MinSize: int64(len(body) + 1)}},
		{{MaxSize: new(int64(len(body)))}, {MaxSize: new(int64(0))}},
		{{SHA256: new(sha256.Sum256([]byte(body)))}, {SHA256: new([32]byte)}},
	} {
		met, unmet := inspect(v.Rules{}, pair[0], 200, body, "X-Tag: a", "X-Tag: b"), inspect(v.Rules{}, pair[1], 200, body, "X-Tag: a", "X-Tag: b")
		if met.Outcome != v.OK || met.Checked != v.CheckExpect || unmet.Reason != v.Unexpected {
			t.Errorf("pair %d: %+v, then %+v", i, met, unmet)
		}
	}
	private := json("s", `"secret"`)
	private.Private = true
	if got := inspect(v.Rules{}, private, 200, body); got.Detail != "expected s to be ***, got ***" {
		t.Errorf("private: %q", got.Detail)
	}
	large := strings.Repeat("x", v.MaxBody+1)
	if got := inspect(v.Rules{}, v.Expect{SHA256: new([32]byte), Contains: []string{"y"}}, 200, large); got.Reason != v.Unexpected {
		t.Errorf("a digest needs no kept body: got %+v", got)
	}
}

func TestStatuses(t *testing.T) {
	var set v.Statuses
	if err := set.UnmarshalText([]byte("3XX, 200,401-403")); err != nil || set.String() != "3xx,200,401-403" {
		t.Fatalf("got %v, %v", set, err)
	}
	for code, want := range map[int]bool{200: true, 201: false, 399: true, 400: false, 403: true} {
		if set.Has(code) != want {
			t.Errorf("Has(%d) is not %v", code, want)
		}
	}
	for _, bad := range []string{"", "20", "xx", "2x", "300-200", "ok", "200,", "1000"} {
		if set.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
