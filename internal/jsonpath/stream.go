package jsonpath

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unsafe"
)

const (
	// MaxValue is the most that ScanReader keeps of one value.
	MaxValue = 1 << 20
	// As in encoding/json. Each level takes stack.
	maxDepth   = 10_000
	windowSize = 64 << 10
	// A value that runs past the window is scanned in vain, once for each level of
	// nesting. After so many such tries the rest of the window is read token by token.
	maxMisses = 8
)

// ErrTooDeep says that ScanReader gave up on a document, which may yet be valid.
var ErrTooDeep = fmt.Errorf("it is nested over %d deep", maxDepth)

// ScanReader is Scan in bounded memory, for a document of any size. Its error says
// why the document is not valid, unless it is ErrTooDeep or the reader's own.
func ScanReader(r io.Reader, fields []Field) error { return scanReader(r, fields, windowSize) }

func scanReader(r io.Reader, fields []Field, window int) error {
	s := stream{scanner: newScanner("", fields, nil), source: r, buffer: make([]byte, window)}
	if strings.HasPrefix(s.ahead(len(byteOrderMark)), byteOrderMark) {
		s.at += len(byteOrderMark)
	}
	s.skipSpace()
	s.value("", true, 0)
	if s.skipSpace(); s.ahead(1) != "" {
		s.fail()
	}
	if s.err != nil {
		forget(fields)
	}
	return s.err
}

// A stream reads one document through a window, which is its scanner's text. What
// lies whole in the window is left to the scanner.
type stream struct {
	scanner
	source io.Reader
	buffer []byte
	at     int   // the position in the window
	passed int64 // bytes before the window
	ended  bool
	misses int
	copies []excerpt // of the values being kept, outermost first
	err    error     // once it is set, the document seems to have ended
}

// An excerpt is the text of a value so far.
type excerpt struct {
	text []byte
	from int // where it goes on in the window
}

func (e *excerpt) extend(window string) {
	more := window[e.from:]
	e.text, e.from = append(e.text, more[:min(len(more), MaxValue+1-len(e.text))]...), 0
}

// keep returns the text that read passes over, up to a byte more than MaxValue.
func (s *stream) keep(read func()) Value {
	last := len(s.copies)
	s.copies = append(s.copies, excerpt{from: s.at})
	read()
	kept := s.copies[last]
	s.copies = s.copies[:last]
	kept.extend(s.text[:s.at])
	return Value(kept.text)
}

// ahead returns the rest of the window, which holds n bytes or more unless the document ends first.
func (s *stream) ahead(n int) string {
	for len(s.text)-s.at < n && !s.ended {
		s.slide()
	}
	if s.err != nil {
		return ""
	}
	return s.text[s.at:]
}

func (s *stream) slide() {
	for i := range s.copies {
		s.copies[i].extend(s.text[:s.at])
	}
	left := copy(s.buffer, s.text[s.at:])
	n, err := s.source.Read(s.buffer[left:])
	s.passed += int64(s.at)
	s.text, s.at, s.misses = unsafe.String(unsafe.SliceData(s.buffer), left+n), 0, 0
	if s.ended = err != nil; s.ended && !errors.Is(err, io.EOF) {
		s.err = err
	}
}

func (s *stream) peek() byte { return byteAt(s.ahead(1), 0) }

// accept passes over the next byte if it is one of these.
func (s *stream) accept(oneOf string) bool {
	found := strings.IndexByte(oneOf, s.peek()) >= 0
	if found {
		s.at++
	}
	return found
}

func (s *stream) require(oneOf string) {
	if !s.accept(oneOf) {
		s.fail()
	}
}

// fail blames the next byte, unless there is an error already.
func (s *stream) fail() {
	switch rest, offset := s.ahead(1), s.passed+int64(s.at); {
	case s.err != nil:
	case rest == "":
		s.err = fmt.Errorf("at byte %d: unexpected end of JSON input", offset)
	default:
		s.err = fmt.Errorf("at byte %d: invalid character %q", offset+1, rest[:1])
	}
	s.ended = true
}

func (s *stream) skipSpace() {
	for isSpace(s.peek()) {
		s.at = skipSpace(s.text, s.at)
	}
}

// value reads one value. If fields may lie inside it, its path with a dot after it is prefix.
func (s *stream) value(prefix string, searched bool, depth int) {
	c := s.peek()
	searched = searched && (c == '{' || c == '[' && s.wantsPosition(prefix))
	if !searched && s.misses < maxMisses && s.err == nil {
		if end := s.skipValue(s.at); end < len(s.text) { // a number at the very end may go on
			s.at = end
			return
		}
		s.misses++
	}
	switch c {
	case '{', '[':
		s.container(prefix, searched, depth+1)
	case '"':
		s.quoted()
	case 't':
		s.word("true")
	case 'f':
		s.word("false")
	case 'n':
		s.word("null")
	default:
		s.number()
	}
}

func (s *stream) container(prefix string, searched bool, depth int) {
	if depth > maxDepth {
		s.err, s.ended = ErrTooDeep, true
		return
	}
	isObject, closer := s.peek() == '{', "]"
	if isObject {
		closer = "}"
	}
	s.at++
	if s.skipSpace(); s.accept(closer) {
		return
	}
	for position := 0; s.err == nil; position++ {
		var name string
		if isObject {
			name = s.key(searched)
		} else if searched {
			name = strconv.Itoa(position)
		}
		if searched {
			s.member(prefix, name, depth)
		} else {
			s.value("", false, depth)
		}
		if s.skipSpace(); s.accept(closer) {
			return
		}
		s.require(",")
		s.skipSpace()
	}
}

// key reads a key and its colon.
func (s *stream) key(wanted bool) (name string) {
	if !wanted {
		s.quoted()
	} else if text := s.keep(s.quoted); s.err == nil {
		name, _ = text.Scalar()
	}
	s.skipSpace()
	s.require(":")
	s.skipSpace()
	return name
}

// member is the scanner's searchMember.
func (s *stream) member(prefix, name string, depth int) {
	wanting, innerPrefix := s.lookUp(prefix, name)
	read := func() { s.value(innerPrefix, innerPrefix != "", depth) }
	if wanting == nil {
		read()
		return
	}
	text := s.keep(read)
	for i := range wanting {
		if field := &wanting[i]; field.Path == wanting[0].Path && depth > field.depth {
			field.Value, field.Cut, field.depth = text, len(text) > MaxValue, depth
		}
	}
}

func (s *stream) quoted() {
	s.require(`"`)
	for s.err == nil {
		s.at = skipPlain(s.text, s.at)
		switch c := s.peek(); {
		case c == '"':
			s.at++
			return
		case c == '\\':
			if size := skipEscape(s.ahead(len(`\u0000`)), 1); size != invalid {
				s.at += size
			} else {
				s.fail()
			}
		case c < ' ':
			s.fail()
		default:
			s.at++
		}
	}
}

func (s *stream) word(word string) {
	for i := range len(word) {
		s.require(word[i : i+1])
	}
}

func (s *stream) number() {
	s.accept("-")
	if !s.accept("0") {
		s.digits()
	}
	if s.accept(".") {
		s.digits()
	}
	if s.accept("eE") {
		s.accept("+-")
		s.digits()
	}
}

func (s *stream) digits() {
	s.require("0123456789")
	for isDigit(s.peek()) {
		s.at = skipDigits(s.text, s.at)
	}
}
