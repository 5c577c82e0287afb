package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

// access is one line of an access log.
type access struct {
	origin         string // empty if the log does not name it
	method, target string
	status         int
}

// parseAccess reads a line in any of the formats. It may begin with a prefix, as docker compose and syslog add.
func parseAccess(line []byte) (access, bool) {
	if start := bytes.IndexByte(line, '{'); start >= 0 && json.Valid(line[start:]) {
		return parseJSONAccess(gjson.ParseBytes(line[start:]))
	}
	return parseCommonAccess(string(line))
}

// parseCommonAccess reads `[date] "GET /path HTTP/1.1" 200`, wherever that stands in a line.
func parseCommonAccess(line string) (access, bool) {
	_, rest, found := strings.Cut(line, `] "`)
	end := 0
	for end < len(rest) && rest[end] != '"' {
		if rest[end] == '\\' {
			end++
		}
		end++
	}
	if !found || end >= len(rest) {
		return access{}, false
	}
	statusText, _, _ := strings.Cut(strings.TrimSpace(rest[end+1:]), " ")
	status, err := strconv.Atoi(statusText)
	method, target, _ := strings.Cut(rest[:end], " ")
	if version := strings.LastIndex(target, " HTTP/"); version >= 0 {
		target = target[:version]
	}
	if strings.Contains(target, `\`) {
		target = logEscapes.Replace(target)
	}
	return access{method: method, target: target, status: status}, err == nil
}

// logEscapes turns the escapes of nginx and Apache into those of a URL.
var logEscapes = strings.NewReplacer(`\x`, "%", `\"`, "%22", `\\`, "%5C")

func parseJSONAccess(line gjson.Result) (access, bool) {
	if uri := line.Get("request.uri"); uri.Exists() { // Caddy
		scheme := "http"
		if line.Get("request.tls").Exists() {
			scheme = "https"
		}
		origin := originOf(scheme, line.Get("request.host").Str)
		status := line.Get("status")
		return access{origin, line.Get("request.method").Str, uri.Str, int(status.Int())}, status.Exists()
	}
	if path := line.Get("RequestPath"); path.Exists() { // Traefik
		scheme := cmp.Or(line.Get("RequestScheme").Str, "http")
		origin := originOf(scheme, cmp.Or(line.Get("RequestAddr").Str, line.Get("RequestHost").Str))
		return access{origin, line.Get("RequestMethod").Str, path.Str, int(line.Get("DownstreamStatus").Int())}, true
	}
	if wrapped := line.Get("log"); wrapped.Type == gjson.String { // Docker's own log file
		return parseAccess([]byte(wrapped.Str))
	}
	return access{}, false
}

func originOf(scheme, host string) string {
	if host == "" {
		return ""
	}
	port := ":80"
	if scheme == "https" {
		port = ":443"
	}
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(host), port)
}

func containsAccessLine(head []byte) bool {
	for line := range bytes.Lines(head) {
		if _, ok := parseAccess(line); ok {
			return true
		}
	}
	return false
}

func readAccessLog(d *draft, source *bufio.Reader) error {
	routes := newRouteCounter()
	var requests, unread, firstUnread int64
	for number := int64(1); ; number++ {
		line, err := readLine(source)
		if a, ok := parseAccess(line); ok {
			requests++
			d.countAccess(routes, a)
		} else if len(bytes.TrimSpace(line)) > 0 {
			unread++
			firstUnread = cmp.Or(firstUnread, number)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			d.note("The compressed log is cut short.")
			break
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if unread > 0 {
		d.note("Skipped %s that held no request; the first is line %d.", human.Plural(unread, "line"), firstUnread)
	}
	d.source = "an access log of " + human.Plural(requests, "request")
	routes.addTo(d)
	return nil
}

// readLine returns only a stub of a line that is longer than the reader's buffer.
func readLine(source *bufio.Reader) ([]byte, error) {
	line, err := source.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		line = []byte("…")
		_, err = source.ReadSlice('\n')
	}
	return line, err
}

var (
	plainMethod = regexp.MustCompile(`^[A-Z]{3,10}$`)
	// hashedName matches a file whose name changes with its content, such as app.3f9a8b7c.js or index-BkQ3x9Zl.css.
	hashedName = regexp.MustCompile(`[./-]([0-9a-f]{8,}|\w*(\d\w*[A-Z]|[A-Z]\w*\d)\w*)(\.\w+)+(\?|$)`)
)

func isValidTarget(target string) bool {
	path, _, _ := strings.Cut(target, "?")
	_, err := url.PathUnescape(path)
	return err == nil
}

func (d *draft) countAccess(routes *routeCounter, a access) {
	if request.HasScheme(a.target) { // as a forward proxy logs it
		var c call
		if c.setURL(a.target) == nil {
			a.origin, a.target = c.origin, "/"+strings.TrimPrefix(c.Path.Value, "/")
		}
	}
	a.target, _, _ = strings.Cut(a.target, "#")
	switch {
	case !strings.HasPrefix(a.target, "/") || len(a.target) > maxTarget || !plainMethod.MatchString(a.method):
		d.skip(1, "not a method and a path, or a very long path")
	case strings.Contains(a.target, "%") && !isValidTarget(a.target):
		d.skip(1, invalidURL)
	case a.status == http.StatusSwitchingProtocols:
		d.skip(1, "WebSockets, which --stream checks")
	case a.status/100 == 4:
		d.skip(1, "answered with 4xx")
	case !isRead(a.method) && !d.options.Writes:
		d.skip(1, "not GET or HEAD; --writes keeps them")
	case !d.options.Static && hasStaticName(a.target) && hashedName.MatchString(a.target):
		d.skip(1, "static files whose names change with a deploy; --static keeps them")
	default:
		routes.count(a)
	}
}
