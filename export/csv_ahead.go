package export

import (
	"errors"
	"io"
	"sync"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
)

// csvRow is a row, or the error that came in its place.
type csvRow struct {
	cells []string
	line  int
	err   error
}

// rowChunk holds about a mebibyte of rows, and ends at an error.
type rowChunk struct {
	rows  []csvRow
	cells []string
}

func (c *rowChunk) fill(from *sheet.Reader) {
	c.rows, c.cells = c.rows[:0], c.cells[:0]
	for size := 0; size < 1<<20; {
		cells, err := from.Read()
		if err != nil {
			c.rows = append(c.rows, csvRow{err: err})
			return
		}
		c.cells = append(c.cells, cells...)
		c.rows = append(c.rows, csvRow{cells: c.cells[len(c.cells)-len(cells):], line: from.Line()})
		for _, cell := range cells {
			size += len(cell) + 16
		}
	}
}

// readAhead splits one chunk of rows into cells while the one before is being
// judged, since the two take about as long. Wait for reading when done.
type readAhead struct {
	sheet           *sheet.Reader
	reading         sync.WaitGroup
	current, coming rowChunk
	left            []csvRow // of current
}

func (r *readAhead) start() { r.reading.Go(func() { r.coming.fill(r.sheet) }) }

// peek returns at least the next row.
func (r *readAhead) peek() []csvRow {
	if len(r.left) == 0 {
		r.reading.Wait()
		r.current, r.coming = r.coming, r.current
		r.left = r.current.rows
		if !errors.Is(r.left[len(r.left)-1].err, io.EOF) {
			r.start()
		}
	}
	return r.left
}

// next returns a row that is valid until the next call. At the end it keeps
// giving io.EOF.
func (r *readAhead) next() csvRow {
	row := r.peek()[0]
	if !errors.Is(row.err, io.EOF) {
		r.left = r.left[1:]
	}
	return row
}
