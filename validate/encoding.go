package validate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	// More layers than this are not decoded: each can cost MaxBody of work.
	maxEncodings = 4
	// RFC 9659's limit. A decoder allocates the window that a frame declares, so
	// a larger one counts as too large to check.
	maxZstdWindow = 8 << 20
)

func appendEncodings(list []string, header string) []string {
	for name := range strings.SplitSeq(strings.ToLower(header), ",") {
		if name = strings.TrimSpace(name); name != "" && name != "identity" && len(list) <= maxEncodings {
			list = append(list, name)
		}
	}
	return list
}

// decode replaces the kept body with its content. It reports whether the
// encodings were ones that it knows.
func (b *body) decode(encodings []string) (known bool, err error) {
	b.encoded = true
	if len(encodings) > maxEncodings || slices.ContainsFunc(encodings, func(name string) bool { return decoder(name) == nil }) {
		return false, nil
	}
	for i, name := range slices.Backward(encodings) {
		if b.tooLarge {
			break
		}
		var plain bytes.Buffer
		err := decoder(name)(&plain, &b.kept)
		if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			b.tooLarge = true
			break
		}
		if err == nil && plain.Len() <= MaxBody && b.kept.Len() > 0 {
			err = fmt.Errorf("%d bytes follow its end", b.kept.Len())
		}
		if err != nil {
			return true, fmt.Errorf("declared as %s, but it does not decode: %w", name, err)
		}
		b.kept, b.tooLarge = plain, plain.Len() > MaxBody
		if i == 0 {
			b.atLeast = int64(plain.Len())
		}
	}
	if !b.tooLarge {
		b.size, b.encoded = int64(b.kept.Len()), false
		if b.sum != nil {
			b.sum.Reset()
			b.sum.Write(b.kept.Bytes())
		}
	}
	return true, nil
}

func decoder(encoding string) func(dst *bytes.Buffer, src io.Reader) error {
	switch encoding {
	case "gzip", "x-gzip":
		return gunzip
	case "deflate":
		return inflate
	case "br":
		return func(dst *bytes.Buffer, src io.Reader) error { return drain(dst, brotli.NewReader(src)) }
	case "zstd":
		return unzstd
	default:
		return nil
	}
}

// drain stops one byte past MaxBody, which is what bounds a compression bomb.
func drain(dst *bytes.Buffer, src io.Reader) error {
	_, err := dst.ReadFrom(io.LimitReader(src, MaxBody+1))
	return err
}

// A reader costs more to set up than a small body does to decode.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(dst *bytes.Buffer, src io.Reader) error {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(src); err != nil {
		return err
	}
	return drain(dst, r)
}

func inflate(dst *bytes.Buffer, src io.Reader) error {
	r, err := zlib.NewReader(src)
	if err != nil {
		return err
	}
	defer r.Close()
	return drain(dst, r)
}

// With no concurrency a decoder starts no goroutine, and so needs no Close.
// Given a bytes.Buffer it would otherwise decode all of it at once, unbounded.
var zstdReaders = sync.Pool{New: func() any {
	r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeBuffersBelow(0), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return r
}}

func unzstd(dst *bytes.Buffer, src io.Reader) error {
	r := zstdReaders.Get().(*zstd.Decoder)
	defer zstdReaders.Put(r)
	if err := r.Reset(src); err != nil {
		return err
	}
	return drain(dst, r)
}
