package export

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
)

// input is a Source as plain UTF-8.
type input struct {
	name  string
	text  *bufio.Reader
	first byte // the first that is not white space; zero if there is none
	cut   bool // its compressed form ended early

	decompressed io.Reader
	close        func()
}

// bufferSize shares a fixed amount of memory among the files that are read side by side.
func bufferSize(files int) int {
	const total, smallest, largest = 4 << 20, 512, 32 << 10
	return min(largest, max(smallest, total/files))
}

func openInput(source Source, bufferSize int) (*input, error) {
	in := &input{name: source.Name, close: func() {}}
	if err := in.decompress(bufio.NewReaderSize(source.Reader, bufferSize)); err != nil {
		return nil, err
	}
	in.text = bufio.NewReaderSize(sheet.Decode(in), bufferSize)
	head, err := in.text.Peek(min(1024, bufferSize))
	if err != nil && !errors.Is(err, io.EOF) {
		in.close()
		return nil, err
	}
	if text := bytes.TrimSpace(head); len(text) > 0 {
		in.first = max(text[0], 1)
	} else if err == nil {
		in.first = ' '
	}
	return in, nil
}

// head returns a copy of the text's beginning, if none has been read yet.
func (in *input) head() []byte {
	head, _ := in.text.Peek(in.text.Size()) // a failed read fails again later
	return bytes.Clone(head)
}

// decompress goes by the first bytes, and not by the file's name.
func (in *input) decompress(raw *bufio.Reader) (err error) {
	magic, _ := raw.Peek(4) // a failed read fails again later
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		in.decompressed, err = gzip.NewReader(raw)
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			in.decompressed, in.cut = strings.NewReader(""), true
			return nil
		}
		return err
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return err
		}
		in.decompressed, in.close = decoder, decoder.Close
	default:
		in.decompressed = raw
	}
	return nil
}

// Read ends a compressed file where it was cut, as a plain one would end.
func (in *input) Read(p []byte) (int, error) {
	n, err := in.decompressed.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		in.cut, err = true, io.EOF
	}
	return n, err
}
