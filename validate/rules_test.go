package validate_test

import (
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestSkippingEncodingLeavesExpectationsTheDecodedBody(t *testing.T) {
	t.Parallel()
	rules := v.DefaultRules()
	rules.Skip = history.CheckEncoding
	got := inspect(rules, v.Expect{}, 200, "not gzip", "Content-Encoding: gzip")
	if rules.Validate() != nil || got.Outcome != history.OK || got.Checked|got.TooLarge != 0 {
		t.Errorf("got %+v", got)
	}
	got = inspect(rules, v.Expect{MinSize: 5, MaxSize: new(int64(5))}, 200, encode("gzip", "hello"),
		"Content-Encoding: gzip")
	if got.Outcome != history.OK || got.Checked != history.CheckExpect {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyAFieldOfTheDefaultNameIsAGuess(t *testing.T) {
	t.Parallel()
	const body = `{"version":"v1","release":"v1"}`
	named := v.DefaultRules()
	named.VersionField = "release"
	if !inspect(v.DefaultRules(), v.Expect{}, 200, body, isJSON).VersionGuessed ||
		inspect(v.DefaultRules(), v.Expect{}, 200, body, isJSON, "X-App-Version: v1").VersionGuessed ||
		inspect(named, v.Expect{}, 200, body, isJSON).VersionGuessed {
		t.Error("want a guess for the field alone")
	}
}
