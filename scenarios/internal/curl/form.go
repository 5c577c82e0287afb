package curl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

// form is a multipart body.
type form struct {
	encoded bytes.Buffer
	writer  *multipart.Writer
	closed  bool
}

func newForm() *form {
	f := &form{}
	f.writer = multipart.NewWriter(&f.encoded)
	return f
}

// field is one part of a form.
type field struct {
	name, fileName, contentType string
	content                     []byte
}

// Browsers and curl escape a field's name and its file's name in this way.
var escapeName = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace

func (f *form) add(part field) error {
	disposition := `form-data; name="` + escapeName(part.name) + `"`
	if part.fileName != "" {
		disposition += `; filename="` + escapeName(part.fileName) + `"`
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if part.contentType != "" {
		header.Set("Content-Type", part.contentType)
	}
	w, err := f.writer.CreatePart(header)
	if err == nil {
		_, err = w.Write(part.content)
	}
	return err
}

// encode ends the form, and returns it.
func (f *form) encode() []byte {
	if !f.closed {
		f.closed = true
		_ = f.writer.Close() // a buffer takes every write
	}
	return f.encoded.Bytes()
}

// contentType adds the form's boundary to a type, or else to the usual one.
func (f *form) contentType(given string) string {
	mediaType, _, _ := strings.Cut(given, "; boundary=")
	return cmp.Or(mediaType, "multipart/form-data") + "; boundary=" + f.writer.Boundary()
}

// addField reads the text of --form or --form-string.
func (b *body) addField(flag, text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write name=text, name=@FILE or name=<FILE")
	}
	part := field{name: name, content: []byte(value)}
	if flag == "form" {
		if err := b.readField(&part, value); err != nil {
			return err
		}
	}
	if b.form == nil {
		b.form = newForm()
	}
	return b.form.add(part)
}

// readField reads what follows "name=": text, @FILE or <FILE, and then options.
func (b *body) readField(part *field, value string) (err error) {
	source, value := cutSource(value)
	word, options := cutWord(value)
	part.content = []byte(word)
	if source == "@" && strings.Contains(word, ",") && !strings.HasPrefix(value, `"`) {
		return errors.New(`give each file a --form of its own, or put "quotes" around a name that holds a comma`)
	}
	if source != "" {
		if part.content, err = b.files.Bytes("form", word, files.MaxContent); err != nil {
			return err
		}
	}
	if source == "@" {
		part.fileName = filepath.Base(word)
	}
	if err := part.readOptions(options); err != nil {
		return err
	}
	part.contentType = cmp.Or(part.contentType, typeByName(part.fileName))
	if source == "@" {
		part.contentType = cmp.Or(part.contentType, typeByName(word), "application/octet-stream")
	}
	return request.CheckHeader("Content-Type", part.contentType)
}

// readOptions reads ";type=TYPE" and ";filename=NAME".
func (part *field) readOptions(options string) error {
	for options != "" {
		key, rest, _ := strings.Cut(strings.TrimLeft(options, "; "), "=")
		var value string
		value, options = cutWord(rest)
		switch key = strings.ToLower(key); {
		case key == "type":
			part.contentType = value
		case key == "filename":
			part.fileName = value
		case key == "headers" || key == "encoder":
			return fmt.Errorf(";%s= is not supported: build the form in a file, and send it with --body", key)
		case part.contentType != "" && value != "": // such as the type's charset
			part.contentType += ";" + key + "=" + value
		default:
			return errors.New("a ; starts type= or filename=: use --form-string for text that holds one")
		}
	}
	return nil
}

// cutSource cuts off the @ or < that says that a file's name follows.
func cutSource(value string) (source, rest string) {
	if strings.HasPrefix(value, "@") || strings.HasPrefix(value, "<") {
		return value[:1], value[1:]
	}
	return "", value
}

var quotedWord = regexp.MustCompile(`(?s)^\s*"((?:[^"\\]|\\.)*)"\s*`)

// cutWord returns text up to a semicolon, or what is in the quotes that it
// begins with.
func cutWord(text string) (word, rest string) {
	if m := quotedWord.FindStringSubmatch(text); m != nil {
		return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(m[1]), text[len(m[0]):]
	}
	word, _, _ = strings.Cut(text, ";")
	return strings.Trim(word, " \t"), text[len(word):]
}

// formFile finds the file in "name=@FILE" or "name=<FILE".
func formFile(text string) (before, path, after string) {
	name, value, _ := strings.Cut(text, "=")
	source, value := cutSource(value)
	if source == "" {
		return text, "", ""
	}
	path, options := cutWord(value)
	if source == "@" && !strings.Contains(options, "filename=") {
		// The upload keeps its name, even if the caller moves the file.
		options = `;filename="` + filepath.Base(path) + `"` + options
	}
	return name + "=" + source + `"`, path, `"` + options
}

// typeByName knows the same few types as curl, on every system.
func typeByName(name string) string {
	return map[string]string{
		".gif": "image/gif", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png",
		".svg": "image/svg+xml", ".txt": "text/plain", ".htm": "text/html", ".html": "text/html",
		".pdf": "application/pdf", ".xml": "application/xml",
	}[strings.ToLower(filepath.Ext(name))]
}
