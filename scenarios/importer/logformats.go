package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// access is one line of an access log.
type access struct {
	scheme, host   string // each is empty if the log does not name it
	method, target string
	status         int
	isStream       bool
}

// parseAccess reads a line in any of the formats. It may begin with a prefix, as docker compose and syslog add.
func parseAccess(line []byte) (access, bool) {
	if start := bytes.IndexByte(line, '{'); start >= 0 && json.Valid(line[start:]) {
		return parseJSONAccess(gjson.ParseBytes(line[start:]))
	}
	if a, ok := parseCommonAccess(string(line)); ok {
		return a, true
	}
	return parseBalancerAccess(line)
}

// setRequestLine takes "GET /path HTTP/1.1".
func (a *access) setRequestLine(line string) {
	a.method, a.target, _ = strings.Cut(line, " ")
	if version := strings.LastIndex(a.target, " HTTP/"); version >= 0 {
		a.target = a.target[:version]
	}
}

// parseCommonAccess reads `[date] "GET /path HTTP/1.1" 200`, wherever that stands in a line.
func parseCommonAccess(line string) (access, bool) {
	before, rest, found := strings.Cut(line, `] "`)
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
	a := access{host: virtualHost(before[:max(0, strings.LastIndexByte(before, '['))]), status: status}
	a.setRequestLine(rest[:end])
	if strings.Contains(a.target, `\`) {
		a.target = logEscapes.Replace(a.target)
	}
	return a, err == nil
}

// logEscapes turns the escapes of nginx and Apache into those of a URL.
var logEscapes = strings.NewReplacer(`\x`, "%", `\"`, "%22", `\\`, "%5C")

var hostField = regexp.MustCompile(`^[\w.-]+:\d+$|^[\w-]+(\.[\w-]+)*\.[A-Za-z][\w-]*$`)

// virtualHost finds the host in "HOST CLIENT IDENTITY USER ", as Apache's vhost_combined has it.
func virtualHost(beforeDate string) string {
	fields := strings.Fields(beforeDate)
	if len(fields) < 4 {
		return ""
	}
	host, client := fields[len(fields)-4], fields[len(fields)-3]
	if _, err := netip.ParseAddr(client); err != nil && !hostField.MatchString(client) || !hostField.MatchString(host) {
		return ""
	}
	return host
}

// balancerFields are those of AWS's load balancers: two statuses, two sizes and the request, which has the whole URL.
var balancerFields = regexp.MustCompile(`[\d.] (\d{3}|-) (?:\d{3}|-) \d+ \d+ "(\S+ \w+://\S+) `)

func parseBalancerAccess(line []byte) (a access, ok bool) {
	fields := balancerFields.FindSubmatch(line)
	if fields == nil {
		return a, false
	}
	a.status, _ = strconv.Atoi(string(fields[1])) // "-" is no answer
	a.setRequestLine(string(fields[2]))
	return a, true
}

const eventStream = "text/event-stream"

func parseJSONAccess(line gjson.Result) (access, bool) {
	if wrapped := line.Get("log"); wrapped.Type == gjson.String { // Docker's own log file
		return parseAccess([]byte(wrapped.Str))
	}
	if uri := line.Get("request.uri"); uri.Exists() { // Caddy
		a := access{scheme: "http", host: line.Get("request.host").Str, target: uri.Str}
		if line.Get("request.tls").Exists() {
			a.scheme = "https"
		}
		a.method, a.status = line.Get("request.method").Str, int(line.Get("status").Int())
		a.isStream = strings.Contains(line.Get("resp_headers.Content-Type").Raw, eventStream) ||
			line.Get("request.headers.Accept.0").Str == eventStream
		return a, line.Get("status").Exists()
	}
	return parseFlatAccess(line.Map())
}

// parseFlatAccess knows Traefik's names. nginx has no JSON of its own, so its keys are what people call its variables.
func parseFlatAccess(fields map[string]gjson.Result) (access, bool) {
	first := func(names ...string) string {
		for _, name := range names {
			if text := fields[name].String(); text != "" && text != "-" && text != "_" { // nginx's ways to say none
				return text
			}
		}
		return ""
	}
	var a access
	a.setRequestLine(first("request"))
	if !plainMethod.MatchString(a.method) {
		a.method = first("RequestMethod", "request_method", "method", "http_method")
		a.target = first("RequestPath", "request_uri", "uri", "path", "url", "request")
		if query := first("args", "query_string", "query"); query != "" && !strings.Contains(a.target, "?") {
			a.target += "?" + query
		}
	}
	a.scheme = first("RequestScheme", "scheme")
	a.host = first("RequestAddr", "RequestHost", "http_host", "vhost", "host", "server_name")
	a.isStream = first("request_Accept", "http_accept") == eventStream ||
		strings.HasPrefix(first("downstream_Content-Type", "sent_http_content_type"), eventStream)
	var err error
	a.status, err = strconv.Atoi(first("DownstreamStatus", "status", "response_status", "status_code"))
	return a, err == nil && a.method != "" && a.target != ""
}

// origin is empty if the log names no host. Without a scheme it goes by the port.
func (a access) origin() string {
	if a.host == "" {
		return ""
	}
	scheme, port := cmp.Or(a.scheme, "http"), ":80"
	if scheme == "https" || a.scheme == "" && strings.HasSuffix(a.host, ":443") {
		scheme, port = "https", ":443"
	}
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(a.host), port)
}
