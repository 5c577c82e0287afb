package jsonpath

import (
	"math"
	"strconv"
	"strings"
)

const (
	byteOrderMark = "\uFEFF"
	pauseEvery    = 64 << 10
)

// A scanner reads one document. It looks at keys only on the way to a wanted
// field, and passes over all else with skipValue.
type scanner struct {
	text   string
	fields []Field
	// stopAfter, if above zero, is how many more fields to find before stopping.
	stopAfter int

	pause   func()
	pauseAt int // the position past which pause is next called
}

func newScanner(doc string, fields []Field, pause func()) scanner {
	forget(fields)
	s := scanner{text: strings.TrimPrefix(doc, byteOrderMark), fields: fields, pause: pause, pauseAt: pauseEvery}
	if pause == nil {
		s.pauseAt = math.MaxInt
	}
	return s
}

func (s *scanner) pauseIfDue(i int) {
	if i > s.pauseAt {
		s.pause()
		s.pauseAt = i + pauseEvery
	}
}

// search reads the value that starts at i, and returns where it ends. The
// value's path, with a dot after it, is prefix.
func (s *scanner) search(i int, prefix string, depth int) int {
	opener := byteAt(s.text, i)
	if opener != '{' && (opener != '[' || !s.wantsPosition(prefix)) {
		return s.skipValue(i)
	}
	if i = skipSpace(s.text, i+1); byteAt(s.text, i) == closerOf(opener) {
		return i + 1
	}
	var digits [20]byte
	for position := int64(0); ; position++ {
		if opener == '{' {
			var key string
			key, i = s.readKey(i)
			i = s.searchMember(i, prefix, key, depth+1)
		} else {
			i = s.searchMember(i, prefix, string(strconv.AppendInt(digits[:0], position, 10)), depth+1)
		}
		switch i = skipSpace(s.text, i); byteAt(s.text, i) {
		case ',':
			i = skipSpace(s.text, i+1)
			s.pauseIfDue(i)
		case closerOf(opener):
			return i + 1
		default:
			return invalid
		}
	}
}

// wantsPosition reports whether any field may lie in a list whose path is prefix.
func (s *scanner) wantsPosition(prefix string) bool {
	for _, field := range s.fields {
		if rest, ok := strings.CutPrefix(field.Path, prefix); ok && isDigit(byteAt(rest, 0)) {
			return true
		}
	}
	return false
}

// readKey reads a key and its colon, and returns where the value starts.
func (s *scanner) readKey(i int) (key string, next int) {
	if byteAt(s.text, i) != '"' {
		return "", invalid
	}
	end := skipPlain(s.text, i+1)
	if hasAt(s.text, end, `":`) {
		return s.text[i+1 : end], skipSpace(s.text, end+len(`":`))
	}
	end = skipString(s.text, end)
	colon := skipSpace(s.text, end)
	if byteAt(s.text, colon) != ':' {
		return "", invalid
	}
	key, _ = Value(s.text[i:end]).Scalar()
	return key, skipSpace(s.text, colon+1)
}

// searchMember reads the value of one key or list position, and gives it to the
// fields whose path ends there.
func (s *scanner) searchMember(start int, prefix, name string, depth int) (end int) {
	wanting, innerPrefix := s.lookUp(prefix, name)
	if innerPrefix != "" {
		end = s.search(start, innerPrefix, depth)
	} else {
		end = s.skipValue(start)
	}
	if end == invalid {
		return end
	}
	for i := range wanting {
		// The first value wins, except that nested keys beat one key with dots in it.
		field := &wanting[i]
		if i > 0 && field.Path != wanting[0].Path || depth <= field.depth {
			continue
		}
		isFirst := !field.Value.Exists()
		field.Value, field.depth = Value(s.text[start:end]), depth
		if isFirst {
			if s.stopAfter--; s.stopAfter == 0 {
				return invalid // which ends every caller's loop
			}
		}
	}
	return end
}

// lookUp finds the fields that a member concerns. It returns the first whose path
// ends at the member, with all after it, and the prefix of those that lie inside it.
func (s *scanner) lookUp(prefix, name string) (wanting []Field, innerPrefix string) {
	length := len(prefix) + len(name)
	for i := range s.fields {
		path := s.fields[i].Path
		if len(path) != length && byteAt(path, length) != '.' {
			continue
		}
		switch {
		case path == "" || !hasAt(path, len(prefix), name) || prefix != "" && !hasAt(path, 0, prefix):
		case len(path) > length:
			innerPrefix = path[:length+1]
		case wanting == nil:
			wanting = s.fields[i:]
		}
	}
	return wanting, innerPrefix
}
