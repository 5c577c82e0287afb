package validate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/graphql"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// This file holds the checks that apply without being asked for.

func (in *Inspector) skips(check history.Checks) bool { return in.rules.Skip&check != 0 }

func (in *Inspector) checkEncoding(result *Result, doc *document) {
	switch {
	case len(in.codings) == 0 || in.skips(history.CheckEncoding) || in.body.Size() == 0 || doc.partial:
	case doc.unseen():
		result.TooLarge |= history.CheckEncoding
	default:
		result.Checked |= history.CheckEncoding
		if doc.decodeErr != nil {
			result.fail(history.BadEncoding, doc.decodeErr.Error())
		}
	}
}

func (in *Inspector) checkJSON(result *Result, status int, doc *document) {
	switch {
	case in.media != mediaJSON || in.skips(history.CheckJSON) || doc.partial || doc.decodeErr != nil:
	case doc.unseen():
		result.TooLarge |= history.CheckJSON
	case doc.size() > 0:
		result.Checked |= history.CheckJSON
		if !doc.validJSON {
			result.fail(history.BadJSON, "declared as JSON, but "+doc.jsonProblem())
		}
	case status == http.StatusOK && in.request.Method == http.MethodGet:
		// Healthy services answer other methods, and with other statuses, with no body.
		result.Checked |= history.CheckJSON
		result.fail(history.BadJSON, "declared as JSON, but the body is empty")
	}
}

func (in *Inspector) checkID(result *Result, doc *document) {
	field, hasField := doc.id.Scalar()
	if in.skips(history.CheckID) || !in.hasID && !hasField {
		return
	}
	result.Checked |= history.CheckID
	sent := in.request.ID
	if in.wrongID != nil {
		result.fail(history.IDMismatch, fmt.Sprintf(`sent %s, but header %s is "%s"`,
			sent, in.rules.IDHeader, *in.wrongID))
	} else if hasField && field != sent {
		result.fail(history.IDMismatch, fmt.Sprintf(`sent %s, but field %s is "%s"`, sent, in.rules.IDField, field))
	}
}

func (in *Inspector) checkVersion(result *Result, doc *document) {
	field, hasField := doc.version.Scalar()
	if in.skips(history.CheckVersion) || len(in.versionHeader) == 0 || !hasField {
		return
	}
	result.Checked |= history.CheckVersion
	if string(in.versionHeader) != field {
		result.fail(history.VersionMismatch, fmt.Sprintf(`header %s is "%s", but field %s is "%s"`,
			in.rules.VersionHeader, in.versionHeader, in.rules.VersionField, field))
	}
}

// checkRequired fails a required value that is missing, unless it may be in a
// body that could not be read.
func (in *Inspector) checkRequired(result *Result, doc *document) {
	if in.rules.Require == 0 {
		return
	}
	for check := range in.rules.Require.All() {
		switch {
		case in.has(check, result, doc):
		case doc.unseen() && in.media == mediaJSON, doc.Obstacle != content.None && in.checker.versionRegex != nil:
			result.TooLarge |= check
		default:
			result.Checked |= check
			result.fail(history.Missing, in.describeMissing(check))
		}
	}
}

// has reports whether the response holds the id or the version.
func (in *Inspector) has(check history.Checks, result *Result, doc *document) bool {
	if check == history.CheckID {
		_, hasField := doc.id.Scalar()
		return in.hasID || hasField
	}
	_, hasField := doc.version.Scalar()
	return result.Version != "" || hasField && in.checker.versionRegex == nil
}

func (in *Inspector) describeMissing(check history.Checks) string {
	header, field := in.rules.IDHeader, in.rules.IDField
	if check == history.CheckVersion {
		if in.rules.VersionRegex != "" {
			return fmt.Sprintf("expected the version in a match of %s, got a body without one", in.rules.VersionRegex)
		}
		header, field = in.rules.VersionHeader, in.rules.VersionField
	}
	return fmt.Sprintf("expected the %s in header %s or JSON field %s, got neither",
		check, cmp.Or(header, "(none)"), cmp.Or(field, "(none)"))
}

// readsGraphQL reports whether errors in the body would fail the response. They
// do not if an expectation is about them.
func (in *Inspector) readsGraphQL() bool {
	isOfErrors := func(want JSONValue) bool {
		return want.Value != Absent && strings.HasPrefix(want.Path+".", "errors.")
	}
	return in.request.GraphQL && !in.skips(history.CheckGraphQL) && !slices.ContainsFunc(in.expect.JSON, isOfErrors)
}

// checkGraphQL fails a response that reports errors under a status of success.
func (in *Inspector) checkGraphQL(result *Result, status int, doc *document) {
	switch {
	case !in.readsGraphQL() || status/100 != 2:
	case doc.unseen():
		result.TooLarge |= history.CheckGraphQL
	case doc.validJSON:
		message, found, known := doc.firstGraphQLError()
		if !known {
			result.TooLarge |= history.CheckGraphQL
			return
		}
		result.Checked |= history.CheckGraphQL
		if found {
			result.fail(history.GraphQLErrors, "expected no GraphQL errors, got: "+message)
		}
	}
}

// firstGraphQLError cannot know of a batch that is too large to hold.
func (d *document) firstGraphQLError() (message string, found, known bool) {
	if d.digest == nil {
		message, found = graphql.FirstError(view(d.Bytes))
		return message, found, true
	}
	message, found = graphql.FirstError(`{"errors":` + cmp.Or(string(d.digest.errors.Value), "null") + "}")
	return message, found, found || !d.digest.errors.Cut && !d.digest.isList
}
