package executions

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// A longer line is read in pieces that overlap.
	pieceSize = 256 << 10
	// shape.continues looks this far to either side of an id.
	context = 2
	// Most possible ids that a long line may hold before its match is seen.
	maxWaiting = 1 << 18
)

// scanner adds the possible ids on a log's lines to the spool.
type scanner struct {
	shape   *shape
	spool   *spool
	matches [][]byte
	overlap int
	formats formats

	line        uint64 // counted through all logs
	format      int
	formatOf    uint64 // the line that format was taken from
	matched     bool   // the line so far
	everMatched bool
	waiting     map[string]struct{} // seen on the line before any match
	// Whether the piece in hand lacks its line's beginning, and its end.
	cutLeft, cutRight bool
}

func newScanner(shape *shape, spool *spool, matches []string) *scanner {
	s := &scanner{shape: shape, spool: spool, overlap: maxID + 2*context, waiting: map[string]struct{}{}}
	s.formats.numbers = map[wordSet]int{}
	for _, match := range matches {
		s.matches = append(s.matches, []byte(match))
		s.overlap = max(s.overlap, len(match))
	}
	return s
}

func (s *scanner) scanFile(logs Logs, name string) error {
	file, err := logs.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	var text io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if text, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	pieces := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	pieces.Buffer(make([]byte, pieceSize+s.overlap), 0)
	pieces.Split(s.split)
	s.cutRight = false
	for pieces.Scan() {
		if err := s.scanPiece(pieces.Bytes()); err != nil {
			return err
		}
	}
	return pieces.Err()
}

func (s *scanner) split(data []byte, atEOF bool) (advance int, piece []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end >= 0:
		advance, piece = end+1, data[:end]
	case len(data) >= pieceSize+s.overlap:
		s.cutLeft, s.cutRight = s.cutRight, true
		return pieceSize, data, nil
	case atEOF && len(data) > 0:
		advance, piece = len(data), data
	default:
		return 0, nil, nil
	}
	s.cutLeft, s.cutRight = s.cutRight, false
	return advance, piece, nil
}

func (s *scanner) scanPiece(piece []byte) (err error) {
	if !s.cutLeft {
		s.line++
		s.matched = len(s.matches) == 0
		clear(s.waiting)
	}
	if !s.matched && slices.ContainsFunc(s.matches, func(match []byte) bool { return bytes.Contains(piece, match) }) {
		s.matched, s.everMatched = true, true
		for id := range s.waiting {
			err = cmp.Or(err, s.addOccurrence([]byte(id), piece))
		}
	}
	if !s.matched && !s.cutRight {
		return nil
	}
	s.shape.find(piece, func(from, to int) {
		switch {
		case err != nil, s.cutLeft && from < context, s.cutRight && to > len(piece)-context:
			// The neighbouring piece has this one with its surroundings.
		case s.matched:
			err = s.addOccurrence(piece[from:to], piece)
		case len(s.waiting) < maxWaiting:
			s.waiting[string(piece[from:to])] = struct{}{}
		default:
			err = fmt.Errorf("one line holds over %d possible ids: is it a log of lines?", maxWaiting)
		}
	})
	return err
}

func (s *scanner) addOccurrence(id, piece []byte) error {
	if s.formatOf != s.line {
		s.format, s.formatOf = s.formats.numberOf(piece), s.line
	}
	return s.spool.add(entry{id: id, kind: occurrence, number: s.line, group: s.format})
}
