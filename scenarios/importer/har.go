package importer

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

const maxEntries = 100_000

type harPair struct{ Name, Value string }

type harParam struct{ Name, Value, FileName, ContentType string }

// harEntry has the fields of HAR 1.2 that are used.
type harEntry struct {
	ResourceType string `json:"_resourceType"` // only from Chromium
	Request      struct {
		Method, URL string
		Headers     []harPair
		BodySize    float64
		PostData    *struct {
			MimeType, Text string
			Params         []harParam
		}
	}
	Response struct {
		Status  int
		Content struct{ MimeType string }
	}
}

func readHAR(d *draft, source *bufio.Reader) error {
	count := 0
	pageOrigin := "" // of the first page that loaded
	err := eachEntry(json.NewDecoder(source), func(e *harEntry) error {
		count++
		if count > maxEntries {
			return fmt.Errorf("it has over %s entries", human.Count(maxEntries))
		}
		c := newCall(strings.ToUpper(e.Request.Method), 1)
		if reason := e.skipReason(d.options); reason != "" {
			d.skip(1, reason)
		} else if err := c.setURL(e.Request.URL); err != nil {
			d.skip(1, err.Error())
		} else if err := e.fill(c); err != nil {
			d.skip(1, "the boundary of the multipart body is not valid")
		} else {
			d.restoreCRLF(c)
			d.add(c)
		}
		if pageOrigin == "" && e.isPage() {
			pageOrigin = c.origin
		}
		return nil
	})
	if err != nil {
		return harError(err, count)
	}
	d.source = "a HAR file of " + human.Plural(count, "request")
	d.origin = cmp.Or(d.origin, pageOrigin)
	d.keepOrigin()
	d.mergeCalls("their cookies or Referer", func(c *call) string { return c.identity("Cookie", "Referer") })
	if len(d.calls) > MaxRequests {
		d.mergeCalls("their headers", func(c *call) string { return c.Method + " " + c.Path.Value + " " + c.body() })
	}
	if len(d.calls) > MaxRequests {
		d.mergeCalls("their ids, queries or bodies", func(c *call) string {
			return c.Method + " " + request.Route(c.Path.Value, math.MaxInt)
		})
	}
	if slices.ContainsFunc(d.calls, func(c *call) bool { return !isRead(c.Method) }) {
		d.note("The scenario holds writes. A run repeats them, in any order.")
	}
	if len(d.calls) > 0 {
		d.note("Left out the browser's headers for caching, tracing and its connection, and its Sec-* headers.")
	}
	return nil
}

func harError(err error, entries int) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("entry %d: %s is a %s, which a HAR file does not have there", entries+1, wrong.Field,
			wrong.Value)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the HAR file is cut short after %s", human.Plural(entries, "request"))
	}
	return fmt.Errorf("after %s of the HAR file: %w", human.Plural(entries, "request"), err)
}

// eachEntry holds one entry in memory at a time, since a HAR file has the responses too.
func eachEntry(decoder *json.Decoder, take func(*harEntry) error) error {
	for _, key := range []string{"log", "entries"} {
		if err := enterObject(decoder, key); err != nil {
			return err
		}
	}
	if token, err := decoder.Token(); err != nil || token != json.Delim('[') {
		return cmp.Or(err, errors.New("its entries are not a list"))
	}
	for decoder.More() {
		var entry harEntry
		if err := decoder.Decode(&entry); err != nil {
			return err
		}
		if err := take(&entry); err != nil {
			return err
		}
	}
	_, err := decoder.Token() // the end of the list
	return err
}

