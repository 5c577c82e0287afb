package http1

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

type collector struct {
	bytes.Buffer
	header http.Header
}

func (*collector) Trailer(_, _ []byte) {}

func (c *collector) Header(name, value []byte) { c.header.Add(string(name), string(value)) }

type reading struct {
	Response
	header     http.Header
	body, rest string
	err        error
}

func read(src io.Reader) reading {
	c, r := &collector{header: http.Header{}}, NewReader(src)
	resp, err := r.ReadResponse(false, c)
	rest, _ := io.ReadAll(r)
	return reading{resp, c.header, c.String(), string(rest), err}
}

func readWithNetHTTP(text string) reading {
	in := bufio.NewReader(strings.NewReader(text))
	for {
		resp, err := http.ReadResponse(in, nil)
		if err != nil {
			return reading{err: err}
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if resp.StatusCode >= 200 || resp.StatusCode == http.StatusSwitchingProtocols {
			rest, _ := io.ReadAll(in)
			return reading{Response{Status: resp.StatusCode, Close: resp.Close}, resp.Header, string(body),
				string(rest), err}
		}
	}
}

// legalResponse makes up a response with a marked end.
func legalResponse(rng *rand.Rand) string {
	pick := func(options ...string) string { return options[rng.IntN(len(options))] }
	text := func(n int) string { return strings.Repeat(pick("a", "0", "x:y"), rng.IntN(n)) }
	var out strings.Builder
	for rng.IntN(4) == 0 {
		out.WriteString(pick("HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nX-Probe: early\r\n\r\n"))
	}
	status := pick("200 OK", "200", "200 ", "404 Not Found", "503 Déjà vu", "204 No Content", "304 Not Modified")
	fmt.Fprintf(&out, "HTTP/1.1 %s\r\n", status)
	for range rng.IntN(4) {
		fmt.Fprintf(&out, "%s:%sv%s%s%s", pick("X-Probe", "x-probe", "X-PROBE"), pick("", " ", " \t"), text(3000),
			pick("", "  ", "\r\n folded"), pick("\r\n", "\n"))
	}
	out.WriteString(pick("", "", "Connection: close\r\n", "connection: Keep-Alive\r\n", "Connection: foo, CLOSE\r\n"))
	switch {
	case status[2] == '4' && status[0] != '4':
		out.WriteString(pick("\r\n", "Content-Length: 12\r\n\r\n"))
	case rng.IntN(2) == 0:
		body := text(9000)
		fmt.Fprintf(&out, "%s: %d\r\n\r\n%s", pick("Content-Length", "content-length"), len(body), body)
	default:
		out.WriteString(pick("Transfer-Encoding: chunked\r\n\r\n", "transfer-encoding: Chunked\r\n\r\n"))
		for range rng.IntN(4) {
			chunk := text(5000) + "\n"
			fmt.Fprintf(&out, pick("%x", "%X", "00%x")+"%s\r\n%s\r\n", len(chunk), pick("", ";a=b", `;q="x;y"`), chunk)
		}
		out.WriteString("0\r\n" + pick("", "X-Sum: 1\r\n") + "\r\n")
	}
	return out.String()
}

func TestLegalResponsesReadAsNetHTTPReadsThem(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		text := legalResponse(rng) + "EXTRA"
		want := readWithNetHTTP(text)
		for _, src := range []io.Reader{
			strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)),
			iotest.HalfReader(strings.NewReader(text)),
		} {
			got := read(src)
			if got.err != nil || want.err != nil || got.Status != want.Status || got.Close != want.Close ||
				got.body != want.body ||
				got.Read != int64(len(want.body)) || got.rest != "EXTRA" ||
				fmt.Sprint(got.header["X-Probe"]) != fmt.Sprint(want.header["X-Probe"]) {
				t.Fatalf("%q\ngot  %+v\nwant %+v", text, got, want)
			}
		}
	}
}

