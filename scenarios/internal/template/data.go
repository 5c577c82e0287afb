package template

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/sheet"
	"github.com/loadcheck/loadcheck/loadgen"
)

const maxDataRows = 1_000_000

// Table holds the columns of a data file that requests use.
type Table struct {
	Path string

	columns   []string
	inHeaders []string // the columns that must be fit for a header
	inLogin   []string // the columns that a login uses
	secret    []string // the columns that hold credentials
	cells     []string // row after row
	// sensitive says that some column has a sensitive name, whether it is used or not.
	sensitive bool
}

// Need names a column that Read must find.
func (t *Table) Need(column string, inHeader bool) {
	t.columns = appendNew(t.columns, column)
	if secret.IsSensitive(column) {
		t.MarkSecret(column)
	}
	if inHeader {
		t.inHeaders = appendNew(t.inHeaders, column)
	}
}

// NeedForLogin names a column that a login uses. Each user then keeps to a row
// of its own, in every request.
func (t *Table) NeedForLogin(column string) { t.inLogin = appendNew(t.inLogin, column) }

// PerUser reports whether each user has a row of its own.
func (t *Table) PerUser() bool { return len(t.inLogin) > 0 }

// Rows returns how many rows were read.
func (t *Table) Rows() int { return len(t.cells) / len(t.columns) }

// MarkSecret names a column that holds credentials.
func (t *Table) MarkSecret(column string) { t.secret = appendNew(t.secret, column) }

// Marker returns a text that stands for a column, and needs no escaping anywhere.
func (t *Table) Marker(column string) string {
	return fmt.Sprintf("7031%04d1307", slices.Index(t.columns, column))
}

// Markers returns a table whose one row has each column's Marker.
func (t *Table) Markers() *Table {
	markers := &Table{columns: t.columns}
	for _, column := range t.columns {
		markers.cells = append(markers.cells, t.Marker(column))
	}
	return markers
}

// HoldsCredentials reports whether the file that was read must be kept secret.
func (t *Table) HoldsCredentials() bool { return t.sensitive || t.PerUser() || len(t.secret) > 0 }

// Credentials returns the cells of the secret columns, and those with which some number of users log in.
func (t *Table) Credentials(users int) []string {
	var cells []string
	rows := t.Rows()
	if t.PerUser() {
		rows = min(users, rows)
	}
	for i, cell := range t.cells[:rows*len(t.columns)] {
		column := t.columns[i%len(t.columns)]
		if slices.Contains(t.secret, column) || slices.Contains(t.inLogin, column) {
			cells = append(cells, cell)
		}
	}
	return cells
}

// cell returns a column's value for one sending of a request. The rows start
// over after the last.
func (t *Table) cell(turn loadgen.Turn, column string) string {
	if t == nil {
		return placeholder
	}
	row := turn.Nth
	if t.PerUser() {
		row = int64(turn.User)
	}
	row %= int64(t.Rows())
	return t.cells[int(row)*len(t.columns)+slices.Index(t.columns, column)]
}

// Read fills the table from a CSV file's content.
func (t *Table) Read(content []byte) error {
	rows, err := sheet.NewReader(bytes.NewReader(content), t.columns...)
	if err != nil {
		return err
	}
	t.sensitive = slices.ContainsFunc(rows.Header(), secret.IsSensitive)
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
