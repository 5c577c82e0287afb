// Package importer makes a scenario of requests that were written down in another form: curl commands, a browser's
// HAR file, an access log or an OpenAPI description. It runs nothing, and it puts no credential in what it returns.
package importer

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
)

// maxLine is the longest line of an access log that is read.
const maxLine = 64 << 10

// Options choose among the requests.
type Options struct {
	// Origin is the scheme and host to keep, in place of the main one. For a log that names no host it is the URL.
	Origin string
	Static bool // keep scripts, stylesheets, images and fonts
	Writes bool // keep the methods other than GET and HEAD of an access log or a description
	Routes int  // how many of an access log's routes to keep
	// Path is the input's file, if it is one. A description's references may lead to the files in its folder.
	Path string
}

// Result is a scenario, and what its user must know of it.
type Result struct {
	Scenario []byte
	// Notes say what was left out, and which variables to set. They may quote the input, so escape them.
	Notes []string
}

// Import reads any of the formats, plain or compressed with gzip.
func Import(source io.Reader, options Options) (Result, error) {
	source, err := decompress(source)
	if err != nil {
		return Result{}, err
	}
	text, head, err := sheet.Lines(source)
	if err != nil {
		return Result{}, err
	}
	read, err := readerFor(head)
	if err != nil {
		return Result{}, err
	}
	d := newDraft(options)
	if options.Origin != "" {
		if d.origin, err = parseOrigin(options.Origin); err != nil {
			return Result{}, fmt.Errorf("--origin: %w", err)
		}
	}
	if err := read(d, bufio.NewReaderSize(text, maxLine)); err != nil {
		return Result{}, err
	}
	return d.finish()
}

func decompress(source io.Reader) (io.Reader, error) {
	raw := bufio.NewReader(source)
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // a failed read fails again later
		return gzip.NewReader(raw)
	}
	return raw, nil
}

// LooksLikeCurl reports whether text begins as a curl command does.
func LooksLikeCurl(text string) bool { return startsCurl.MatchString(text) }

var (
	harStart    = regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`)
	curlCommand = regexp.MustCompile(`(?m)(^|[\s|;&(/>])curl(\.exe)?(\s|\\$)`)
	powerShell  = regexp.MustCompile(`Invoke-(WebRequest|RestMethod)|^\s*(await )?fetch\(`)
	// With its keys in order, a large description names its version long after its beginning.
	openAPIYAML = regexp.MustCompile(`(?m)^["']?(openapi|swagger)["']?\s*:|` +
		`\A(---\s*)?(basePath|components|consumes|definitions):`)
	openAPIJSON = regexp.MustCompile(`(?s)^\s*\{.*\b(openapi|swagger|components|definitions|paths)"?\s*:`)
	fencedBlock = regexp.MustCompile("(?m)^```") // in YAML, one would be indented
	postman     = regexp.MustCompile(`_postman_id|schema\.getpostman\.com`)
	vegeta      = regexp.MustCompile(`(?m)^[A-Z]+ https?://\S+\s*$`)
	startsCurl  = regexp.MustCompile(`^\s*(\$ )?curl(\.exe)?\s`)
)

// hasCurlLine tells a terminal's session from a log, though it may show one.
func hasCurlLine(head []byte) bool {
	for line := range bytes.Lines(head) {
		if beginsCurl.Match(line[len(prompt.Find(line)):]) {
			return true
		}
	}
	return false
}

// readerFor tells the format from the file's beginning.
func readerFor(head []byte) (func(*draft, *bufio.Reader) error, error) {
	switch {
	case len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("it is empty")
	case harStart.Match(head):
		return readHAR, nil
	case startsCurl.Match(head), fencedBlock.Match(head) && curlCommand.Match(head):
		return readCurl, nil
	case openAPIYAML.Match(head):
		return readOpenAPI, nil
	case hasCurlLine(head):
		return readCurl, nil
	case containsAccessLine(head):
		return readAccessLog, nil
	case postman.Match(head):
		return nil, errors.New("it is a Postman collection: import its requests' cURL code snippets instead")
	case openAPIJSON.Match(head):
		return readOpenAPI, nil
	case curlCommand.Match(head):
		return readCurl, nil
	case powerShell.Match(head):
		return nil, errors.New(`it is PowerShell or JavaScript: in the browser, choose "Copy as cURL" instead`)
	case vegeta.Match(head):
		return nil, errors.New("it is a list of targets, which needs no import: loadcheck --targets FILE")
	}
	return nil, errors.New("it is not curl commands, a HAR file, an OpenAPI description, " +
		"or an access log with each request's method, path and status")
}
