package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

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
	origin := a.origin()
	var c call
	switch {
	case request.HasScheme(a.target) && c.setURL(a.target) == nil: // as a forward proxy or a balancer logs it
		origin, a.target = c.origin, "/"+strings.TrimPrefix(c.Path.Value, "/")
	case a.scheme != "" || a.host == "":
	case strings.HasSuffix(d.origin, "://"+strings.ToLower(a.host)):
		origin = d.origin
	case d.origin == "" && !strings.Contains(a.host, ":"):
		d.note("The log names no scheme, so http is taken; --origin gives another.")
	}
	a.target, _, _ = strings.Cut(a.target, "#")
	switch {
	case !strings.HasPrefix(a.target, "/") || len(a.target) > maxTarget || !plainMethod.MatchString(a.method):
		d.skip(1, "not a method and a path, or a very long path")
	case strings.Contains(a.target, "%") && !isValidTarget(a.target):
		d.skip(1, invalidURL)
	case a.status == http.StatusSwitchingProtocols || a.isStream:
		d.skip(1, "WebSockets or event streams, which --stream checks")
	case a.status/100 == 4:
		d.skip(1, "answered with 4xx")
	case !isRead(a.method) && !d.options.Writes:
		d.skip(1, "not GET or HEAD; --writes keeps them")
	case !d.options.Static && hasStaticName(a.target) && hashedName.MatchString(a.target):
		d.skip(1, "static files whose names change with a deploy; --static keeps them")
	default:
		routes.count(origin, a)
	}
}
