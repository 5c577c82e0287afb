package workload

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
)

const maxDataRows = 1_000_000

// table holds the columns of a data file that requests use.
type table struct {
	path      string
	columns   []string
	inHeaders []string // the columns that must be fit for a header
	cells     []string // row after row
}

// cell starts over after the last row.
func (t *table) cell(nth int64, column string) string {
	if t == nil { // a sample, made before the data is read
		return "0"
	}
	rows := int64(len(t.cells) / len(t.columns))
	return t.cells[int(nth%rows)*len(t.columns)+slices.Index(t.columns, column)]
}

// loadData reads each data file once, for all the requests that use it.
func (s *Settings) loadData(recipes []*recipe) error {
	var tables []*table
	for _, c := range recipes {
		header := c.headerTemplates()
		for i, p := range slices.Concat(header, c.target, c.body) {
			if p.column == "" {
				continue
			}
			if c.data == "" {
				return s.inScenario(onLine(p.line, fmt.Errorf("{{data.%s}} needs a data file: add data: FILE.csv", p.column)))
			}
			at := slices.IndexFunc(tables, func(t *table) bool { return t.path == c.data })
			if at < 0 {
				at, tables = len(tables), append(tables, &table{path: c.data})
			}
			c.rows = tables[at]
			if c.rows.columns = appendNew(c.rows.columns, p.column); i < len(header) {
				c.rows.inHeaders = appendNew(c.rows.inHeaders, p.column)
			}
		}
	}
	for _, t := range tables {
		content, err := s.Files.bytes("", t.path, maxContentFile)
		if err != nil {
			return s.inScenario(fmt.Errorf("data: %w", err))
		}
		if err := t.read(content); err != nil {
			return fmt.Errorf("%s: %w", t.path, err)
		}
	}
	return nil
}

func (t *table) read(content []byte) error {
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
				return onLine(rows.Line(), fmt.Errorf("the row ends before the column %s", column))
			}
			if err := t.add(column, row[positions[i]]); err != nil {
				return onLine(rows.Line(), err)
			}
		}
	}
}

func (t *table) add(column, cell string) error {
	switch {
	case !utf8.ValidString(cell):
		return fmt.Errorf("%s is not UTF-8: save the file as \"CSV UTF-8\"", column)
	case slices.Contains(t.inHeaders, column) && !httpguts.ValidHeaderFieldValue(cell):
		return fmt.Errorf("%s goes into a header, but holds a line break or another control character", column)
	}
	t.cells = append(t.cells, cell)
	return nil
}