func TestEveryCutIsAnEarlyEnd(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		text := legalResponse(rng)
		for _, cut := range []int{
			rng.IntN(len(text)), rng.IntN(min(len(text), 30)), len(text) - 1, len(text) - 2, len(text) - 5,
		} {
			if got := read(strings.NewReader(text[:cut])); !errors.Is(got.err, io.EOF) {
				t.Fatalf("%q gave %v", text[:cut], got.err)
			}
		}
	}
}

func malformedResponses() []string {
	const ok = "HTTP/1.1 200 OK\r\n"
	const chunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
	return []string{
		"SSH-2.0", "\x15\x03", "\r\n" + ok + "\r\n", "HTTP/2 200\r\n\r\n", "HTTP/1.1 20 OK\r\n\r\n",
		"HTTP/1.1 2000\r\n\r\n", "HTTP/1.1 +20 OK\r\n\r\n",
		ok + "no colon\r\n\r\n", ok + ": no name\r\n\r\n",
		ok + "Content-Length: -1\r\n\r\n", ok + "Content-Length: +1\r\n\r\nx", ok + "Content-Length:\r\n\r\n",
		ok + "Content-Length: 99999999999999999999\r\n\r\n",
		ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx", ok + "Content-Length: 1, 2\r\n\r\nxx",
		ok + "Content-Length : 1\r\n\r\nx",
		ok + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		ok + "Transfer-Encoding: gzip\r\nContent-Length: 0\r\n\r\n",
		ok + "Transfer-Encoding: chunked, chunked\r\n\r\n0\r\n\r\n",
		"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		chunked + "zz\r\n", chunked + "\n", chunked + "\r\n", chunked + "1\nx\r\n0\r\n\r\n",
		chunked + "1\r\nxx\r\n0\r\n\r\n", chunked + "ffffffffffffffff\r\n",
	}
}

func TestAmbiguityIsRefused(t *testing.T) {
	for _, text := range malformedResponses() {
		if got := read(strings.NewReader(text)); !errors.Is(got.err, wire.ErrMalformed) {
			t.Errorf("%q gave %v", text, got.err)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestEndlessHeadsAreRefused(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, c := range [][2]string{
		{"HTTP/1.1 200 ", "K"}, {ok, "a"}, {ok, "a: b\r\n"}, {ok + "a: b\r\n", " c\r\n"},
		{"", "HTTP/1.1 100 Continue\r\n\r\n"},
		{ok + "Transfer-Encoding: chunked\r\n\r\n1;", "x"},
		{ok + "Transfer-Encoding: chunked\r\n\r\n0\r\n", "a: b\r\n"},
	} {
		_, err := NewReader(io.MultiReader(strings.NewReader(c[0]), endless(c[1]))).ReadResponse(false,
			&collector{header: http.Header{}})
		if !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%q and endless %q gave %v", c[0], c[1], err)
		}
	}
}

// FuzzReader holds that the split into packets never matters, and that where
// both this reader and net/http accept a response, they find the same body.
func FuzzReader(f *testing.F) {
	for _, text := range malformedResponses() {
		f.Add(text)
	}
	f.Add("HTTP/1.0 200 OK\r\nA: b\r\n c\r\n\r\nto the end")
	f.Add("HTTP/1.1 103 Hi\r\n\r\n" +
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nhi\r\n0\r\nT: v\r\n\r\nmore")
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
	f.Fuzz(func(t *testing.T, text string) {
		got, slow := read(strings.NewReader(text)), read(iotest.OneByteReader(strings.NewReader(text)))
		if got.Response != slow.Response || got.body != slow.body ||
			errors.Is(got.err, io.EOF) != errors.Is(slow.err, io.EOF) || (got.err == nil) != (slow.err == nil) {
			t.Fatalf("whole: %+v\nby bytes: %+v", got, slow)
		}
		want := readWithNetHTTP(text)
		if got.err == nil && want.err == nil &&
			(got.Status != want.Status || got.body != want.body || got.rest != want.rest) {
			t.Fatalf("got  %+v\nwant %+v", got, want)
		}
	})
}
