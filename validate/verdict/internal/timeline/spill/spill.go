// Package spill sorts more byte strings than fit in memory, by writing sorted
// runs to a temporary file and merging them.
package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// Sorter sorts entries as bytes.Compare does. Each is at least 8 bytes long.
type Sorter struct {
	// Budget is how many bytes of entries are held in memory at a time.
	Budget int

	arena []byte
	index []entry

	file    *os.File
	linked  bool    // the file still has a name
	runEnds []int64 // offsets in file
}

// entry locates an entry in the arena. Its first bytes decide most comparisons
// without a look there.
type entry struct {
	prefix     uint64
	start, end uint32
}

// Add keeps a copy of data.
func (s *Sorter) Add(data []byte) error {
	if len(s.arena)+len(data) > s.Budget {
		if err := s.writeRun(); err != nil {
			return fmt.Errorf("sorting in a temporary file: %w", err)
		}
	}
	start := len(s.arena)
	s.arena = append(s.arena, data...)
	s.index = append(s.index, entry{binary.BigEndian.Uint64(data), uint32(start), uint32(len(s.arena))})
	return nil
}

func (s *Sorter) bytes(e entry) []byte { return s.arena[e.start:e.end] }

func (s *Sorter) sort() {
	slices.SortFunc(s.index, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(s.bytes(a), s.bytes(b))
	})
}

func (s *Sorter) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "loadcheck-sort-"); err != nil {
			return err
		}
		// Where an open file can lose its name, even kill -9 leaves nothing behind.
		s.linked = os.Remove(s.file.Name()) != nil
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, 64<<10)
	for _, e := range s.index {
		// Flush reports a failed write.
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(e.end-e.start)))
		_, _ = out.Write(s.bytes(e))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.runEnds = append(s.runEnds, end)
	s.arena, s.index = s.arena[:0], s.index[:0]
	return err
}

// Drain passes every entry to visit, in order. The slice is valid only during
// the call. No entry may be added afterwards.
func (s *Sorter) Drain(visit func([]byte)) error {
	if s.file == nil {
		s.sort()
		for _, e := range s.index {
			visit(s.bytes(e))
		}
		return nil
	}
	err := s.writeRun()
	s.arena, s.index = nil, nil
	if err == nil {
		err = s.merge(visit)
	}
	if err != nil {
		return fmt.Errorf("sorting in a temporary file: %w", err)
	}
	return nil
}

func (s *Sorter) merge(visit func([]byte)) error {
	var open runs
	start := int64(0)
	for _, end := range s.runEnds {
		r := &run{
			in: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), max(512, s.Budget/len(s.runEnds))),
		}
		if err := r.next(); err == nil {
			open = append(open, r)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		start = end
	}
	for heap.Init(&open); len(open) > 0; {
		visit(open[0].head)
		switch err := open[0].next(); {
		case err == nil:
			heap.Fix(&open, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		default:
			return err
		}
	}
	return nil
}

// Close removes the temporary file, if there is one.
func (s *Sorter) Close() error {
	if s == nil || s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	s.file = nil
	return err
}

// run is one sorted run being read back.
type run struct {
	in   *bufio.Reader
	head []byte
}

func (r *run) next() error {
	size, err := binary.ReadUvarint(r.in)
	if err != nil {
		return err
	}
	r.head = slices.Grow(r.head[:0], int(size))[:size]
	_, err = io.ReadFull(r.in, r.head)
	return err
}

// runs is a heap.Interface.
type runs []*run

func (h runs) Len() int           { return len(h) }
func (h runs) Less(i, j int) bool { return bytes.Compare(h[i].head, h[j].head) < 0 }
func (h runs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runs) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
