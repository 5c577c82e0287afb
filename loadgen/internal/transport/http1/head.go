package http1

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// framingFields is what a head says about where its body ends.
type framingFields struct {
	http10           bool
	chunked          bool     // it is the last of the transfer codings
	codings          []string // the others, in order
	close, keepAlive bool
	length           int64         // -1 if not declared
	idleLimit        time.Duration // as in Response
	problem          error         // matters only if there is a body to frame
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
		err = r.eachField(func(name, value []byte) {
			if final {
				h.Header(name, value)
				if mayFrame(name) {
					fields.note(name, value)
				}
			}
		})
		resp.Declared = fields.length
		if err != nil {
			return resp, err
		}
		if final {
			// They are undone like content codings, and before those.
			for _, coding := range fields.codings {
				h.Header([]byte("Content-Encoding"), []byte(coding))
			}
			return resp, fields.frame(&resp, toHead)
		}
	}
}

func (r *Reader) statusLine(fields *framingFields) (int, error) {
	const usual = "HTTP/1.1 200 OK\r\n"
	if start, _ := r.Peek(min(len(usual), r.Buffered(), r.budget)); string(start) == usual {
		_, _ = r.Discard(len(usual))
		r.budget -= len(usual)
		return http.StatusOK, nil
	}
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
		if status, err := strconv.Atoi(string(rest[2:5])); err == nil && status >= 100 {
			fields.http10 = rest[0] == '0'
			return status, nil
		}
	}
	return 0, wire.Malformed(`expected a status line, got "%s"`, trim(line))
}

// mayFrame is a quick test that most of the fields which note ignores do not pass.
func mayFrame(name []byte) bool {
	initial := name[0] | 0x20 // in lower case
	return initial == 'c' || initial == 't' || initial == 'k' || isBlank(name[0])
}

func (f *framingFields) note(rawName, value []byte) {
	name := trim(rawName)
	var isLength, isCoding, isKeepAlive bool
	switch {
	case ascii.EqualFold(name, "Content-Length"):
		isLength = true
	case ascii.EqualFold(name, "Transfer-Encoding"):
		isCoding = true
	case ascii.EqualFold(name, "Keep-Alive"):
		isKeepAlive = true
	case !ascii.EqualFold(name, "Connection"):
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
			f.noteCoding(item)
		case isKeepAlive:
			f.noteKeepAlive(item)
		default:
			f.close = f.close || ascii.EqualFold(item, "close")
			f.keepAlive = f.keepAlive || ascii.EqualFold(item, "keep-alive")
		}
	}
}

func (f *framingFields) noteCoding(item []byte) {
	const maxCodings = 8
	isChunked := ascii.EqualFold(item, "chunked")
	switch {
	case len(item) == 0:
		return
	case isChunked && (f.chunked || slices.Contains(f.codings, "chunked")):
		f.problem = wire.Malformed(`Transfer-Encoding has "chunked" twice`)
		return
	case len(f.codings) >= maxCodings:
		f.problem = wire.Malformed("more than %d transfer codings", maxCodings)
		return
	case f.chunked:
		f.codings = append(f.codings, "chunked") // it was not the last after all
	}
	if f.chunked = isChunked; !isChunked {
		f.codings = append(f.codings, string(item))
	}
}

// noteKeepAlive reads one item of "Keep-Alive: timeout=5, max=100".
func (f *framingFields) noteKeepAlive(item []byte) {
	name, value, _ := bytes.Cut(item, []byte("="))
	number, err := strconv.ParseUint(string(bytes.Trim(value, " \t\"")), 10, 31)
	isTimeout := ascii.EqualFold(trim(name), "timeout")
	switch {
	case err != nil:
	case number == 0 && (isTimeout || ascii.EqualFold(trim(name), "max")):
		f.close = true
	case isTimeout:
		f.idleLimit = time.Duration(number) * time.Second
	}
}

// frame applies RFC 9112, section 6.3.
func (f *framingFields) frame(resp *Response, toHead bool) error {
	resp.Close = f.close || f.http10 && !f.keepAlive || resp.Status == http.StatusSwitchingProtocols
	resp.IdleLimit = f.idleLimit
	hasCodings := f.chunked || len(f.codings) > 0
	switch {
	case toHead || resp.Status < 200 || resp.Status == http.StatusNoContent || resp.Status == http.StatusNotModified:
		resp.Framing = NoBody
	case f.problem != nil:
		return f.problem
	case hasCodings && f.length >= 0:
		return wire.Malformed("both Transfer-Encoding and Content-Length")
	case hasCodings && f.http10:
		return wire.Malformed("Transfer-Encoding in HTTP/1.0")
	case f.chunked:
		resp.Framing = Chunked
	case f.length >= 0:
		resp.Framing = ByLength
	default:
		resp.Framing, resp.Close = UntilClose, true
	}
	return nil
}
