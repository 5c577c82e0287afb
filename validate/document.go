package validate

import (
	"fmt"
	"net/http"
	"slices"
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
	digest    *digest // stands in for Bytes, if the body is TooLarge and was read as a stream

	id, version, instance jsonpath.Value   // the fields that the rules name
	expected              []jsonpath.Field // one for each of Expect.JSON
}

func (d *document) readable() bool { return d.Obstacle == content.None && d.decodeErr == nil }

// unseen reports whether the content was neither held nor read as a stream.
func (d *document) unseen() bool { return d.Obstacle != content.None && d.digest == nil }

func (d *document) size() int64 {
	if d.digest != nil {
		return d.digest.size
	}
	return int64(len(d.Bytes))
}

func (d *document) contains(text string) bool {
	if d.digest != nil {
		return !slices.Contains(d.digest.missing, text)
	}
	return strings.Contains(view(d.Bytes), text)
}

func (d *document) sum256() []byte {
	if d.digest != nil {
		return d.digest.sum.Sum(nil)
	}
	return content.Sum256(d.Bytes)
}

func (d *document) jsonProblem() string {
	if d.digest != nil {
		return d.digest.jsonErr.Error()
	}
	return jsonpath.Problem(view(d.Bytes))
}

// keeps says how much of the body the checks need.
func (in *Inspector) keeps() content.Keep {
	switch {
	case in.streamsBody():
		return content.KeepAnySize
	case in.readsBody():
		return content.KeepSmall
	default:
		return content.KeepStart
	}
}

func (in *Inspector) keepsBody() bool { return in.request.KeepBody || in.request.ShowBody }

func (in *Inspector) decodesBody() bool {
	return len(in.codings) > 0 && (!in.skips(history.CheckEncoding) || in.expect.measuresBody())
}

// readsBody reports whether anything will look at more than the body's start.
func (in *Inspector) readsBody() bool {
	return in.validatesJSON() || in.peeksAtJSON() || in.decodesBody() || in.expect.readsBody() ||
		in.checker.versionRegex != nil || in.keepsBody() || in.request.Sample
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
	codings := in.codings
	if doc.partial {
		codings = nil
	}
	switch {
	case content.Known(codings):
		doc.Content, doc.decodeErr = in.body.Open(codings)
		if doc.Obstacle == content.TooLarge && in.streamsBody() && in.expect.Status.Has(status) {
			in.stream(&doc, codings)
		}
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

// The order of wantedFields.
const idField, versionField, instanceField, firstExpectedField = 0, 1, 2, 3

func (in *Inspector) wantedFields() []jsonpath.Field {
	fields := append(in.fields[:0],
		jsonpath.Field{Path: in.rules.IDField},
		jsonpath.Field{Path: in.rules.VersionField},
		jsonpath.Field{Path: in.rules.InstanceField})
	for _, want := range in.expect.JSON {
		fields = append(fields, jsonpath.Field{Path: want.Path})
	}
	in.fields = fields
	return fields
}

func (in *Inspector) searchJSON(doc *document) {
	fields := in.wantedFields()
	switch {
	case in.validatesJSON():
		doc.validJSON = jsonpath.Scan(view(doc.Bytes), fields, content.Pause)
	case in.peeksAtJSON():
		jsonpath.Peek(view(doc.Bytes), fields[versionField:], content.Pause)
	}
	in.takeFields(doc, fields)
}

func (in *Inspector) takeFields(doc *document, fields []jsonpath.Field) {
	doc.expected = fields[firstExpectedField:]
	// The rules apply only to bodies that are declared as JSON.
	if (in.media == mediaJSON || in.request.VersionPoll) && !doc.unseen() && !doc.partial {
		doc.id = fields[idField].Value
		doc.version = fields[versionField].Value
		doc.instance = fields[instanceField].Value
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
	result.BodyMissing = in.keepsBody()
	if in.request.KeepBody {
		result.TooLarge |= history.CheckExpect
	}
	if doc.Obstacle != content.TooLarge && result.TooLarge != 0 && in.checker.isFirst(doc.Obstacle) {
		result.Warning = "some bodies went unchecked: " + in.whyUnread(doc)
	}
}

// isFirst reports whether this is the first time that it is asked about an obstacle.
func (c *Checker) isFirst(obstacle content.Obstacle) bool {
	bit := uint32(1) << obstacle
	return c.warnedOf.Or(bit)&bit == 0
}

func (in *Inspector) whyUnread(doc *document) string {
	switch doc.Obstacle {
	case content.UnknownCoding:
		return fmt.Sprintf(`loadcheck cannot decode the coding "%s"`, strings.Join(in.codings, ", "))
	case content.Overloaded:
		return "large or compressed bodies came faster than they could be checked; a lower rate would help"
	case content.NoRoom:
		return fmt.Sprintf("those over %d MiB wait in temporary files, which could not be written or took over %d GiB",
			MaxBody>>20, content.MaxSpooled>>30)
	case content.Endless:
		return fmt.Sprintf("a body unpacks to over %d GiB", content.MaxUnpacked>>30)
	default:
		return fmt.Sprintf("the body is larger than %d MiB", MaxBody>>20)
	}
}
