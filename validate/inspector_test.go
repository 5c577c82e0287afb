package validate_test

import (
	"crypto/sha256"
	"regexp"
	"strings"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestStandardChecks(t *testing.T) {
	const all = history.CheckID | history.CheckVersion | history.CheckJSON
	huge := `{"request_id":"other","pad":"` + strings.Repeat("x", v.MaxBody) + `"}`
	for name, c := range map[string]struct {
		body              string
		headers           []string
		require, skip     history.Checks
		reason            history.Reason
		checked, tooLarge history.Checks
	}{
		"all agree": {
			body:    `{"request_id":"id-1","version":"v1"}`,
			headers: []string{isJSON, "x-request-id: id-1", "X-APP-VERSION: v1"},
			checked: all,
		},
		"nothing applies": {body: `{"request_id":"other"`},
		"empty JSON":      {headers: []string{isJSON}},
		"escapes and a BOM": {
			body:    "\uFEFF" + `{"request_id":"id\u002d1"}`,
			headers: []string{"Content-Type: Application/Problem+JSON; charset=utf-8"},
			checked: history.CheckID | history.CheckJSON,
		},
		"keys keep case": {
			body: `{"Request_ID":"other","a":{"request_id":"other"}}`, headers: []string{isJSON},
			checked: history.CheckJSON,
		},
		"numeric version": {
			body: `{"version":1.10}`, headers: []string{isJSON, "X-App-Version: 1.10"},
			checked: history.CheckVersion | history.CheckJSON,
		},
		"object is no value": {
			body: `{"version":{},"request_id":null}`, headers: []string{isJSON, "X-App-Version: 1"},
			checked: history.CheckJSON,
		},
		"JSON lines": {body: "{}\n{}\n", headers: []string{"Content-Type: application/x-ndjson"}},
		"cut JSON": {
			body: `{"request_id":"other"`, headers: []string{isJSON},
			reason: history.BadJSON, checked: history.CheckJSON,
		},
		"two documents": {body: `{}{}`, headers: []string{isJSON}, reason: history.BadJSON, checked: history.CheckJSON},
		"skipped JSON":  {body: `{`, headers: []string{isJSON}, skip: history.CheckJSON},
		"second id header": {
			headers: []string{"X-Request-ID: id-1", "X-Request-ID: other"},
			reason:  history.IDMismatch, checked: history.CheckID,
		},
		"id before version": {
			body:    `{"request_id":"other","version":"v2"}`,
			headers: []string{isJSON, "X-Request-ID: id-1", "X-App-Version: v1"},
			reason:  history.IDMismatch, checked: all,
		},
		"skipped id": {
			body: `{"request_id":"other","version":"v2"}`, headers: []string{isJSON, "X-App-Version: v1"},
			skip: history.CheckID, reason: history.VersionMismatch, checked: all &^ history.CheckID,
		},
		"required and absent": {require: history.CheckVersion, reason: history.Missing, checked: history.CheckVersion},
		"required, in a body": {
			body: `{"request_id":"id-1"}`, headers: []string{isJSON},
			require: history.CheckID, checked: history.CheckID | history.CheckJSON,
		},
		"too large to hold": {
			body: huge, headers: []string{isJSON},
			require: history.CheckID, reason: history.IDMismatch, checked: history.CheckID | history.CheckJSON,
		},
		"very deep": {
			body: strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6), headers: []string{isJSON},
			checked: history.CheckJSON,
		},
		"deep and cut": {
			body: strings.Repeat("[", 1e6), headers: []string{isJSON},
			reason: history.BadJSON, checked: history.CheckJSON,
		},
		"wide, not deep": {
			body: "[" + strings.Repeat(`{"a":"[\"["},`, 20_000) + "1]", headers: []string{isJSON},
			checked: history.CheckJSON,
		},
		"unknown encoding": {
			body: "?", headers: []string{isJSON, "Content-Encoding: snappy"},
			tooLarge: history.CheckEncoding | history.CheckJSON,
		},
	} {
		rules := v.DefaultRules()
		rules.Require, rules.Skip = c.require, c.skip
		got := inspect(rules, v.Expect{}, 200, c.body, c.headers...)
		if got.Reason != c.reason || (got.Outcome == history.OK) != (c.reason == "") ||
			got.Checked != c.checked || got.TooLarge != c.tooLarge {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAWrongStatusComesFirstAndStillShowsItsVersion(t *testing.T) {
	got := inspect(v.DefaultRules(), v.Expect{}, 503, `{"version":"v2","request_id":"other"}`, isJSON,
		"X-Instance-ID: a")
	want := v.Result{
		Outcome: history.HTTP, Reason: history.Status,
		Detail:  `expected 2xx, got 503 Service Unavailable: {"version":"v2","request_id":"other"}`,
		Version: "v2", VersionGuessed: true, Instance: "a", Retries: -1,
	}
	if got != want {
		t.Errorf("got %+v", got)
	}
}

func TestFieldPaths(t *testing.T) {
	for path, body := range map[string]string{
		"meta.app": `{"meta":{"app":"v9"}}`, "a.b": `{"a.b":"v9"}`, "list.1": `{"list":["x","v9"]}`,
		"v*": `{"vv":"x","v*":"v9"}`, "@v": `{"@v":"v9"}`,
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
		{"10.0.0.1:80", 0, 0}, {"10.0.0.1:80, 10.0.0.2:80", 0, 1}, {"a:1, b:1 : c:1", 0, 2},
		{"200", 0, 0}, {"502, 200", 0, 1},
		{"0", 0, 0}, {"+1", 0, 1}, {"1", 1, 0}, {"3", 1, 2}, {"", 0, -1}, {"0", 1, -1},
		{"0, +1", 0, 1}, {"a:1\nb:2", 0, 1}, {"0\n0", 0, 0},
		{"a:1 : b:1", 0, 1}, {"502 : 200", 0, 1}, {"[::1]:80 : unix:/s", 0, 1}, {"a:1 :", 0, 0}, {"::1", 0, 0},
	} {
		rules := v.Rules{AttemptsHeader: "X-Tries", AttemptsBase: c.base}
		headers := strings.Split("X-Tries: "+strings.ReplaceAll(c.value, "\n", "\nX-Tries: "), "\n")
		if got := inspect(rules, v.Expect{}, 200, "", headers...); got.Retries != c.want {
			t.Errorf("%+v: got %d", c, got.Retries)
		}
	}
}

func TestExpectations(t *testing.T) {
	const body = `{"n":9007199254740993,"f":1.0,"o":{"a":[1,"x"],"b":null},"s":"héllo"}`
	json := func(path, value string) v.Expect { return v.Expect{JSON: []v.JSONValue{{Path: path, Value: value}}} }
	header := func(name, value string) v.Expect {
		return v.Expect{Headers: []v.HeaderValue{{Name: name, Value: value}}}
	}
	matches := func(regex string) v.Expect { return v.Expect{Matches: []*regexp.Regexp{regexp.MustCompile(regex)}} }
	for i, pair := range [][2]v.Expect{
		{header("x-tag", ""), header("X-Other", "")},
		{header("X-Tag", "b"), header("X-Tag", "c")},
		{{Contains: []string{"héllo"}}, {Contains: []string{"héllo", "bye"}}},
		{matches(`^\{"n":\d+`), matches(`^\[`)},
		{json("n", "9007199254740993"), json("n", "9007199254740992")},
		{json("f", "1"), json("f", `"1"`)},
		{json("o", `{"b": null, "a": [1, "x"]}`), json("o", `{"a":[1,"x"]}`)},
		{json("o.b", "null"), json("o.c", "null")},
		{{MinSize: int64(len(body))}, {MinSize: int64(len(body) + 1)}},
		{{MaxSize: new(int64(len(body)))}, {MaxSize: new(int64(0))}},
		{{SHA256: new(sha256.Sum256([]byte(body)))}, {SHA256: new([32]byte)}},
	} {
		met := inspect(v.Rules{}, pair[0], 200, body, "X-Tag: a", "X-Tag: b")
		unmet := inspect(v.Rules{}, pair[1], 200, body, "X-Tag: a", "X-Tag: b")
		if met.Outcome != history.OK || met.Checked != history.CheckExpect || unmet.Reason != history.Unexpected {
			t.Errorf("pair %d: %+v, then %+v", i, met, unmet)
		}
	}
	private := json("s", `"secret"`)
	private.Private = true
	if got := inspect(v.Rules{}, private, 200, body); got.Detail != "expected s to be ***, got ***" {
		t.Errorf("private: %q", got.Detail)
	}
	large := strings.Repeat("x", v.MaxBody+1)
	if got := inspect(v.Rules{}, v.Expect{SHA256: new([32]byte), Contains: []string{"y"}}, 200,
		large); got.Reason != history.Unexpected {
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
