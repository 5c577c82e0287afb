package validate_test

import (
	"strings"
	"testing"

	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestGraphQLErrorsAreFoundAndQuoted(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		`{"data":{"me":null},"errors":[{"message":"first"},{"message":"second"}]}`: "first",
		`[{"data":{}},{"errors":[{"message":"in a batch"}]}]`:                      "in a batch",
		`{"errors":[{"code":7}]}`:         `{"code":7}`,
		`{"errors":"only text"}`:          "only text",
		`{"data":{},"errors":[]}`:         "",
		`{"data":{},"errors":null}`:       "",
		`{"data":{"errors":["its own"]}}`: "",
	} {
		got := answer(defaultChecker(), v.Request{GraphQL: true}, 200, encode("gzip", body), isJSON, "Content-Encoding: gzip")
		if (got.Reason == history.GraphQLErrors) != (want != "") || !strings.HasSuffix(got.Detail, want) ||
			got.Checked&history.CheckGraphQL == 0 {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestGraphQLErrorsThatAreExpectedPass(t *testing.T) {
	t.Parallel()
	expect := v.Expect{JSON: []v.JSONValue{{Path: "errors.0.message", Value: `"denied"`}}}
	request := v.Request{GraphQL: true, Expect: &expect}
	if got := answer(defaultChecker(), request, 200, `{"errors":[{"message":"denied"}]}`, isJSON); got.Outcome != history.OK {
		t.Errorf("got %+v", got)
	}
}
