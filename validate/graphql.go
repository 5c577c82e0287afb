package validate

import (
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/graphql"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// readsGraphQL reports whether errors in the body would fail the response. They
// do not if an expectation is about them.
func (in *Inspector) readsGraphQL() bool {
	return in.request.GraphQL && in.rules.Skip&history.CheckGraphQL == 0 &&
		!slices.ContainsFunc(in.expect.JSON, func(want JSONValue) bool { return strings.HasPrefix(want.Path, "errors.") })
}

// checkGraphQL fails a response that reports errors under a status of success.
func (in *Inspector) checkGraphQL(result *Result, status int, doc *document) {
	switch {
	case !in.readsGraphQL() || status/100 != 2:
	case doc.Obstacle != content.None:
		result.TooLarge |= history.CheckGraphQL
	case doc.validJSON:
		result.Checked |= history.CheckGraphQL
		if message, found := graphql.FirstError(view(doc.Bytes)); found {
			result.fail(history.GraphQLErrors, "expected no GraphQL errors, got: "+message)
		}
	}
}
