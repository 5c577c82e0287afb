package validate

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
	"github.com/loadcheck/loadcheck/validate/shape"
)

// document is a body as the checks see it: decoded, and searched once for every
// JSON field that they want. It is valid until Finish returns.
type document struct {
	content.Content
	decodeErr error
	partial   bool // the body is a range, which can be neither decoded nor parsed
	validJSON bool

	id, version, instance jsonpath.Value   // the fields that the rules name
	expected              []jsonpath.Field // one for each of Expect.JSON
}

func (d *document) readable() bool { return d.Obstacle == content.None && d.decodeErr == nil }

// readsBody reports whether anything will look at more than the body's start.
func (in *Inspector) readsBody() bool {
	decodes := len(in.codings) > 0 && (!in.skips(history.CheckEncoding) || in.expect.measuresBody())
	return in.validatesJSON() || in.peeksAtJSON() || decodes || in.expect.readsBody() ||
		in.checker.versionRegex != nil || in.request.KeepBody || in.request.Sample
}

// validatesJSON reports whether the whole body is to be read as JSON.
func (in *Inspector) validatesJSON() bool {
	const checks = history.CheckJSON | history.CheckID | history.CheckVersion
	return in.media == mediaJSON && in.rules.Skip&checks != checks || len(in.expect.JSON) > 0 ||
		in.request.VersionPoll || in.readsGraphQL()
}

// peeksAtJSON reports whether the body may name the version or the instance,
// which are recorded even when no check reads it.
func (in *Inspector) peeksAtJSON() bool {
	needsVersion := in.rules.VersionField != "" && len(in.versionHeader) == 0
	return in.media == mediaJSON && (needsVersion || in.rules.InstanceField != "")
}

func (in *Inspector) open(status int) document {
	doc := document{partial: status == http.StatusPartialContent}
	if in.body.Size() == 0 || !in.readsBody() {
		return doc
	}
	switch {
	case doc.partial:
		doc.Content, _ = in.body.Open(nil)
	case content.Known(in.codings):
		doc.Content, doc.decodeErr = in.body.Open(in.codings)
	default:
		// Some servers put a charset there, so expectations try the bytes as they are.
		doc.Content, _ = in.body.Open(nil)
		doc.Obstacle = content.UnknownCoding
	}
	if len(doc.Bytes) > 0 {
		in.searchJSON(&doc)
	}
	return doc
}

func (in *Inspector) searchJSON(doc *document) {
	const id, version, instance, firstExpected = 0, 1, 2, 3
	fields := append(in.fields[:0],
		jsonpath.Field{Path: in.rules.IDField},
		jsonpath.Field{Path: in.rules.VersionField},
		jsonpath.Field{Path: in.rules.InstanceField})
	for _, want := range in.expect.JSON {
		fields = append(fields, jsonpath.Field{Path: want.Path})
	}
	in.fields = fields

	switch {
	case in.validatesJSON():
		doc.validJSON = jsonpath.Scan(view(doc.Bytes), fields, content.Pause)
	case in.peeksAtJSON():
		jsonpath.Peek(view(doc.Bytes), fields[version:], content.Pause)
	}
	doc.expected = fields[firstExpected:]
	// The rules apply only to bodies that are declared as JSON.
	if (in.media == mediaJSON || in.request.VersionPoll) && doc.readable() && !doc.partial {
		doc.id = fields[id].Value
		doc.version = fields[version].Value
		doc.instance = fields[instance].Value
	}
}

// keepSample takes gRPC for unreadable, since its messages leave out every field that has its default value.
func (in *Inspector) keepSample(result *Result, status int, doc *document) {
	switch {
	case !in.request.Sample || result.Outcome != history.OK || status/100 != 2:
	case !doc.readable() || doc.partial || in.media == mediaGRPC || in.request.Method == http.MethodHead:
		result.Sample = &shape.Body{Unreadable: true}
	default:
		result.Sample = &shape.Body{Text: string(doc.Bytes), JSON: in.media == mediaJSON, HTML: in.media == mediaHTML}
	}
}

// noteUnread explains a body that could not be read.
func (in *Inspector) noteUnread(result *Result, doc *document) {
	if doc.Obstacle == content.None {
		return
	}
	if in.checker.versionRegex != nil {
		result.TooLarge |= history.CheckVersion
	}
	if in.request.KeepBody {
		result.TooLarge |= history.CheckExpect
	}
	warned := &in.checker.warnedOfOverload
	if doc.Obstacle == content.UnknownCoding {
		warned = &in.checker.warnedOfCoding
	}
	if doc.Obstacle != content.TooLarge && result.TooLarge != 0 && !warned.Swap(true) {
		result.Warning = "some bodies went unchecked: " + in.whyUnread(doc)
	}
}

func (in *Inspector) whyUnread(doc *document) string {
	switch doc.Obstacle {
	case content.UnknownCoding:
		return fmt.Sprintf(`loadcheck cannot decode the coding "%s"`, strings.Join(in.codings, ", "))
	case content.Overloaded:
		return "large or compressed bodies came faster than they could be checked; a lower rate would help"
	default:
		return fmt.Sprintf("the body is larger than %d MiB", MaxBody>>20)
	}
}
