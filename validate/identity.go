package validate

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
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
		missing := in.describeMissing(history.CheckVersion)
		result.fail(history.Missing, missing+", and the body is not one short line of text")
	}
}

// attempts adds up the items of an attempts header, over all its lines. Each item
// is an upstream that was tried, or a count from one proxy of a chain.
type attempts struct {
	upstreams      int  // items that name an upstream or its status
	counts         int  // items that are counts
	countedRetries int  // what those counts add up to, above their base
	belowBase      bool // one of them shows that the base is wrong
}

func (a *attempts) add(value string, base int) {
	for group := range strings.SplitSeq(value, ",") {
		// nginx writes " : " where an internal redirect led to another upstream.
		for item := range strings.SplitSeq(strings.TrimSpace(group), " :") {
			a.addItem(strings.TrimSpace(item), base)
		}
	}
}

func (a *attempts) addItem(item string, base int) {
	// Three digits are a status, as nginx's $upstream_status lists them.
	if len(strings.TrimPrefix(item, "+")) <= 2 {
		if count, err := strconv.Atoi(item); err == nil {
			a.counts++
			a.countedRetries += count - base
			a.belowBase = a.belowBase || count < base
			return
		}
	}
	if item != "" {
		a.upstreams++
	}
}

// retries is -1 without a header, or with a count that shows the base is wrong.
func (a *attempts) retries() int {
	if a.upstreams+a.counts == 0 || a.belowBase {
		return -1
	}
	return max(a.upstreams-1, 0) + a.countedRetries
}

// Longer text is not worth remembering on every connection.
const maxRemembered = 256

// view reads b as a string without copying it. The string must not be used
// after b has changed.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// labels turns versions, instance ids and server names into text that is safe to
// keep. It remembers the last few, which most responses repeat, so it seldom
// allocates.
type labels struct {
	redact func(string) string
	recent [8]struct{ text, label string }
	next   int
}

func (l *labels) get(text string) string {
	if text == "" {
		return ""
	}
	for i := range l.recent {
		if l.recent[i].text == text {
			return l.recent[i].label
		}
	}
	text = strings.Clone(text)
	label := safetext.Label(l.redact(text))
	if len(text) <= maxRemembered {
		l.recent[l.next].text, l.recent[l.next].label = text, label
		l.next = (l.next + 1) % len(l.recent)
	}
	return label
}
