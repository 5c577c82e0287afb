package http1

import (
	"bytes"
	"strconv"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

func (r *Reader) readChunks(resp *Response, h Handler) error {
	forTrailers := r.budget
	for {
		r.budget = wire.MaxHead
		size, err := r.chunkSize()
		if err != nil {
			return err
		}
		if size == 0 {
			break
		}
		if err := r.copyBody(resp, size, h); err != nil {
			return err
		}
		for _, want := range []byte("\r\n") {
			if got, err := r.ReadByte(); err != nil {
				return err
			} else if got != want {
				return wire.Malformed("a chunk runs past its size of %d", size)
			}
		}
	}
	r.budget = forTrailers
	return r.eachField(h.Trailer)
}

func (r *Reader) chunkSize() (int64, error) {
	line, err := r.line()
	if err != nil {
		return 0, err
	}
	// Parsers disagree on where a line with a bare CR or LF ends, and so on the
	// body (RFC 9112, erratum 7633).
	if bytes.IndexByte(line, '\r') == len(line)-2 && !isBlank(line[0]) {
		digits, _, _ := bytes.Cut(line, []byte(";"))
		if size, err := strconv.ParseUint(string(trim(digits)), 16, 63); err == nil {
			return int64(size), nil
		}
	}
	return 0, wire.Malformed(`expected a chunk size and CRLF, got "%s"`, trim(line))
}
