package content

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	// More layers than this are not decoded: each can cost MaxSize of work.
	maxCodings = 4
	// RFC 9659's limit. A decoder allocates the window that a frame declares, so
	// a larger one counts as too large to check.
	maxZstdWindow = 8 << 20
)

// decoders start to read a source in each known coding.
var decoders = map[string]func(*workspace, io.Reader) (io.Reader, error){
	"gzip":    (*workspace).readGzip,
	"x-gzip":  (*workspace).readGzip,
	"deflate": (*workspace).readDeflate,
	"br":      (*workspace).readBrotli,
	"zstd":    (*workspace).readZstd,
}

// AppendCodings adds to list the codings that a Content-Encoding header names.
func AppendCodings(list []string, header []byte) []string {
	if string(header) == "gzip" && len(list) == 0 {
		return append(list, "gzip") // the common case, without allocating
	}
	for name := range strings.SplitSeq(strings.ToLower(string(header)), ",") {
		if name = strings.TrimSpace(name); name != "" && name != "identity" && len(list) <= maxCodings {
			list = append(list, name)
		}
	}
	return list
}

// Known reports whether a body in these codings can be decoded.
func Known(codings []string) bool {
	isUnknown := func(name string) bool { return decoders[name] == nil }
	return len(codings) <= maxCodings && !slices.ContainsFunc(codings, isUnknown)
}

// looksSmall reports whether decoding is worth trying without a turn. It never
// is for Brotli and Zstandard, where a few bytes can ask for a window of megabytes.
func looksSmall(sent []byte, codings []string) bool {
	if len(codings) != 1 {
		return false
	}
	switch codings[0] {
	case "gzip", "x-gzip":
		// The last four bytes claim to be the decoded size.
		return len(sent) < 4 || binary.LittleEndian.Uint32(sent[len(sent)-4:]) <= chunkSize
	case "deflate":
		return true
	default:
		return false
	}
}

// A workspace holds the buffers and decoders for one body at a time. They cost
// more to set up than most bodies do to decode.
type workspace struct {
	limit         int // the most bytes that it decodes
	input, output []byte

	source  bytes.Reader
	gzip    gzip.Reader
	deflate io.ReadCloser
	brotli  *brotli.Reader
	zstd    *zstd.Decoder
}

// reserve makes room for n more bytes. A buffer that is no longer small gets its
// full size at once, since copying megabytes to grow it would hold up other work.
func reserve(buffer []byte, n int) []byte {
	if len(buffer)+n > 2*chunkSize {
		n = MaxSize + 1 - len(buffer)
	}
	return slices.Grow(buffer, n)
}

// join copies the first size bytes of the chunks into one slice.
func (w *workspace) join(chunks []*chunk, size int) []byte {
	w.input = reserve(w.input[:0], len(chunks)*chunkSize)
	for i, c := range chunks {
		w.input = append(w.input, c[:]...)
		if i%8 == 7 {
			Pause()
		}
	}
	return w.input[:size]
}

// decode undoes the codings, last first.
func (w *workspace) decode(data []byte, codings []string) (Content, error) {
	defer w.source.Reset(nil)
	for layer, name := range slices.Backward(codings) {
		w.source.Reset(data)
		err := w.decodeLayer(name)
		switch {
		case isWindowTooLarge(err):
			return Content{Obstacle: TooLarge}, nil
		case len(w.output) > w.limit && layer == 0:
			return Content{Obstacle: TooLarge, AtLeast: int64(len(w.output))}, nil
		case len(w.output) > w.limit:
			return Content{Obstacle: TooLarge}, nil
		case err != nil:
			return Content{}, fmt.Errorf("declared as %s, but it does not decode: %w", name, err)
		}
		data = w.output
		if layer > 0 {
			w.input, w.output = w.output, w.input
		}
	}
	return Content{Bytes: data}, nil
}

func isWindowTooLarge(err error) bool {
	return errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded)
}

// decodeLayer decodes source into output. It stops one byte past the limit,
// which is what bounds a compression bomb.
func (w *workspace) decodeLayer(coding string) error {
	w.output = w.output[:0]
	reader, err := decoders[coding](w, &w.source)
	for pauseAt := chunkSize; err == nil && len(w.output) <= w.limit; {
		size := len(w.output)
		if size > pauseAt {
			Pause()
			pauseAt = size + chunkSize
		}
		room := min(chunkSize, w.limit+1-size)
		w.output = reserve(w.output, room)
		var n int
		n, err = reader.Read(w.output[size : size+room])
		w.output = w.output[:size+n]
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case reader == nil:
		return io.ErrUnexpectedEOF // not even a header
	case w.source.Len() > 0:
		return fmt.Errorf("%d bytes follow its end", w.source.Len())
	default:
		return nil
	}
}

func (w *workspace) readGzip(source io.Reader) (io.Reader, error) {
	if err := w.gzip.Reset(source); err != nil {
		return nil, err
	}
	return &w.gzip, nil
}

func (w *workspace) readDeflate(source io.Reader) (_ io.Reader, err error) {
	if w.deflate == nil {
		w.deflate, err = zlib.NewReader(source)
	} else {
		err = w.deflate.(zlib.Resetter).Reset(source, nil)
	}
	return w.deflate, err
}

func (w *workspace) readBrotli(source io.Reader) (io.Reader, error) {
	if w.brotli == nil {
		w.brotli = brotli.NewReader(nil)
	}
	return w.brotli, w.brotli.Reset(smallReads{source})
}

// smallReads gives a Brotli decoder little at a time. It decodes all that it has
// been given, up to its window of megabytes, before there is a chance to pause.
type smallReads struct{ source io.Reader }

func (r smallReads) Read(p []byte) (int, error) { return r.source.Read(p[:min(len(p), 2<<10)]) }

func (w *workspace) readZstd(source io.Reader) (_ io.Reader, err error) {
	if w.zstd == nil {
		w.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1), // it then starts no goroutine, and needs no Close
			zstd.WithDecodeBuffersBelow(0), // or it might decode all at once, without a limit
			zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
	}
	return w.zstd, w.zstd.Reset(source)
}
