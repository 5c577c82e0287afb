// Package http2 is an HTTP/2 client connection that never sends a request
// twice and says exactly how each stream ended. Frames and header compression
// are x/net's; its own client retries, and keeps the reasons to itself.
package http2

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

const (
	// Bodies are consumed as they come, so a large window costs no memory.
	receiveWindow = 16 << 20
	maxFrame      = 64 << 10
	// More streams than this go to another connection, whatever the server allows.
	maxStreams = 1000

	// The protocol's values until the server's SETTINGS say otherwise.
	defaultWindow    = 65_535
	defaultFrame     = 16 << 10
	defaultTableSize = 4 << 10
)

// BusyBufferSize is for a connection that carries load.
const BusyBufferSize = defaultFrame

// The ways for a stream to end early, besides wire.ErrMalformed,
// wire.ErrTimeout and the connection's own errors.
var (
	ErrGoAway  = errors.New("GOAWAY")
	ErrRefused = errors.New("the server refused the stream without processing it")
	ErrReset   = errors.New("the server reset the stream")

	// ErrUnprocessed comes with ErrGoAway for a stream that the GOAWAY left out,
	// and ErrResendable with both if the GOAWAY named no error.
	ErrUnprocessed = errors.New("did not process this request")
	ErrResendable  = fmt.Errorf("%w", ErrUnprocessed)
)

// Events follow one stream. Accepted is called by Send, and the rest by Serve.
type Events interface {
	// Accepted comes before anything is written.
	Accepted(conn *dial.Conn, reused bool, idle time.Duration)
	// ExtendedDeadline is asked when the stream's Deadline has passed, and replaces it.
	ExtendedDeadline() time.Time
	Answered()
	// Header, Head, Write and Trailer give the final response; Head follows its fields.
	Header(name, value string)
	Head(status int, declared int64)
	io.Writer
	Trailer(name, value string)
	// End comes once, with nil if the server marked the response's end.
	End(error)
}

// Stream is one request.
type Stream struct {
	Request   *wire.Request
	RequestID string
	Deadline  time.Time
	Events    Events

	// WriteBegan is when the request's head began to be written, and WriterFree when
	// the write before that had ended. They may be read from Events.End on.
	WriteBegan, WriterFree time.Time

	id       uint32
	unsent   []byte // of the body
	window   int64  // for sending
	consumed uint32 // of the receive window
	hasHead  bool
}

// Conn is a client connection.
type Conn struct {
	conn        *dial.Conn
	framer      *http2.Framer
	decoder     *headerDecoder
	timeout     time.Duration // of a whole request
	idleTimeout time.Duration
	consumed    uint32 // of the receive window
	hasSettings bool   // the server's first SETTINGS have come
	cancelled   bool   // a stream ended early, and its frames may still come
	stray       bool   // DATA came for a stream that the server had ended
	flush       chan struct{}

	mu           sync.Mutex
	out          *bytes.Buffer // frames waiting for the writer
	encoder      *headerEncoder
	streams      map[uint32]*Stream
	uploads      []*Stream // those with body left to send, oldest first
	nextID       uint32
	unwrittenID  uint32 // the first stream whose head the writer has not taken
	last         bool   // no more streams are to be opened
	goAway       error  // the server's, if it sent one
	lost         bool   // a stream was lost to the connection's end
	idleSince    time.Time
	readDeadline time.Time // as last set on the socket

	// The server's limits.
	streamLimit, frameSize int
	window, streamWindow   int64
}

// Open exchanges prefaces on conn. It waits for the server's, so that no stream
// is ever lost to a limit that we had not heard yet. It reads through a buffer of the given size.
func Open(conn *dial.Conn, deadline time.Time, timeout, idleTimeout time.Duration, bufferSize int) (*Conn, error) {
	c := &Conn{
		conn: conn, timeout: timeout, idleTimeout: idleTimeout, flush: make(chan struct{}, 1),
		out: bytes.NewBufferString(http2.ClientPreface), streams: map[uint32]*Stream{},
		decoder: newHeaderDecoder(), encoder: newHeaderEncoder(), nextID: 1, unwrittenID: 1,
		streamLimit: maxStreams, frameSize: defaultFrame, window: defaultWindow, streamWindow: defaultWindow,
	}
	in := bufio.NewReaderSize(reader{c}, bufferSize)
	c.framer = http2.NewFramer(queue{c}, in)
	c.framer.SetMaxReadFrameSize(maxFrame)
	c.framer.SetReuseFrames()

	_ = c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingEnablePush},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow},
		http2.Setting{ID: http2.SettingMaxFrameSize, Val: maxFrame},
	)
	_ = c.framer.WriteWindowUpdate(0, receiveWindow-defaultWindow)
	c.setDeadline(deadline)
	began := time.Now()
	if _, err := c.out.WriteTo(conn); err != nil {
		return nil, err
	}
	const typeOffset = 3
	if start, err := in.Peek(typeOffset + 1); err != nil {
		return nil, err
	} else if http2.FrameType(start[typeOffset]) != http2.FrameSettings {
		text, _ := in.Peek(in.Buffered())
		text, _, _ = bytes.Cut(text, []byte("\r\n"))
		return nil, wire.Malformed(`expected HTTP/2, got "%s"`, text)
	}
	if err := c.readFrame(); err != nil {
		return nil, err
	}
	if c.streamLimit == 0 {
		return nil, fmt.Errorf("%w: it allows none at all", ErrRefused)
	}
	c.hasSettings = true
	conn.NoteHandshake(time.Since(began))
	return c, nil
}