// enterObject reads an object up to the value of one of its keys.
func enterObject(decoder *json.Decoder, key string) error {
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		if token, err := decoder.Token(); err != nil || token == key {
			return err
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
	return fmt.Errorf("it has no %s", key)
}

func (e *harEntry) header(name string) string {
	i := slices.IndexFunc(e.Request.Headers, func(h harPair) bool { return strings.EqualFold(h.Name, name) })
	if i < 0 {
		return ""
	}
	return e.Request.Headers[i].Value
}

func (e *harEntry) isPage() bool {
	status := e.Response.Status
	isDocument := e.ResourceType == "document" || e.ResourceType == "" && e.header("Sec-Fetch-Dest") != "iframe"
	return isDocument && strings.Contains(e.Response.Content.MimeType, "html") && (status/100 == 2 || status == 304)
}

var (
	staticKinds = strings.Fields("script stylesheet style image font media audio video manifest")
	staticType  = regexp.MustCompile(`^(image|font|audio|video)/|^text/css|javascript|font-woff|wasm`)
	staticFiles = strings.Fields(".js .mjs .css .map .png .jpg .jpeg .gif .svg .ico .webp .avif .woff .woff2 .ttf " +
		".otf .eot .mp4 .webm .mp3 .wasm .webmanifest")
)

func hasStaticName(target string) bool {
	name, _, _ := strings.Cut(target, "?")
	return slices.Contains(staticFiles, strings.ToLower(path.Ext(name)))
}

func (e *harEntry) isStatic() bool {
	kind := cmp.Or(e.ResourceType, e.header("Sec-Fetch-Dest"))
	return isRead(e.Request.Method) && (slices.Contains(staticKinds, kind) ||
		staticType.MatchString(e.Response.Content.MimeType) || hasStaticName(e.Request.URL))
}

func (e *harEntry) skipReason(options Options) string {
	status, data := e.Response.Status, e.Request.PostData
	switch {
	case status == http.StatusSwitchingProtocols, strings.HasPrefix(e.Request.URL, "ws"),
		strings.HasPrefix(e.Response.Content.MimeType, eventStream):
		return "WebSockets or event streams, which --stream checks"
	case !request.HasScheme(e.Request.URL):
		return "the URL is not http or https"
	case e.isStatic() && !options.Static:
		return "static files; --static keeps them, and a run's --assets finds them by itself"
	case e.header("Access-Control-Request-Method") != "":
		return "CORS preflights"
	case status < 200 || status >= 400:
		return "failed in the browser too"
	case e.Request.BodySize > 0 && (data == nil || data.Text == "" && len(data.Params) == 0):
		return "the browser did not save the body"
	}
	return ""
}

// browserHeader matches the headers that would be wrong to repeat, or that only make a scenario long.
var browserHeader = regexp.MustCompile(`(?i)^(:|sec-|if-|x-b3-|x-datadog-)|^(host|priority|pragma|cache-control|te|` +
	`dnt|upgrade-insecure-requests|keep-alive|proxy-connection|alt-used|traceparent|tracestate|baggage|sentry-trace)$`)

func (e *harEntry) fill(c *call) error {
	for _, h := range e.Request.Headers {
		name := http.CanonicalHeaderKey(h.Name)
		// A server may check where a write came from.
		needless := name == "Referer" && isRead(c.Method)
		needless = needless || name == "Accept" && h.Value == "*/*" // the default
		if !needless && !browserHeader.MatchString(name) && !slices.Contains(managedHeaders, name) {
			c.addHeader(name, h.Value)
		}
	}
	if len(c.Header["Cookie"]) > 1 { // HTTP/2 sends each apart
		c.Header["Cookie"] = []template.Text{{Value: c.header("Cookie", "; ")}}
	}
	if status := e.Response.Status; status >= 300 && status != http.StatusNotModified {
		c.alsoAccept(strconv.Itoa(status))
	}
	if e.Request.PostData == nil {
		return nil
	}
	return e.fillBody(c)
}

func (e *harEntry) fillBody(c *call) (err error) {
	data := e.Request.PostData
	contentType := cmp.Or(c.header("Content-Type", ","), data.MimeType)
	c.BodyText = &template.Text{Value: data.Text}
	switch {
	case data.Text != "":
	case strings.HasPrefix(strings.ToLower(contentType), "multipart/"):
		if boundaryOf(contentType) == "" {
			contentType += "; boundary=" + fixedBoundary
		}
		c.BodyText.Value, err = multipartOf(data.Params, boundaryOf(contentType))
	default:
		var fields []string
		for _, param := range data.Params {
			fields = append(fields, url.QueryEscape(param.Name)+"="+url.QueryEscape(param.Value))
		}
		c.BodyText.Value = strings.Join(fields, "&")
	}
	if contentType != "" {
		c.Header["Content-Type"] = []template.Text{{Value: contentType}}
	}
	return err
}
