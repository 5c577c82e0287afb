// Package http1 reads HTTP/1.x responses strictly enough to judge them: it
// refuses ambiguous framing, tells a cut body from a whole one, and leaves any
// bytes past the end for the caller to find.
package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

const (
	bufferSize     = 4 << 10
	bulkBufferSize = 128 << 10
)

// Handler receives the final response's fields and its body, without chunk
// framing. The slices are valid only during the call.
type Handler interface {
	Header(name, value []byte)
	io.Writer
	Trailer(name, value []byte)
}

// Framing is how a body's end is known.
type Framing uint8

// The kinds of Framing. The zero value means that the head is not complete.
const (
	NoBody Framing = iota + 1
	ByLength
	Chunked
	UntilClose
)

// Response is what has been read of a response, whole or not.
type Response struct {
	Status   int
	Framing  Framing
	Declared int64 // Content-Length, or -1
	Read     int64
	Close    bool // the connection cannot carry another request
	// IdleLimit is how long the server says that it keeps an idle connection, or zero.
	IdleLimit time.Duration
}

// Reader reads the responses of one connection.
type Reader struct {
	*bufio.Reader
	budget int    // bytes of head that may still come
	joined []byte // for a line that the buffer cannot hold in one piece
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader { return &Reader{Reader: bufio.NewReaderSize(src, bufferSize)} }

// ReadResponse reads one final response, passing over interim ones. An error
// is wire.ErrMalformed or the connection's, with io.EOF if it ended early.
func (r *Reader) ReadResponse(toHead bool, h Handler) (Response, error) {
	r.budget = wire.MaxHead
	resp, err := r.readHead(toHead, h)
	if err == nil {
		switch resp.Framing {
		case ByLength:
			err = r.copyBody(&resp, resp.Declared, h)
		case Chunked:
			err = r.readChunks(&resp, h)
		case UntilClose:
			if err = r.copyBody(&resp, 1<<63-1, h); errors.Is(err, io.EOF) {
				err = nil
			}
		}
	}
	r.joined = nil
	return resp, err
}

// line reads a line with its ending. The slice is valid until the next read.
func (r *Reader) line() ([]byte, error) {
	r.joined = r.joined[:0]
	for {
		part, err := r.ReadSlice('\n')
		if r.budget -= len(part); r.budget < 0 {
			return nil, wire.ErrHeadTooLarge
		}
		if err == nil && len(r.joined) == 0 {
			return part, nil
		}
		r.joined = append(r.joined, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return r.joined, err
		}
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// trim removes blanks from both ends, and a line ending.
func trim(b []byte) []byte {
	start, end := 0, len(b)
	for start < end && isBlank(b[start]) {
		start++
	}
	for ; start < end; end-- {
		if c := b[end-1]; c > ' ' || c != '\r' && c != '\n' && !isBlank(c) {
			break
		}
	}
	return b[start:end]
}

// eachField passes header fields to take, up to the empty line that ends them.
func (r *Reader) eachField(take func(name, value []byte)) error {
	for {
		r.eachPlainField(take)
		name, value, err := r.field()
		if name == nil {
			return err
		}
		take(name, value)
	}
}

// eachPlainField is a shortcut for fields that lie whole in the buffer, each on
// one line. It leaves anything else to field.
func (r *Reader) eachPlainField(take func(name, value []byte)) {
	buffered, _ := r.Peek(min(r.Buffered(), r.budget))
	rest := buffered
	for {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 || end+1 == len(rest) || isBlank(rest[end+1]) {
			break
		}
		colon := bytes.IndexByte(rest[:end], ':')
		if colon <= 0 {
			break
		}
		take(rest[:colon], trim(rest[colon+1:end]))
		rest = rest[end+1:]
	}
	used, _ := r.Discard(len(buffered) - len(rest))
	r.budget -= used
}

// field reads one header field, joining folded lines. The name is nil at the
// empty line that ends a head.
func (r *Reader) field() (name, value []byte, err error) {
	line, err := r.line()
	if err != nil || line[0] == '\n' || string(line) == "\r\n" {
		return nil, nil, err
	}
	for {
		if r.Buffered() == 0 {
			line = bytes.Clone(line) // looking ahead will refill the buffer
		}
		next, err := r.Peek(1)
		if err != nil {
			return nil, nil, err
		}
		if !isBlank(next[0]) {
			break
		}
		if line, err = r.unfold(line); err != nil {
			return nil, nil, err
		}
	}
	colon := bytes.IndexByte(line, ':')
	if colon <= 0 {
		return nil, nil, wire.Malformed(`expected a header, got "%s"`, trim(line))
	}
	return line[:colon], trim(line[colon+1:]), nil
}

// unfold joins to a line all the folded lines that follow it.
func (r *Reader) unfold(line []byte) ([]byte, error) {
	whole := bytes.Clone(trim(line))
	for {
		if next, err := r.Peek(1); err != nil || !isBlank(next[0]) {
			return whole, err
		}
		more, err := r.line()
		if err != nil {
			return nil, err
		}
		whole = append(append(whole, ' '), trim(more)...)
	}
}

// Long bodies are read in large pieces, but an idle connection keeps none.
var bulkBuffers = sync.Pool{New: func() any { return new([bulkBufferSize]byte) }}

// copyBody passes the next n bytes to w.
func (r *Reader) copyBody(resp *Response, n int64, w io.Writer) error {
	for n > 0 {
		if _, err := r.Peek(1); err != nil {
			return err
		}
		part, _ := r.Peek(int(min(n, int64(r.Buffered()))))
		_, _ = w.Write(part)
		_, _ = r.Discard(len(part))
		resp.Read += int64(len(part))
		n -= int64(len(part))
		if n > bufferSize && len(part) > bufferSize/2 {
			read, err := r.copyBulk(n, w)
			resp.Read += read
			if n -= read; err != nil && n > 0 {
				return err
			}
		}
	}
	return nil
}

// copyBulk copies up to n bytes for as long as they come quickly.
func (r *Reader) copyBulk(n int64, w io.Writer) (copied int64, err error) {
	buf := bulkBuffers.Get().(*[bulkBufferSize]byte)
	defer bulkBuffers.Put(buf)
	for read := bufferSize; read >= bufferSize && copied < n && err == nil; {
		read, err = r.Read(buf[:min(n-copied, bulkBufferSize)])
		_, _ = w.Write(buf[:read])
		copied += int64(read)
	}
	return copied, err
}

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
