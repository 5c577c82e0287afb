package executions

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	parts     = 512
	blockSize = 8 << 10
)

type kind byte

const (
	failedRequest kind = iota
	answeredRequest
	occurrence // text in a log that may be an id
)

// entry is a request, numbered as it was added, or an occurrence, numbered by its
// line.
type entry struct {
	id     []byte
	kind   kind
	number uint64
	group  int // a request's class, or the format of an occurrence's line
}

type block struct {
	offset int64
	size   int
}

// spool splits entries by a hash of their id into parts that each fit in
// memory. The parts share one file, so that they cost one descriptor.
type spool struct {
	file    *os.File
	linked  bool // the file could not be removed while open
	size    int64
	written [parts][]block
	pending [parts][]byte
}

func (s *spool) add(e entry) error {
	part := xxhash.Sum64(e.id) % parts
	data := append(s.pending[part], byte(e.kind))
	data = binary.AppendUvarint(data, e.number)
	data = binary.AppendUvarint(data, uint64(e.group))
	data = binary.AppendUvarint(data, uint64(len(e.id)))
	data = append(data, e.id...)
	if len(data) >= blockSize-128 {
		if err := s.write(data); err != nil {
			return fmt.Errorf("keeping request ids in a temporary file: %w", err)
		}
		s.written[part] = append(s.written[part], block{s.size, len(data)})
		s.size += int64(len(data))
		data = data[:0]
	}
	s.pending[part] = data
	return nil
}

func (s *spool) write(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "loadcheck-ids-"); err != nil {
			return err
		}
		s.linked = os.Remove(s.file.Name()) != nil
	}
	_, err = s.file.Write(data)
	return err
}

// each visits a part's entries in the order that they were added. An id is
// valid only during its visit.
func (s *spool) each(part int, visit func(entry)) error {
	var data []byte
	for _, b := range s.written[part] {
		data = slices.Grow(data[:0], b.size)[:b.size]
		if _, err := s.file.ReadAt(data, b.offset); err != nil {
			return fmt.Errorf("reading request ids back from a temporary file: %w", err)
		}
		decode(data, visit)
	}
	decode(s.pending[part], visit)
	return nil
}

func decode(data []byte, visit func(entry)) {
	next := func() uint64 {
		v, n := binary.Uvarint(data)
		data = data[n:]
		return v
	}
	for len(data) > 0 {
		e := entry{kind: kind(next()), number: next(), group: int(next())}
		size := next()
		e.id, data = data[:size], data[size:]
		visit(e)
	}
}

func (s *spool) close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	if !s.linked {
		return file.Close()
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
