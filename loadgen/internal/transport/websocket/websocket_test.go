package websocket_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	coder "github.com/coder/websocket"
	"github.com/gobwas/ws"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/websocket"
)

type wire struct {
	io.Reader
	io.Writer
}

func (wire) Close() error { return nil }

// dial shakes hands with a server of another library, which then talks.
func dial(t *testing.T, mode coder.CompressionMode, talk func(*coder.Conn)) (websocket.Offer, http.Header, wire) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := coder.Accept(w, r, &coder.AcceptOptions{CompressionMode: mode}); err == nil {
			defer conn.CloseNow() //nolint:errcheck // the test is over
			conn.SetReadLimit(-1)
			talk(conn)
		}
	}))
	t.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	request, _ := http.NewRequest(http.MethodGet, server.URL, nil)
	if mode != coder.CompressionDisabled {
		request.Header.Set("Sec-WebSocket-Extensions", "permessage-deflate; client_max_window_bits")
	}
	offer := websocket.NewOffer(request.Header)
	_ = request.Write(conn)
	in := bufio.NewReader(conn)
	resp, err := http.ReadResponse(in, request)
	if err != nil || resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(resp, err)
	}
	resp.Body.Close()
	return offer, resp.Header, wire{in, conn}
}

func readMessage(conn *websocket.Conn) (string, error) {
	message, err := conn.NextMessage()
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(message)
	return string(text), err
}

