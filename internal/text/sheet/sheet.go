// Package sheet streams a CSV file as spreadsheets save it: with a byte-order
// mark, any of the usual delimiters, titles above the header, and empty rows.
package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	headSize = 64 << 10 // the header must be this near the top
	maxRow   = 1 << 20
)

// Decode returns r's text as UTF-8, going by its byte-order mark if it has one.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Lines is as Decode, and also makes CR end a line if nothing else does, as in Excel's "CSV (Macintosh)". head is the
// text's first 64 KiB. It is valid until text is read.
func Lines(r io.Reader) (text io.Reader, head []byte, err error) {
	buffered := bufio.NewReaderSize(Decode(r), headSize)
	head, err = buffered.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if bytes.Contains(head, []byte("\n")) {
		return buffered, head, nil
	}
	return transform.NewReader(buffered, runes.Map(crToLF)), bytes.Map(crToLF, head), nil
}

// Reader reads the rows below a header.
type Reader struct {
	source *rowLimiter
	csv    *csv.Reader
	header []string
	row    []string
	cells  int
	above  []Row
}

// Row is a row, as wide as the header, and the line on which it began.
type Row struct {
	Line  int
	Cells []string
}

// NewReader reads up to the header: the first row that names all the needed
// columns, of which there must be at least one.
func NewReader(r io.Reader, need ...string) (*Reader, error) {
	text, head, err := Lines(r)
	if err != nil {
		return nil, err
	}
	found, err := findHeader(head, need)
	if err != nil && len(head) == headSize {
		return nil, fmt.Errorf("%w in lines 1 to %d; if the file was sorted, move its header back to the top",
			err, bytes.Count(head, []byte("\n"))+1)
	}
	if err != nil {
		return nil, err
	}
	source := &rowLimiter{r: text, left: maxRow}
	reader := &Reader{source: source, csv: newCSV(source, found.comma), header: found.cells}
	for range found.rowsAbove {
		// A title need not be valid CSV. Of a row that is not, the cells before the fault are returned.
		if cells, _ := reader.csv.Read(); trim(cells) > 0 {
			row := Row{Line: reader.Line(), Cells: make([]string, len(found.cells))}
			copy(row.Cells, cells)
			reader.above = append(reader.above, row)
		}
	}
	_, _ = reader.csv.Read() // the header, which findHeader has read already
	return reader, nil
}

// Above returns the rows above the header that are not empty. They are titles, unless the file was sorted along
// with its header.
func (r *Reader) Above() []Row { return r.above }

// Header returns the names of the columns.
func (r *Reader) Header() []string { return r.header }

func crToLF(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func newCSV(r io.Reader, comma rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma = comma
	c.FieldsPerRecord = -1
	c.ReuseRecord = true
	c.TrimLeadingSpace = comma != '\t'
	return c
}

type header struct {
	comma     rune
	rowsAbove int
	cells     []string
	missing   []string
}

// findHeader tries each delimiter, and keeps the row that lacks the fewest of
// the needed columns; of equals, the highest and then the widest.
func findHeader(head []byte, need []string) (header, error) {
	best := header{missing: need}
	for _, comma := range ",;\t|" {
		rows := newCSV(bytes.NewReader(head), comma)
		for n := 0; ; n++ {
			cells, err := rows.Read()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				continue
			}
			missing := slices.DeleteFunc(slices.Clone(need), func(name string) bool { return index(cells, name) >= 0 })
			if len(missing) < len(best.missing) ||
				len(missing) == len(best.missing) && n == best.rowsAbove && len(cells) > len(best.cells) {
				best = header{comma, n, slices.Clone(cells), missing}
			}
			if len(missing) == 0 {
				break
			}
		}
	}
	if len(best.missing) > 0 {
		return best, fmt.Errorf("no header row names %s", human.List(best.missing))
	}
	for _, name := range need {
		if index(best.cells[index(best.cells, name)+1:], name) >= 0 {
			return best, fmt.Errorf("the header has two columns named %s", name)
		}
	}
	trim(best.cells)
	return best, nil
}

func index(cells []string, name string) int {
	return slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(fold(cell), fold(name)) })
}

// fold joins the words of a name with underscores.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.TrimSpace(name), func(r rune) bool {
		return r == ' ' || r == '_' || r == '-' || r == '\u00a0'
	}), "_")
}

// trim trims each cell, and returns how many there are up to the last that is not empty.
func trim(cells []string) (width int) {
	for i, cell := range cells {
		if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
			width = i + 1
		}
	}
	return width
}

// Column returns the position of a column, or -1. Names match in any case, and
// with a space, a hyphen or an underscore between words.
func (r *Reader) Column(name string) int { return index(r.header, name) }

// Comma returns the delimiter.
func (r *Reader) Comma() rune { return r.csv.Comma }

// Line returns the line on which the row last read began.
func (r *Reader) Line() int {
	line, _ := r.csv.FieldPos(0)
	return line
}

// Cells returns how many cells the row last read had before it was padded.
func (r *Reader) Cells() int { return r.cells }

// Read returns the next row, or io.EOF. It skips empty rows and repeats of the
// header. The row is as wide as the header, its cells are trimmed, and the
// slice is reused by the next call.
func (r *Reader) Read() ([]string, error) {
	for {
		r.source.left = maxRow
		cells, err := r.csv.Read()
		if err != nil {
			return nil, err
		}
		r.cells = len(cells)
		switch width := trim(cells); {
		case width == 0 || slices.Equal(cells, r.header):
			continue
		case width > len(r.header):
			return nil, fmt.Errorf("line %d has %d cells, but the header has %d: quote a value that holds %q",
				r.Line(), width, len(r.header), r.Comma())
		case len(cells) >= len(r.header):
			return cells[:len(r.header)], nil
		}
		r.row = append(append(r.row[:0], cells...), make([]string, len(r.header)-len(cells))...)
		return r.row, nil
	}
}

// rowLimiter keeps an unclosed quote from drawing a whole file into memory.
type rowLimiter struct {
	r    io.Reader
	left int
}

func (b *rowLimiter) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, errors.New("a row is longer than 1 MiB: is a quote left open?")
	}
	n, err := b.r.Read(p)
	b.left -= n
	return n, err
}
