package validate_test

import (
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestWhereAPollFindsTheVersion(t *testing.T) {
	const header, page = "X-App-Version: h1", `<html><script src="/app-3f9a.js"></script></html>`
	for _, c := range []struct {
		regex, body string
		headers     []string
		want        string
	}{
		{`app-(\w+)\.js`, page, []string{isHTML, header}, "3f9a"},
		{`app-(\w+)\.js`, encode("br", page), []string{"Content-Encoding: br"}, "3f9a"},
		{`app-(\w+)\.js`, "maintenance", []string{isText, header}, ""},
		{"", `{"version":"f1","request_id":"other"}`, []string{isJSON, header}, "h1"},
		{"", `{"version":"f1"}`, []string{"Content-Type: application/vnd.spring-boot.actuator.v3+json"}, "f1"},
		{"", `{"version":"f1"}`, []string{isText}, "f1"},
		{"", "\uFEFF1.4.2 (abc)\r\n", []string{"Content-Type: application/octet-stream"}, "1.4.2 (abc)"},
		{"", "1.10", []string{isHTML}, "1.10"},
		{"", `"v2"`, []string{isJSON}, "v2"},
		{"", `{"status":"up"}`, []string{isText}, ""},
		{"", `{"version":"f1"`, []string{isJSON}, ""},
		{"", "null", []string{isJSON}, ""},
		{"", page, []string{isHTML}, ""},
		{"", "two\nlines", []string{isText}, ""},
		{"", strings.Repeat("long ", 100), []string{isText}, ""},
		{"", "v1", []string{"Content-Encoding: snappy"}, ""},
		{"", "", nil, ""},
	} {
		rules := v.DefaultRules()
		rules.VersionRegex = c.regex
		got := answer(v.NewChecker(rules, nil), v.Request{VersionPoll: true}, 200, c.body, c.headers...)
		if got.Version != c.want || (got.Outcome == history.OK) != (c.want != "") || (got.Detail == "") != (c.want != "") {
			t.Errorf("%.40q with %v: got %+v", c.body, c.headers, got)
		}
	}
	if got := answer(defaultChecker(), v.Request{VersionPoll: true}, 503, "busy", header); got.Version != "" {
		t.Errorf("a failed poll: got %+v", got)
	}
	if got := answer(defaultChecker(), v.Request{}, 200, "hello", isText); got.Version != "" {
		t.Errorf("text that answers no poll: got %+v", got)
	}
}

func TestAVersionRegexReadsAnyBody(t *testing.T) {
	rules := v.Rules{VersionRegex: `app-(\w+)\.js`, Require: history.CheckVersion}
	if got := inspect(rules, v.Expect{}, 200, strings.Repeat(" ", 200_000)+"app-7c.js", isHTML); got.Version != "7c" {
		t.Errorf("got %+v", got)
	}
	if got := inspect(rules, v.Expect{}, 200, "app.js", isHTML); got.Reason != history.Missing {
		t.Errorf("required, with no match: got %+v", got)
	}
	got := inspect(rules, v.Expect{}, 200, strings.Repeat(" ", v.MaxBody+1), isHTML)
	if got.Outcome != history.OK || got.TooLarge != history.CheckVersion {
		t.Errorf("too large to search: got %+v", got)
	}
	for regex, want := range map[string]string{`app-\w+`: "no group", `app-(`: "missing closing"} {
		if err := (v.Rules{VersionRegex: regex}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", regex, err)
		}
	}
}

func TestAnInstanceFieldComesBeforeTheHeader(t *testing.T) {
	rules := v.DefaultRules()
	rules.InstanceField = "process.started"
	for body, want := range map[string]string{`{"process":{"started":1700000000.5}}`: "1700000000.5", `{}`: "a"} {
		if got := inspect(rules, v.Expect{}, 200, body, isJSON, "X-Instance-ID: a"); got.Instance != want {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestSkippedChecksStillLeaveTheVersion(t *testing.T) {
	rules := v.DefaultRules()
	rules.Skip = history.CheckID | history.CheckVersion | history.CheckJSON
	got := inspect(rules, v.Expect{}, 200, string(payload.JSON(22_000, 1)), isJSON)
	if got.Version != "v1" || got.Checked != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAFailedExpectationStillLeavesTheVersionAndInstance(t *testing.T) {
	expect := v.Expect{Contains: []string{"absent"}}
	got := inspect(v.DefaultRules(), expect, 200, `{"version":"v2"}`, isJSON, "X-Instance-ID: a")
	if got.Reason != history.Unexpected || got.Version != "v2" || got.Instance != "a" {
		t.Errorf("got %+v", got)
	}
}

func TestLongVersionsStayApart(t *testing.T) {
	label := func(version string) string {
		return inspect(v.DefaultRules(), v.Expect{}, 200, "", "X-App-Version: "+version).Version
	}
	long := strings.Repeat("é", 104)
	first := label(long + "v1")
	if first == label(long+"v2") || first != safetext.Label(long+"v1") || first != safetext.Label(first) {
		t.Errorf("got %q and %q", first, label(long+"v2"))
	}
}