// Send opens a stream without blocking. It reports false, having written
// nothing, if the connection cannot take another. With last set, the connection
// ends with this stream.
func (c *Conn) Send(s *Stream, last bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last || len(c.streams) >= c.streamLimit {
		return false
	}
	var idle time.Duration
	if len(c.streams) == 0 && c.nextID > 1 {
		if idle = time.Since(c.idleSince); idle >= c.idleTimeout {
			return false
		}
	}
	s.Events.Accepted(c.conn, c.nextID > 1, idle)
	s.id = c.nextID
	s.unsent = s.Request.Body
	s.window = c.streamWindow
	c.streams[s.id] = s
	c.nextID += 2
	c.last = last || c.nextID > math.MaxInt32
	if s.Deadline.Before(c.readDeadline) {
		c.setDeadline(s.Deadline)
	}
	c.writeHeaders(s)
	if len(s.unsent) > 0 {
		c.uploads = append(c.uploads, s)
	}
	return true
}

// Ending is how a connection ended.
type Ending struct {
	// Err is the connection's error or ErrGoAway; nil if we were done with it.
	Err error
	// Harmless says that no stream was lost with it.
	Harmless  bool
	IdleSince time.Time
	// Stray says that DATA came after the end of a response.
	Stray bool
}

// Serve reads until the connection ends, and ends every stream. It calls
// hangUp with the error that ended it, and that must close the connection.
func (c *Conn) Serve(hangUp func(error)) Ending {
	var writer sync.WaitGroup
	done := make(chan struct{})
	writer.Go(func() { c.writeUntil(done) })
	var err error
	for err == nil {
		if err = c.readFrame(); err == nil && c.unneeded() {
			err = errUnneeded
		}
	}
	c.mu.Lock()
	c.last = true
	goAway := c.goAway
	c.mu.Unlock()
	hangUp(err)
	close(done)
	writer.Wait()

	cause := err
	if goAway != nil && !errors.Is(err, wire.ErrMalformed) {
		cause = fmt.Errorf("%w, then closed before the response; the request may have been executed", goAway)
	}
	if c.endAll(cause, func(*Stream) bool { return true }) > 0 {
		c.lost = true
	}
	if errors.Is(err, errUnneeded) {
		err = nil
	}
	return Ending{Err: cmp.Or(goAway, err), Harmless: !c.lost, IdleSince: c.idleSince, Stray: c.stray}
}

var errUnneeded = errors.New("the connection is no longer needed")

func (c *Conn) unneeded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last && len(c.streams) == 0
}

// end ends a stream. Only Serve's goroutine does, so events never overlap.
func (c *Conn) end(s *Stream, err error) {
	c.mu.Lock()
	delete(c.streams, s.id)
	answeredEarly := err == nil && len(s.unsent) > 0
	if answeredEarly || errors.Is(err, wire.ErrTimeout) || errors.Is(err, wire.ErrMalformed) {
		_ = c.framer.WriteRSTStream(s.id, http2.ErrCodeCancel)
	}
	c.cancelled = c.cancelled || err != nil
	if len(s.unsent) > 0 {
		c.uploads = slices.DeleteFunc(c.uploads, func(other *Stream) bool { return other == s })
	}
	if len(c.streams) == 0 {
		c.idleSince = time.Now()
		if expiry := c.idleSince.Add(c.idleTimeout); expiry.Before(c.readDeadline) {
			c.setDeadline(expiry)
		}
	}
	c.mu.Unlock()
	s.Events.End(err)
}

func (c *Conn) endAll(err error, which func(*Stream) bool) int {
	var chosen []*Stream
	c.mu.Lock()
	for _, s := range c.streams {
		if which(s) {
			chosen = append(chosen, s)
		}
	}
	c.mu.Unlock()
	for _, s := range chosen {
		c.end(s, err)
	}
	return len(chosen)
}
