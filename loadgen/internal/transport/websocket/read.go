package websocket

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gobwas/ws"
)

// Some codes of a close frame.
const (
	NormalClosure  = ws.StatusNormalClosure
	GoingAway      = ws.StatusGoingAway
	NoCode         = ws.StatusNoStatusRcvd // stands for a frame without one
	ServiceRestart = ws.StatusCode(1012)

	// lastRegistered is the highest code below 3000 that IANA lists for a frame.
	lastRegistered = ws.StatusCode(1014)
)

// CloseError is the server's close frame.
type CloseError struct {
	Code   ws.StatusCode
	Reason string
}

func (e *CloseError) Error() string {
	switch {
	case e.Code == NoCode:
		return "a close frame without a code"
	case e.Reason == "":
		return fmt.Sprintf("close frame %d", e.Code)
	default:
		return fmt.Sprintf("close frame %d: %s", e.Code, e.Reason)
	}
}

// NextMessage waits for a message, and answers pings meanwhile. The message must be read to its end, and gives io.EOF
// only if it is whole. After any other error the connection is of no more use.
func (c *Conn) NextMessage() (io.Reader, error) {
	head, err := c.nextDataFrame()
	if err != nil {
		return nil, err
	}
	var message io.Reader = payload{c}
	if head.Rsv1() {
		message = c.inflater.begin(message)
	}
	if head.OpCode == ws.OpText {
		message = &utf8Reader{Reader: message}
	}
	return message, nil
}

// payload reads the current message from frame to frame.
type payload struct{ *Conn }

func (c payload) Read(p []byte) (int, error) {
	for c.unread == 0 {
		if !c.fragmented {
			return 0, io.EOF
		}
		if _, err := c.nextDataFrame(); err != nil {
			return 0, cutShort(err)
		}
	}
	n, err := c.wire.Read(p[:min(int64(len(p)), c.unread)])
	if c.unread -= int64(n); n > 0 {
		return n, nil // a connection's error comes again
	}
	return 0, cutShort(err)
}

// errCutShort is an io.ErrUnexpectedEOF that cannot be taken for a decompressor's own.
var errCutShort = fmt.Errorf("in a message: %w", io.ErrUnexpectedEOF)

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// nextDataFrame reads up to the payload of a frame that is part of a message.
func (c *Conn) nextDataFrame() (ws.Header, error) {
	for {
		head, err := ws.ReadHeaderBuffer(c.wire, c.headIn[:])
		if err != nil {
			return head, err
		}
		if err := c.checkFrame(head); err != nil {
			c.hangUp(ws.StatusProtocolError)
			return head, fmt.Errorf("a frame with opcode %d broke the protocol: %s", head.OpCode, err.Error())
		}
		if head.OpCode.IsData() {
			c.unread, c.fragmented = head.Length, !head.Fin
			return head, nil
		}
		if err := c.onControl(head); err != nil {
			return head, err
		}
	}
}

func (c *Conn) checkFrame(head ws.Header) error {
	state := ws.StateClientSide
	if c.fragmented {
		state = state.Set(ws.StateFragmented)
	}
	// The only reserved bit with a meaning is the one that begins a compressed message.
	beginsMessage := head.OpCode == ws.OpText || head.OpCode == ws.OpBinary
	if c.inflater != nil && beginsMessage && head.Rsv == ws.Rsv(true, false, false) {
		state = state.Set(ws.StateExtended)
	}
	return ws.CheckHeader(head, state)
}

func (c *Conn) onControl(head ws.Header) error {
	body := make([]byte, head.Length)
	if _, err := io.ReadFull(c.wire, body); err != nil {
		return err
	}
	switch head.OpCode {
	case ws.OpPing:
		c.send(ws.NewPongFrame(body))
	case ws.OpClose:
		return c.onClose(body)
	}
	return nil
}

func (c *Conn) onClose(body []byte) error {
	code, reason := ws.ParseCloseFrameData(body)
	if len(body) == 0 {
		code = NoCode
	} else if !mayBeSent(code) {
		c.hangUp(ws.StatusProtocolError)
		return fmt.Errorf("a close frame had the invalid code %d", code)
	}
	c.hangUp(code)
	return &CloseError{Code: code, Reason: strings.ToValidUTF8(reason, "\uFFFD")}
}

// mayBeSent stands in for the library's check, which refuses the codes that are newer than the RFC.
func mayBeSent(code ws.StatusCode) bool {
	if code.IsProtocolReserved() || code == ws.StatusNoMeaningYet {
		return false
	}
	return NormalClosure <= code && code <= lastRegistered || code.IsApplicationSpec() || code.IsPrivateSpec()
}
