package http2

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/net/http2"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// readFrame handles one frame. An error is the whole connection's.
func (c *Conn) readFrame() error {
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return c.onBadFrame(err)
	}
	s := c.stream(frame.Header().StreamID)
	switch frame := frame.(type) {
	case *http2.DataFrame:
		c.onData(s, frame)
	case *http2.HeadersFrame:
		c.decoder.begin(frame.StreamEnded())
		return c.onFragment(s, frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.ContinuationFrame: // the framer lets nothing come between the frames of a block
		return c.onFragment(s, frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.RSTStreamFrame:
		if s != nil && frame.ErrCode == http2.ErrCodeRefusedStream {
			c.end(s, ErrRefused)
		} else if s != nil {
			c.end(s, fmt.Errorf("%w with %v", ErrReset, frame.ErrCode))
		}
	case *http2.GoAwayFrame:
		c.onGoAway(frame)
	default:
		return c.onControl(s, frame)
	}
	return nil
}

// stream returns nil for one that has ended.
func (c *Conn) stream(id uint32) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams[id]
}

func (c *Conn) onBadFrame(err error) error {
	var ofStream http2.StreamError
	switch {
	case errors.As(err, &ofStream):
		if s := c.stream(ofStream.StreamID); s != nil {
			c.end(s, wire.Malformed("%v", cmp.Or(ofStream.Cause, err)))
		}
		return nil
	case errors.As(err, new(http2.ConnectionError)) || errors.Is(err, http2.ErrFrameTooLarge):
		return wire.Malformed("%v", cmp.Or(c.framer.ErrorDetail(), err))
	default:
		return err
	}
}

// onFragment decodes even the headers of a stream that has ended, since later ones may refer to them.
func (c *Conn) onFragment(s *Stream, fragment []byte, isLast bool) error {
	err := c.decoder.decode(fragment, isLast)
	if err == nil && isLast && s != nil {
		c.onHeaders(s, &c.decoder.headerBlock)
	}
	return err
}

func (c *Conn) onHeaders(s *Stream, block *headerBlock) {
	err := block.err
	switch {
	case err != nil:
	case !s.hasHead:
		s.Events.Answered()
		err = s.readHead(block)
	case !block.endsStream:
		err = wire.Malformed("trailers that do not end the stream")
	default:
		for _, field := range block.fields {
			s.Events.Trailer(field.Name, field.Value)
		}
	}
	if err != nil || block.endsStream {
		c.end(s, err)
	}
}

func (s *Stream) readHead(block *headerBlock) error {
	status, err := strconv.Atoi(block.status)
	if err != nil || status < 100 || status > 999 || status < 200 && block.endsStream {
		return wire.Malformed(`expected a final status, got "%s"`, block.status)
	}
	if status < 200 {
		return nil
	}
	declared := int64(-1)
	for _, field := range block.fields {
		s.Events.Header(field.Name, field.Value)
		if field.Name != "content-length" {
			continue
		}
		if declared, err = wire.ContentLength(declared, field.Value); err != nil {
			return err
		}
	}
	s.hasHead = true
	s.Events.Head(status, declared)
	return nil
}

func (c *Conn) onData(s *Stream, frame *http2.DataFrame) {
	c.consume(0, &c.consumed, frame.Length)
	switch {
	case s == nil:
		c.stray = c.stray || !c.cancelled && len(frame.Data()) > 0
	case !s.hasHead:
		c.end(s, wire.Malformed("DATA before HEADERS"))
	default:
		_, _ = s.Events.Write(frame.Data())
		if frame.StreamEnded() {
			c.end(s, nil)
		} else {
			c.consume(s.id, &s.consumed, frame.Length)
		}
	}
}

// consume gives a receive window back once half of it is used.
func (c *Conn) consume(id uint32, consumed *uint32, n uint32) {
	if *consumed += n; *consumed >= receiveWindow/2 {
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = c.framer.WriteWindowUpdate(id, *consumed)
		*consumed = 0
	}
}

// onGoAway ends the streams that the server says it will not process. The rest
// may finish.
func (c *Conn) onGoAway(frame *http2.GoAwayFrame) {
	goAway := fmt.Errorf("the server sent %w (%v)", ErrGoAway, frame.ErrCode)
	c.mu.Lock()
	c.last, c.goAway = true, goAway
	c.mu.Unlock()
	unprocessed := ErrUnprocessed
	if frame.ErrCode == http2.ErrCodeNo {
		unprocessed = ErrResendable
	}
	left := fmt.Errorf("%w, and %w", goAway, unprocessed)
	if c.endAll(left, func(s *Stream) bool { return s.id > frame.LastStreamID }) > 0 {
		c.lost = true
	}
}

func (c *Conn) onControl(s *Stream, frame http2.Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out.Len() > maxQueued {
		return wire.Malformed("the server sends control frames and does not read the answers")
	}
	switch frame := frame.(type) {
	case *http2.SettingsFrame:
		if frame.IsAck() {
			return nil
		}
		_ = c.framer.WriteSettingsAck()
		return frame.ForeachSetting(c.apply)
	case *http2.PingFrame:
		if !frame.IsAck() {
			_ = c.framer.WritePing(true, frame.Data)
		}
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			c.window += int64(frame.Increment)
		} else if s != nil {
			s.window += int64(frame.Increment)
		}
		c.wakeWriter()
	case *http2.PushPromiseFrame:
		return wire.Malformed("PUSH_PROMISE, though we had turned push off")
	}
	return nil
}

func (c *Conn) apply(setting http2.Setting) error {
	if setting.Valid() != nil {
		return wire.Malformed("the setting %v", setting)
	}
	switch setting.ID {
	case http2.SettingMaxConcurrentStreams:
		c.streamLimit = int(min(setting.Val, maxStreams))
	case http2.SettingMaxFrameSize:
		c.frameSize = int(setting.Val)
	case http2.SettingHeaderTableSize:
		c.encoder.setTableSize(setting.Val)
	case http2.SettingInitialWindowSize:
		for _, s := range c.uploads {
			s.window += int64(setting.Val) - c.streamWindow
		}
		c.streamWindow = int64(setting.Val)
	}
	return nil
}
