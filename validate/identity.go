package validate

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// A plain-text body longer than this is taken for a page, not a version.
const maxPlainVersion = 256

// identify returns a Result that says which version and instance answered, and
// after how many retries.
func (in *Inspector) identify(doc *document) Result {
	result := Result{Version: in.labels.get(in.findVersion(doc)), Instance: in.instance, Retries: in.attempts.retries()}
	result.VersionGuessed = result.Version != "" && in.checker.versionRegex == nil && len(in.versionHeader) == 0 &&
		!in.request.VersionPoll && in.rules.VersionField == defaultVersionField
	if field, _ := doc.instance.Scalar(); field != "" {
		result.Instance = in.labels.get(field)
	}
	return result
}

func (in *Inspector) findVersion(doc *document) string {
	// A pattern is the only source when there is one. A header beside it would
	// name the same release in another way, and count as a second version.
	if pattern := in.checker.versionRegex; pattern != nil {
		if !doc.readable() {
			return ""
		}
		return view(content.FirstGroup(pattern, doc.Bytes))
	}
	if len(in.versionHeader) > 0 {
		return view(in.versionHeader)
	}
	if field, _ := doc.version.Scalar(); field != "" {
		return field
	}
	if in.request.VersionPoll && doc.readable() {
		return plainVersion(view(doc.Bytes), doc.validJSON)
	}
	return ""
}

// plainVersion returns a body that is one short line of text, and neither markup
// nor a JSON document. Its declared type is no guide: many frameworks call any
// string HTML.
func plainVersion(body string, validJSON bool) string {
	text := strings.TrimSpace(strings.TrimPrefix(body, "\uFEFF"))
	if validJSON {
		text, _ = jsonpath.Value(text).Scalar()
	}
	isLine := utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
	if len(text) > maxPlainVersion || !isLine || strings.IndexAny(text, "<{[") == 0 || strings.Contains(text, "</") {
		return ""
	}
	return text
}

// finishPoll leaves the result OK only if it has a version. An error page's
// version may be the proxy's, so a failed poll has none.
func (in *Inspector) finishPoll(result *Result, doc *document) {
	switch {
	case result.Outcome != history.OK:
		result.Version, result.Instance = "", ""
	case result.Version != "":
	case doc.decodeErr != nil:
		result.fail(history.BadEncoding, doc.decodeErr.Error())
	case doc.Obstacle != content.None:
		result.fail(history.Missing, "no version could be read: "+in.whyUnread(doc))
	case in.checker.versionRegex != nil:
		result.fail(history.Missing, in.describeMissing(history.CheckVersion))
	default:
		result.fail(history.Missing, in.describeMissing(history.CheckVersion)+", and the body is not one short line of text")
	}
}
