package http1

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
)

// framingFields is what a head says about where its body ends.
type framingFields struct {
	http10           bool
	chunked          bool
	close, keepAlive bool
	length           int64 // -1 if not declared
	problem          error // matters only if there is a body to frame
}

func (r *Reader) readHead(toHead bool, h Handler) (Response, error) {
	for {
		resp, fields := Response{Declared: -1}, framingFields{length: -1}
		status, err := r.statusLine(&fields)
		if err != nil {
			return resp, err
		}
		final := status >= 200 || status == http.StatusSwitchingProtocols
		if final {
			resp.Status = status
		}
		for {
			name, value, err := r.field()
			if err != nil {
				return resp, err
			}
			if name == nil {
				break
			}
			if final {
				h.Header(name, value)
				fields.note(name, value, h)
				resp.Declared = fields.length
			}
		}
		if final {
			return resp, fields.frame(&resp, toHead)
		}
	}
}

func (r *Reader) statusLine(fields *framingFields) (int, error) {
	// Another protocol may never send a line break, so judge each byte as it comes.
	const prefix = "HTTP/1."
	for seen := 0; seen < len(prefix); {
		if _, err := r.Peek(seen + 1); err != nil {
			return 0, err
		}
		start, _ := r.Peek(r.Buffered())
		if seen = min(len(start), len(prefix)); string(start[:seen]) != prefix[:seen] {
			first, _, _ := bytes.Cut(start, []byte("\r\n"))
			return 0, wire.Malformed(`expected HTTP/1.x, got "%s"`, first)
		}
	}
	line, err := r.line()
	if err != nil {
		return 0, err
	}
	rest := trim(line[len(prefix):])
	if len(rest) >= 5 && '0' <= rest[0] && rest[0] <= '9' && rest[1] == ' ' && (len(rest) == 5 || rest[5] == ' ') {
		if status, err := strconv.ParseUint(string(rest[2:5]), 10, 16); err == nil && status >= 100 {
			fields.http10 = rest[0] == '0'
			return int(status), nil
		}
	}
	return 0, wire.Malformed(`expected a status line, got "%s"`, trim(line))
}

func is(text []byte, want string) bool {
	return len(text) == len(want) && bytes.EqualFold(text, []byte(want))
}

func (f *framingFields) note(rawName, value []byte, h Handler) {
	name := trim(rawName)
	isLength, isCoding := is(name, "content-length"), is(name, "transfer-encoding")
	if !isLength && !isCoding && !is(name, "connection") {
		return
	}
	if len(name) != len(rawName) && (isLength || isCoding) {
		f.problem = wire.Malformed("white space around the name %s", name)
	}
	for more := true; more; {
		var item []byte
		item, value, more = bytes.Cut(value, []byte(","))
		switch item = trim(item); {
		case isLength:
			var err error
			if f.length, err = wire.ContentLength(f.length, string(item)); err != nil {
				f.problem = err
			}
		case isCoding:
			f.noteCoding(item, more, h)
		default:
			f.close = f.close || is(item, "close")
			f.keepAlive = f.keepAlive || is(item, "keep-alive")
		}
	}
}

func (f *framingFields) noteCoding(item []byte, more bool, h Handler) {
	switch {
	case f.chunked || !more && !is(item, "chunked"):
		f.problem = wire.Malformed(`Transfer-Encoding ends in "%s", not in one "chunked"`, item)
	case is(item, "chunked"):
		f.chunked = true
	default:
		h.Header([]byte("content-encoding"), item) // it is undone in the same way
	}
}

// frame applies RFC 9112, section 6.3.
func (f *framingFields) frame(resp *Response, toHead bool) error {
	resp.Close = f.close || f.http10 && !f.keepAlive || resp.Status == http.StatusSwitchingProtocols
	switch {
	case toHead || resp.Status < 200 || resp.Status == http.StatusNoContent || resp.Status == http.StatusNotModified:
		resp.Framing = NoBody
	case f.problem != nil:
		return f.problem
	case f.chunked && f.length >= 0:
		return wire.Malformed("both chunked and Content-Length")
	case f.chunked && f.http10:
		return wire.Malformed("chunked in HTTP/1.0")
	case f.chunked:
		resp.Framing = Chunked
	case f.length >= 0:
		resp.Framing = ByLength
	default:
		resp.Framing, resp.Close = UntilClose, true
	}
	return nil
}
