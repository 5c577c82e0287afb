package template

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/sheet"
	"github.com/loadcheck/loadcheck/internal/workload/parse"
)

const maxDataRows = 1_000_000

// Table holds the columns of a data file that requests use.
type Table struct {
	Path string

	columns   []string
	inHeaders []string // the columns that must be fit for a header
	cells     []string // row after row
}

// Need names a column that Read must find.
func (t *Table) Need(column string, inHeader bool) {
	t.columns = appendNew(t.columns, column)
	if inHeader {
		t.inHeaders = appendNew(t.inHeaders, column)
	}
}

// cell returns a column's value in the nth row, starting over after the last.
func (t *Table) cell(nth int64, column string) string {
	if t == nil { // a sample, made before the data is read
		return "0"
	}
	rows := int64(len(t.cells) / len(t.columns))
	return t.cells[int(nth%rows)*len(t.columns)+slices.Index(t.columns, column)]
}

// Read fills the table from a CSV file's content.
func (t *Table) Read(content []byte) error {
	rows, err := sheet.NewReader(bytes.NewReader(content), t.columns...)
	if err != nil {
		return err
	}
	var positions []int
	for _, column := range t.columns {
		positions = append(positions, rows.Column(column))
	}
	for n := 0; ; n++ {
		row, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && n == 0:
			return errors.New("there are no rows below the header")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n == maxDataRows:
			return fmt.Errorf("there are more rows than the limit of %s", human.Count(maxDataRows))
		}
		for i, column := range t.columns {
			if positions[i] >= rows.Cells() {
				return parse.OnLine(rows.Line(), fmt.Errorf("the row ends before the column %s", column))
			}
			if err := t.add(column, row[positions[i]]); err != nil {
				return parse.OnLine(rows.Line(), err)
			}
		}
	}
}

func (t *Table) add(column, cell string) error {
	switch {
	case !utf8.ValidString(cell):
		return fmt.Errorf("%s is not UTF-8: save the file as \"CSV UTF-8\"", column)
	case slices.Contains(t.inHeaders, column) && !httpguts.ValidHeaderFieldValue(cell):
		return fmt.Errorf("%s goes into a header, but holds a line break or another control character", column)
	}
	t.cells = append(t.cells, cell)
	return nil
}
