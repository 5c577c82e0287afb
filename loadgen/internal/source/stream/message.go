package stream

import (
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
)

const (
	// At most maxKept bytes of a message are kept to be read, and at most allKept
	// by all streams together. A larger message is only counted.
	maxKept = 1 << 20
	allKept = 128 << 20
	// maxMessage is where a message is taken to have no end.
	maxMessage = 64 << 20

	// readSize is small, because a stream may keep a buffer of this size while idle.
	readSize = 1 << 10
)

var errEndless = errors.New("a message went on for over 64 MiB, so we gave the stream up")

// message gathers one message, and keeps only its beginning.
type message struct {
	keep int
	kept []byte
	size int
}

// reset begins a message, of which to keep at most so many bytes.
func (m *message) reset(keep int) {
	if cap(m.kept) > readSize {
		m.kept = nil
	}
	*m = message{keep: keep, kept: m.kept[:0]}
}

func (m *message) Write(p []byte) (int, error) {
	room := m.keep - len(m.kept)
	m.kept = append(m.kept, p[:min(len(p), room)]...)
	return len(p), m.skip(len(p))
}

var copyBuffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}

// readFrom reads the rest of the message.
func (m *message) readFrom(r io.Reader) error {
	buffer := copyBuffers.Get().(*[8 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(m, r, buffer[:])
	return err
}

// skip adds bytes to the message without keeping them.
func (m *message) skip(n int) error {
	m.size += n
	if m.size > maxMessage {
		return errEndless
	}
	return nil
}

func (m *message) whole() bool { return m.size == len(m.kept) }

// keep returns how much of the next message is worth keeping.
func (c *connection) keep() int {
	if c.wantsContent() {
		return c.stream.holder.keep
	}
	return 0
}

// wantsContent reports whether anything will be looked up in the next message.
func (c *connection) wantsContent() bool {
	return c.seqPath() != "" || c.messages.Load() == 0 && c.version == ""
}

// seqPath returns the path of the sequence number in a message, if it is there.
func (c *connection) seqPath() string {
	if c.stream.target.Seq == EventID {
		return ""
	}
	return c.stream.target.Seq
}

// received counts a message. Its content is whole unless it was too large to keep.
func (c *connection) received(content []byte, whole bool) {
	if field := c.stream.holder.rules.VersionField; c.messages.Load() == 0 && c.version == "" && field != "" && whole {
		c.version = c.label(lookUp(content, field))
	}
	c.anyMessage.arrived(time.Now())
	c.anyMessage.completed()
	c.anyBytes.completed()
	c.messages.Add(1)
	c.stream.target.messages.Add(1)
	switch path := c.seqPath(); {
	case path == "":
	case whole:
		c.receivedNumber(lookUp(content, path))
	default:
		c.stream.sequence.unread++
		c.stream.target.tooLarge.Store(true)
	}
}

// receivedNumber takes a message's sequence number, unless text is none.
func (c *connection) receivedNumber(text string) {
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return
	}
	missed, repeated := c.stream.sequence.add(number)
	if highest := c.stream.sequence.highest; repeated > 0 || number == highest {
		c.replay.add(time.Now(), number < highest)
	}
	c.numbered.Add(1)
	t := c.stream.target
	t.numbered.Add(1)
	t.missed.Add(missed)
	t.repeated.Add(repeated)
}

// lookUp returns the string or number at a path of a JSON document, or nothing.
func lookUp(document []byte, path string) string {
	value, _ := jsonpath.Get(string(document), path)
	text, _ := value.Scalar()
	return text
}