func TestMessagesComeBackWholeFromAnotherLibrary(t *testing.T) {
	t.Parallel()
	for _, mode := range []coder.CompressionMode{
		coder.CompressionDisabled, coder.CompressionNoContextTakeover, coder.CompressionContextTakeover,
	} {
		offer, header, wire := dial(t, mode, func(conn *coder.Conn) {
			for {
				kind, text, err := conn.Read(t.Context())
				if err != nil || conn.Write(t.Context(), kind, text) != nil {
					return
				}
			}
		})
		conn, err := offer.Open(header, wire)
		if compresses := header.Get("Sec-WebSocket-Extensions") != ""; err != nil || compresses != (mode != 0) {
			t.Fatal(header, err)
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 60 {
			var text strings.Builder
			for range random.IntN(1 << random.IntN(15)) {
				fmt.Fprint(&text, "é€😀", random.IntN(500))
			}
			conn.Ping()
			conn.SendText(text.String())
			if got, err := readMessage(conn); got != text.String() || err != nil {
				t.Fatalf("in mode %d, %d bytes came back as %d: %v", mode, text.Len(), len(got), err)
			}
		}
		conn.SendClose()
		if _, err := conn.NextMessage(); fmt.Sprint(err) != "close frame 1000" {
			t.Error(err)
		}
	}
}

func TestAWrongHandshakeIsRefused(t *testing.T) {
	t.Parallel()
	offer, right, _ := dial(t, coder.CompressionContextTakeover, func(*coder.Conn) {})
	for line, works := range map[string]bool{
		"Connection: keep-alive, upgrade": true,
		"Upgrade: WebSocket":              true,
		"Sec-WebSocket-Extensions: ":      true,
		"Sec-WebSocket-Extensions: permessage-deflate; server_max_window_bits=10": true,
		"Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits=10": false,
		"Sec-WebSocket-Extensions: permessage-deflate, permessage-deflate":        false,
		"Sec-WebSocket-Extensions: x-webkit-deflate-frame":                        false,
		"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=":                      false,
		"Sec-WebSocket-Protocol: chat":                                            false,
		"Connection: close":                                                       false,
		"Upgrade: h2c":                                                            false,
	} {
		header := right.Clone()
		name, value, _ := strings.Cut(line, ": ")
		header.Set(name, value)
		if _, err := offer.Open(header, wire{}); (err == nil) != works {
			t.Errorf("%s: %v", line, err)
		}
	}

	offer, header, _ := dial(t, coder.CompressionDisabled, func(*coder.Conn) {})
	header.Set("Sec-WebSocket-Extensions", "permessage-deflate")
	if _, err := offer.Open(header, wire{}); err == nil {
		t.Error("compression was taken, though not offered")
	}
}

// The compressed frames are the examples of RFC 7692, section 7.2.3.
func TestFramesAreReadAndAnswered(t *testing.T) {
	t.Parallel()
	offer, header, _ := dial(t, coder.CompressionContextTakeover, func(*coder.Conn) {})
	const hello, again = "\xf2\x48\xcd\xc9\xc9\x07\x00", "\xf2\x00\x11\x00\x00"
	const broke, cut, protocolError = "broke the protocol", "in a message", "8:\x03\xea"
	for name, c := range map[string]struct {
		frames   string
		messages []string
		end      string
		answers  string // opcode:payload
	}{
		"fragments":         {"\x01\x01a\x00\x00\x89\x02hi\x8a\x00\x80\x01b", []string{"ab"}, "EOF", "10:hi"},
		"empty":             {"\x81\x00\xc1\x00\xc1\x01\x00", []string{"", "", ""}, "EOF", ""},
		"shared window":     {"\xc1\x07" + hello + "\xc1\x05" + again, []string{"Hello", "Hello"}, "EOF", ""},
		"final block":       {"\xc1\x08\xf3" + hello[1:] + "\x00\x82\x01\xff", []string{"Hello", "\xff"}, "EOF", ""},
		"packed fragments":  {"\x41\x03" + hello[:3] + "\x80\x04" + hello[3:], []string{"Hello"}, "EOF", ""},
		"cut after a head":  {"\x81\x05", nil, cut, ""},
		"cut at a fragment": {"\x01\x01a", nil, cut, ""},
		"cut while packed":  {"\xc1\x07" + hello[:4], nil, cut, ""},
		"cut in padding":    {"\xc1\x08\xf3" + hello[1:], nil, cut, ""},
		"badly packed":      {"\xc1\x01\x07", nil, "corrupt", ""},
		"not UTF-8":         {"\x01\x01\xc3\x80\x01a", nil, "not UTF-8", ""},
		"close":             {"\x88\x05\x03\xf4bye", nil, "close frame 1012: bye", "8:\x03\xf4"},
		"close in between":  {"\x01\x01a\x88\x02\x0f\xa0", nil, "close frame 4000", "8:\x0f\xa0"},
		"close, no code":    {"\x88\x00", nil, "without a code", "8:"},
		"half a code":       {"\x88\x01\x03", nil, "invalid code", protocolError},
		"reserved code":     {"\x88\x02\x03\xed", nil, "invalid code 1005", protocolError},
		"unknown code":      {"\x88\x02\x13\x88", nil, "invalid code 5000", protocolError},
		"reserved bit":      {"\xe1\x00", nil, broke, protocolError},
		"packed ping":       {"\xc9\x00", nil, broke, protocolError},
		"packed fragment":   {"\x01\x00\xc0\x00", nil, broke, protocolError},
		"long ping":         {"\x89\x7e\x01\x00", nil, broke, protocolError},
		"ping in fragments": {"\x09\x00", nil, broke, protocolError},
		"stray fragment":    {"\x80\x00", nil, broke, protocolError},
		"message in one":    {"\x01\x00\x81\x00", nil, broke, protocolError},
		"masked":            {"\x82\x80abcd", nil, broke, protocolError},
	} {
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			var sent bytes.Buffer
			conn, err := offer.Open(header, wire{pace(strings.NewReader(c.frames)), &sent})
			var messages []string
			for err == nil {
				var text string
				if text, err = readMessage(conn); err == nil {
					messages = append(messages, text)
				}
			}
			_, isClose := errors.AsType[*websocket.CloseError](err)
			if !slices.Equal(messages, c.messages) || !strings.Contains(err.Error(), c.end) ||
				isClose != strings.HasPrefix(name, "close") {
				t.Errorf("%s: read %q, and then %v", name, messages, err)
			}
			if answers := describe(&sent); answers != c.answers {
				t.Errorf("%s: answered %q", name, answers)
			}
		}
	}
}

func describe(frames io.Reader) (text string) {
	for {
		head, err := ws.ReadHeader(frames)
		if err != nil || !head.Masked {
			return text
		}
		payload, _ := io.ReadAll(io.LimitReader(frames, head.Length))
		ws.Cipher(payload, head.Mask, 0)
		text += fmt.Sprintf("%d:%s", head.OpCode, payload)
	}
}
