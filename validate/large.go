package validate

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"slices"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// digest is what one pass over a body showed, where the body is too large to hold.
type digest struct {
	size    int64
	sum     hash.Hash // of the content; nil unless one is expected and the body is compressed
	missing []string  // the expected texts that it does not contain
	jsonErr error
	isList  bool           // its JSON is a list with something in it
	errors  jsonpath.Field // GraphQL's

	overlap int    // how much of one part a text can share with the next
	recent  []byte // the latest part, after that much of those before it
}

// Write takes the next part of the content.
func (d *digest) Write(part []byte) (int, error) {
	if d.sum != nil {
		d.sum.Write(part)
	}
	if len(d.missing) > 0 {
		d.recent = append(append(d.recent[:0], d.recent[max(len(d.recent)-d.overlap, 0):]...), part...)
		d.missing = slices.DeleteFunc(d.missing, func(text string) bool {
			return bytes.Contains(d.recent, []byte(text))
		})
	}
	return len(part), nil
}

// streamsBody reports whether any check can use a body that is too large to hold. What
// is expected of a gRPC message applies to its translation, which needs all of it.
func (in *Inspector) streamsBody() bool {
	return (in.validatesJSON() || in.decodesBody() || len(in.expect.Contains) > 0) &&
		in.media != mediaGRPC && !in.request.VersionPoll
}

// stream reads a body that is too large to hold, and gives doc its digest if it can.
func (in *Inspector) stream(doc *document, codings []string) {
	d := &digest{missing: slices.Clone(in.expect.Contains)}
	for _, text := range d.missing {
		d.overlap = max(d.overlap, len(text))
	}
	if in.expect.SHA256 != nil && len(codings) > 0 {
		d.sum = sha256.New()
	}
	fields := in.wantedFields()
	own := len(fields)
	if in.readsGraphQL() {
		fields = append(fields, jsonpath.Field{Path: "errors"}, jsonpath.Field{Path: "0"})
	}
	streamed := in.body.Stream(codings, d, func(r io.Reader) {
		if in.validatesJSON() {
			d.jsonErr = jsonpath.ScanReader(r, fields)
		}
	})
	doc.AtLeast = max(doc.AtLeast, streamed.Size)
	switch {
	case streamed.Err != nil:
		doc.Obstacle, doc.decodeErr = content.None, streamed.Err
	case streamed.Obstacle != content.None:
		doc.Obstacle = streamed.Obstacle
	case !errors.Is(d.jsonErr, jsonpath.ErrTooDeep):
		d.size = streamed.Size
		if in.readsGraphQL() {
			d.errors, d.isList = fields[own], fields[own+1].Value.Exists()
		}
		doc.digest, doc.validJSON = d, in.validatesJSON() && d.jsonErr == nil
		in.takeFields(doc, fields[:own])
	}
}
