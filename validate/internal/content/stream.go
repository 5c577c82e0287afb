package content

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Streamed is what became of a body that was read as a stream.
type Streamed struct {
	Size     int64    // of the content, as far as it was read
	Obstacle Obstacle // why it was not read to its end
	Err      error    // the body is not in its codings
}

// Stream is for a body that Open found TooLarge, and whose parts were all added with
// KeepAnySize. It waits for a turn and gives read the content, of which it then reads
// any rest. Everything that is read is also written to seen.
func (b *Body) Stream(codings []string, seen io.Writer, read func(io.Reader)) Streamed {
	b.releaseWorkspace()
	first := b.budget.streams.await()
	if first == nil {
		return Streamed{Obstacle: Overloaded}
	}
	defer func() { b.budget.streams.turns <- first }()

	var result Streamed
	last := &layer{output: b.sent(), result: &result}
	for i, coding := range slices.Backward(codings) {
		w := first
		if i > 0 {
			w = &workspace{} // more than one coding is rare
		}
		last = &layer{coding: coding, workspace: w, input: bufio.NewReaderSize(last, chunkSize), result: &result}
	}
	content := io.TeeReader(last, seen)
	read(content)
	_, _ = io.Copy(io.Discard, content) // the layers have noted any error
	result.Size = last.size
	return result
}

// sent returns the body as it was sent.
func (b *Body) sent() io.Reader {
	if len(b.chunks) == 0 {
		return bytes.NewReader(b.start)
	}
	var parts []io.Reader
	inMemory := int(b.size - b.spool.size)
	for i, c := range b.chunks {
		parts = append(parts, bytes.NewReader(c[:min(chunkSize, inMemory-i*chunkSize)]))
	}
	if b.spool.size > 0 {
		parts = append(parts, io.NewSectionReader(b.spool.file, 0, b.spool.size))
	}
	return io.MultiReader(parts...)
}

// A layer reads the body as sent, or undoes one coding of the layer below it.
type layer struct {
	coding    string // empty for the body as sent
	workspace *workspace
	input     *bufio.Reader
	output    io.Reader
	size      int64
	err       error
	result    *Streamed // which takes the first failure of any layer
}

var errUnpacksTooFar = errors.New("it unpacks past the limit")

func (l *layer) Read(p []byte) (n int, err error) {
	if l.err != nil {
		return 0, l.err
	}
	if l.output == nil {
		if l.output, err = decoders[l.coding](l.workspace, l.input); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF // not even a header
		}
	}
	if err == nil {
		n, err = l.output.Read(p)
	}
	if (l.size+int64(n))/chunkSize > l.size/chunkSize {
		Pause()
	}
	l.size += int64(n)
	switch {
	case l.coding == "":
	case l.size > MaxUnpacked:
		err = errUnpacksTooFar
	case errors.Is(err, io.EOF):
		if _, err = l.input.Peek(1); err == nil {
			err = errors.New("bytes follow its end")
		}
	}
	if l.err = err; err != nil && !errors.Is(err, io.EOF) {
		l.noteFailure()
	}
	return n, err
}

func (l *layer) noteFailure() {
	switch r := l.result; {
	case r.Obstacle != None || r.Err != nil:
	case l.coding == "":
		r.Obstacle = NoRoom
	case errors.Is(l.err, errUnpacksTooFar):
		r.Obstacle = Endless
	case isWindowTooLarge(l.err):
		r.Obstacle = TooLarge
	default:
		r.Err = fmt.Errorf("declared as %s, but it does not decode: %w", l.coding, l.err)
	}
}
