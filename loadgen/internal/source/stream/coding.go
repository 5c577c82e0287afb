package stream

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is RFC 9659's limit.
const maxZstdWindow = 8 << 20

// decoders undo a Content-Encoding as the body comes. A proxy that compresses a stream may hold its
// events back, which a browser suffers too.
var decoders = map[string]func(io.Reader) (io.Reader, error){
	"identity": func(r io.Reader) (io.Reader, error) { return r, nil },
	"gzip":     func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate":  func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":       func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r io.Reader) (io.Reader, error) { // with one decoder it starts no goroutine, and needs no Close
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	},
}

func codingOf(resp *http.Response) string {
	return cmp.Or(strings.ToLower(resp.Header.Get("Content-Encoding")), "identity")
}

// decode copies a body to its end. That may come before the coding's own, which servers often leave out.
func decode(w io.Writer, body io.Reader, coding string, bufferSize int) error {
	coded := &endedReader{Reader: body}
	content, err := decoders[coding](coded)
	if err == nil {
		// Hiding WriteTo keeps a decoder from gathering more than has to be read.
		_, err = io.CopyBuffer(w, struct{ io.Reader }{content}, make([]byte, min(readSize, bufferSize)))
	}
	switch isEarlyEnd := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case coded.end != nil && !errors.Is(coded.end, io.EOF):
		return coded.end
	case coded.end != nil && isEarlyEnd:
		return nil
	default:
		return err
	}
}

// endedReader remembers how reading ended.
type endedReader struct {
	io.Reader
	end error
}

func (r *endedReader) Read(p []byte) (n int, err error) {
	n, r.end = r.Reader.Read(p)
	return n, r.end
}
