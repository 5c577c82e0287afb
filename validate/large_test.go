package validate_test

import (
	"crypto/sha256"
	"regexp"
	"strings"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// largeJSON is an object of over MaxBody that ends in these members.
func largeJSON(members string) string {
	return `{"items":["` + strings.Repeat("x", v.MaxBody) + `",{"id":7}],` + members + `}`
}

func TestALargeBodyPassesOnlyWhole(t *testing.T) {
	t.Parallel()
	doc := largeJSON(`"version":"v3"`)
	expect := v.Expect{
		SHA256: new(sha256.Sum256([]byte(doc))), MinSize: int64(len(doc)), MaxSize: new(int64(len(doc))),
		Contains: []string{strings.Repeat("x", 100_000) + `",{`},
		JSON:     []v.JSONValue{{Path: "items.1.id", Value: "7"}, {Path: "items", Value: v.Present}},
	}
	for _, codings := range []string{"", "gzip", "deflate", "br", "zstd", "zstd gzip"} {
		pack := func(text string) string {
			for coding := range strings.FieldsSeq(codings) {
				text = encode(coding, text)
			}
			return text
		}
		check := func(body string) v.Result {
			header := "Content-Encoding: " + strings.ReplaceAll(codings, " ", ",")
			return inspect(v.DefaultRules(), expect, 200, body, isJSON, header)
		}
		whole, broken := pack(doc), history.BadEncoding
		if codings == "" {
			broken = history.BadJSON
		}
		const both = history.CheckJSON | history.CheckExpect
		if got := check(whole); got.Outcome != history.OK || got.Version != "v3" || got.Checked&both != both ||
			got.TooLarge != 0 {
			t.Errorf("%q: got %+v", codings, got)
		}
		for name, body := range map[string]string{"cut": whole[:len(whole)-1], "with junk": whole + "junk"} {
			if got := check(body); got.Reason != broken {
				t.Errorf("%q %s: got %+v", codings, name, got)
			}
		}
	}
	cut := encode("zstd", doc[:len(doc)-1])
	if got := inspect(v.Rules{}, v.Expect{}, 200, cut, isJSON, "Content-Encoding: zstd"); got.Reason != history.BadJSON {
		t.Errorf("cut before it was packed: got %+v", got)
	}
}

func TestALargeBodyIsJudgedOrSaidToBeUnchecked(t *testing.T) {
	doc := largeJSON(`"errors":[]`)
	field := func(path, value string) v.Request {
		return v.Request{Expect: &v.Expect{JSON: []v.JSONValue{{Path: path, Value: value}}}}
	}
	pattern := v.Request{Expect: &v.Expect{Matches: []*regexp.Regexp{regexp.MustCompile("y")}}}
	graphQL := v.Request{GraphQL: true}
	for name, c := range map[string]struct {
		request   v.Request
		body      string
		reason    history.Reason
		unchecked history.Checks
	}{
		"no text":      {v.Request{Expect: &v.Expect{Contains: []string{"y"}}}, doc, history.Unexpected, 0},
		"wrong value":  {field("items.1.id", "8"), doc, history.Unexpected, 0},
		"not absent":   {field("items", v.Absent), doc, history.Unexpected, 0},
		"long value":   {request: field("items", "[]"), body: doc, unchecked: history.CheckExpect},
		"pattern":      {request: pattern, body: doc, unchecked: history.CheckExpect},
		"no errors":    {request: graphQL, body: doc},
		"late errors":  {graphQL, largeJSON(`"errors":[{"message":"no"}]`), history.GraphQLErrors, 0},
		"a batch":      {request: graphQL, body: "[" + doc + "]", unchecked: history.CheckGraphQL},
		"endless nest": {body: strings.Repeat("[", v.MaxBody+1), unchecked: history.CheckJSON},
	} {
		got := answer(defaultChecker(), c.request, 200, c.body, isJSON)
		if got.Reason != c.reason || got.TooLarge != c.unchecked {
			t.Errorf("%s: got %v, with %q unchecked", name, got.Reason, got.TooLarge)
		}
	}
}

func TestABodyThatUnpacksWithoutEndIsRefused(t *testing.T) {
	t.Parallel()
	frames := strings.Repeat(encode("zstd", strings.Repeat(" ", 4<<20)), 1000)
	got := answer(defaultChecker(), v.Request{}, 200, frames, "Content-Encoding: zstd")
	if got.TooLarge != history.CheckEncoding || !strings.Contains(got.Warning, "1 GiB") {
		t.Errorf("got %+v", got)
	}
}

func TestALargeBodyWithNowhereToWaitIsUnchecked(t *testing.T) {
	missing := t.TempDir() + "/missing"
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	got := answer(defaultChecker(), v.Request{}, 200, largeJSON(`"a":1`), isJSON)
	if got.Outcome != history.OK || got.TooLarge != history.CheckJSON || !strings.Contains(got.Warning, "temporary") {
		t.Errorf("got %+v", got)
	}
}

func TestALargeBodyThatIsOnlyToBeShownLeavesNothingUnchecked(t *testing.T) {
	doc := largeJSON(`"a":1`)
	got := answer(defaultChecker(), v.Request{ShowBody: true}, 200, doc, isJSON)
	if !got.BodyMissing || got.TooLarge != 0 {
		t.Errorf("to be shown: got %+v", got)
	}
	got = answer(defaultChecker(), v.Request{KeepBody: true}, 200, doc, isJSON)
	if !got.BodyMissing || got.TooLarge != history.CheckExpect {
		t.Errorf("to be checked: got %+v", got)
	}
}
