package commandlog

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"time"
)

const (
	readSize = 64 << 10
	// Output is read at no more than about 32 MB a second, so that a flood cannot take the load's CPU.
	readTimePerByte = 30 * time.Nanosecond
)

// maxPartial is how much of an unfinished line is kept. It is far more than is shown, so that a credential across
// the end of what is shown is still recognised.
const maxPartial = 32 << 10

// splitter cuts a command's output at the ends of lines.
type splitter struct {
	// deliver takes one or more whole lines, each with its newline.
	deliver func(lines string, printed time.Duration)

	partial []byte        // a line that has begun and not ended
	began   time.Duration // when it did
	last    string        // what was last delivered
}

// write takes output that came at a time. A line is dated by its first byte, as in "migrating... done".
func (s *splitter) write(data []byte, at time.Duration) {
	if len(s.partial) > 0 {
		line, rest, ended := bytes.Cut(data, []byte("\n"))
		s.extend(line)
		if !ended {
			return
		}
		s.flush()
		data = rest
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 {
		s.last = string(data[:end])
		s.deliver(s.last, at)
	}
	s.began = at
	s.extend(data[end:])
}

func (s *splitter) extend(text []byte) {
	s.partial = append(s.partial, text[:min(len(text), maxPartial-len(s.partial))]...)
}

// flush delivers the unfinished line, if there is one.
func (s *splitter) flush() {
	if len(s.partial) > 0 {
		s.last = string(s.partial) + "\n"
		s.deliver(s.last, s.began)
		s.partial = s.partial[:0]
	}
}

func copyLines(lines *splitter, from io.Reader, now func() time.Duration) {
	defer lines.flush()
	buffer := make([]byte, readSize)
	var pause time.Duration
	for {
		n, err := from.Read(buffer)
		lines.write(buffer[:n], now())
		if err != nil {
			return
		}
		pause += time.Duration(n) * readTimePerByte
		if pause >= time.Millisecond {
			time.Sleep(pause)
			pause = 0
		}
	}
}

// terminalCodes matches the sequences that set colours, move the cursor or name the window.
var terminalCodes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\))`)

// plainText returns what a terminal would leave of a line. A progress bar redraws itself after a carriage return.
func plainText(line string) string {
	line = strings.TrimRight(terminalCodes.ReplaceAllString(line, ""), " \t\r\n")
	return strings.ToValidUTF8(line[strings.LastIndexByte(line, '\r')+1:], "\uFFFD")
}
