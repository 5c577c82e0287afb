package importer

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strings"
	"unicode/utf8"
)

// fixedBoundary takes the place of a form's random one, so that the same input always gives the same scenario.
const fixedBoundary = "loadcheck-form-boundary"

func boundaryOf(contentType string) string {
	_, params, _ := mime.ParseMediaType(contentType)
	return params["boundary"]
}

// restoreCRLF is for a multipart body that was copied in a form which has no CR.
func (d *draft) restoreCRLF(c *call) {
	if body := c.body(); boundaryOf(c.header("Content-Type", ",")) != "" && strings.Contains(body, "\n") &&
		!strings.Contains(body, "\r") {
		c.BodyText.Value = strings.ReplaceAll(body, "\n", "\r\n")
		d.note("The lines of a multipart body were made to end in CRLF, as they must.")
	}
}

// lacksUpload reports whether a multipart body names a file and has no content for it, which is how browsers save one.
func (c *call) lacksUpload() bool {
	boundary := boundaryOf(c.header("Content-Type", ","))
	for form := multipart.NewReader(strings.NewReader(c.body()), boundary); boundary != ""; {
		part, err := form.NextRawPart()
		if err != nil {
			break
		}
		if size, _ := io.Copy(io.Discard, part); size == 0 && part.FileName() != "" {
			return true
		}
	}
	return false
}

// multipartOf writes the fields that a HAR file lists. An error is that of a boundary which is not valid.
func multipartOf(params []harParam, boundary string) (string, error) {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	err := form.SetBoundary(boundary)
	for _, p := range params {
		disposition := `form-data; name="` + quoteName(p.Name) + `"`
		header := textproto.MIMEHeader{}
		if p.FileName != "" {
			disposition += `; filename="` + quoteName(p.FileName) + `"`
			p.ContentType = cmp.Or(p.ContentType, "application/octet-stream")
		}
		if header.Set("Content-Disposition", disposition); p.ContentType != "" {
			header.Set("Content-Type", p.ContentType)
		}
		part, _ := form.CreatePart(header) // writing to a string cannot fail
		_, _ = io.WriteString(part, p.Value)
	}
	err = errors.Join(err, form.Close())
	return body.String(), err
}

// quoteName escapes a field's name as browsers do.
var quoteName = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace

// restoreLatin1 is for Firefox, which copies é as \xe9, though it sent UTF-8. Binary data is left as it is.
func (d *draft) restoreLatin1(c *call) {
	mediaType, params, _ := mime.ParseMediaType(c.header("Content-Type", ","))
	isText := textType.MatchString(mediaType) && strings.EqualFold(cmp.Or(params["charset"], "utf-8"), "utf-8")
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' && r != '\n' }
	body := c.body()
	if utf8.ValidString(body) || !isText || strings.ContainsFunc(body, isControl) {
		return
	}
	var text strings.Builder
	for body != "" {
		r, size := utf8.DecodeRuneInString(body)
		if size == 1 {
			r = rune(body[0])
		}
		text.WriteRune(r)
		body = body[size:]
	}
	c.BodyText.Value = text.String()
	d.note(`Bytes such as \xe9 in a body were taken for letters, as Firefox copies them, and are sent as UTF-8.`)
}

var textType = regexp.MustCompile(`^text/|json|xml|graphql|x-www-form-urlencoded|^multipart/form-data`)
