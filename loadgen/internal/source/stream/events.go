package stream

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

// EventID is the Seq that means the id of server-sent events.
const EventID = "event-id"

const (
	eventStreamType = "text/event-stream"
	// maxField is the longest line, other than data, that is understood.
	maxField = 4 << 10
	maxRetry = 24 * time.Hour
)

// Events is the Protocol of server-sent events, as in the HTML standard.
type Events struct{}

func (Events) open(c *connection, request source.Request) (link, error) {
	request.Header.Set("Accept", eventStreamType)
	request.Header.Set("Cache-Control", "no-cache")
	if id := c.stream.lastEventID; id != "" && httpguts.ValidHeaderFieldValue(id) {
		request.Header.Set("Last-Event-ID", id)
	}
	resp, err := c.send(request)
	if err != nil {
		return nil, err
	}
	if err := checkEventStream(resp); err != nil {
		resp.Body.Close()
		// A browser would follow a redirect, and a 401 may only mean that our user is logging in again.
		if resp.StatusCode/100 == 3 || resp.StatusCode == http.StatusUnauthorized {
			return nil, err
		}
		return nil, finalError{err}
	}
	c.identify(resp.Header)
	coding := codingOf(resp)
	resp.Header = nil // a chunked body keeps its response
	return &eventStream{
		body:     resp.Body,
		coding:   coding,
		unframed: resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0,
		parser:   newEventParser(c),
	}, nil
}

// finalError is an answer after which a browser's EventSource never tries again.
type finalError struct{ error }

func checkEventStream(resp *http.Response) error {
	contentType := resp.Header.Get("Content-Type")
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch {
	case resp.StatusCode != http.StatusOK:
		return unexpectedStatus(http.StatusOK, resp)
	case mediaType != eventStreamType:
		return fmt.Errorf("expected Content-Type %s, got %q", eventStreamType, contentType)
	case decoders[codingOf(resp)] == nil:
		return fmt.Errorf("the stream has the unknown Content-Encoding %q", codingOf(resp))
	default:
		return nil
	}
}

// eventStream is an open stream of events.
type eventStream struct {
	body     io.ReadCloser
	coding   string
	unframed bool
	parser   *eventParser
}

func (s *eventStream) read() ending {
	defer s.body.Close()
	err := decode(s.parser, s.body, s.coding, s.parser.connection.stream.holder.bufferSize)
	switch {
	case err != nil:
		return brokenBy(err, "the connection was closed before the end of the body")
	case s.unframed && s.parser.midEvent():
		return ending{detail: "the connection was closed in the middle of an event"}
	default:
		return ending{orderly: true, detail: "the body ended", unframed: s.unframed}
	}
}

// eventParser is a Writer that takes a stream of events in pieces of any size.
type eventParser struct {
	connection *connection
	line       message
	firstLine  bool
	afterCR    bool // a line feed that comes now belongs to the previous line's end

	// The event so far.
	data    message
	hasData bool
	id      string
	hasID   bool
}

func newEventParser(c *connection) *eventParser {
	p := &eventParser{connection: c, firstLine: true}
	p.data.reset(c.keep())
	p.beginLine()
	return p
}

func (p *eventParser) midEvent() bool { return p.line.size > 0 || p.hasData }

func (p *eventParser) beginLine() { p.line.reset(max(maxField, p.data.keep)) }

func (p *eventParser) Write(piece []byte) (int, error) {
	for rest := piece; len(rest) > 0; {
		if p.afterCR {
			rest = bytes.TrimPrefix(rest, []byte("\n"))
			p.afterCR = false
		}
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			_, err := p.line.Write(rest)
			return len(piece), err
		}
		if _, err := p.line.Write(rest[:end]); err != nil {
			return 0, err
		}
		if err := p.endLine(); err != nil {
			return 0, err
		}
		p.beginLine()
		p.afterCR = rest[end] == '\r'
		rest = rest[end+1:]
	}
	return len(piece), nil
}

func (p *eventParser) endLine() error {
	line := p.line.kept
	if p.firstLine {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		p.firstLine = false
	}
	if len(line) == 0 {
		p.endEvent()
		return nil
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch field := string(name); {
	case field == "":
		p.connection.anyBytes.heartbeat() // a comment
	case field == "data":
		return p.addData(value)
	case p.line.size > maxField:
	case field == "id" && bytes.IndexByte(value, 0) < 0:
		p.id = string(value)
		p.hasID = true
	case field == "retry":
		if millis, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			p.connection.stream.retry = min(time.Duration(millis)*time.Millisecond, maxRetry)
		}
	}
	return nil
}

func (p *eventParser) addData(value []byte) error {
	if p.hasData {
		_, _ = p.data.Write([]byte("\n")) // an error comes again below
	}
	p.hasData = true
	_, _ = p.data.Write(value)
	return p.data.skip(p.line.size - len(p.line.kept))
}

// endEvent is where an event takes effect. One that is cut off before has none,
// so its id is not sent when the stream is reopened.
func (p *eventParser) endEvent() {
	c := p.connection
	if p.hasID {
		c.stream.lastEventID = p.id
		if c.stream.target.Seq == EventID {
			c.receivedNumber(p.id)
		}
	}
	if p.hasData {
		c.received(p.data.kept, p.data.whole())
	} else {
		c.anyBytes.heartbeat() // as "event: ping" is
	}
	p.hasID = false
	p.hasData = false
	p.data.reset(c.keep())
}
