package websocket

import (
	"cmp"
	"compress/flate"
	"io"
	"strings"
	"sync"
)

const (
	// flushMarker ends each compressed message, and is left out on the wire.
	flushMarker = "\x00\x00\xff\xff"
	// windowSize is how far back DEFLATE can refer.
	windowSize = 32 << 10
)

// decompressors are large, so a connection has one only while it reads a message.
var decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// inflater reads a connection's compressed messages, as in RFC 7692.
type inflater struct {
	takesOver bool   // a message may refer to those before it
	window    []byte // the end of those

	compressed, decompressor io.Reader // of the current message
}

func (f *inflater) begin(compressed io.Reader) io.Reader {
	f.compressed, f.decompressor = compressed, decompressors.Get().(io.Reader)
	_ = f.decompressor.(flate.Resetter).Reset(io.MultiReader(compressed, strings.NewReader(flushMarker)), f.window)
	return f
}

func (f *inflater) Read(p []byte) (int, error) {
	if f.decompressor == nil {
		return 0, io.EOF
	}
	n, err := f.decompressor.Read(p)
	if f.takesOver {
		f.window = append(f.window, p[:n]...)
		f.window = f.window[max(len(f.window)-windowSize, 0):]
	}
	// A message seldom has a final block, so the decompressor expects more. If it has one, padding follows.
	if err != io.ErrUnexpectedEOF && err != io.EOF { //nolint:errorlint // a wrapped one is the connection's
		return n, err
	}
	decompressors.Put(f.decompressor)
	f.decompressor = nil
	_, err = io.Copy(io.Discard, f.compressed)
	return n, cmp.Or(err, io.EOF)
}
