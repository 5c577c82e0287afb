package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
	"github.com/loadcheck/loadcheck/validate/history"
)

// csvReader reads a CSV of requests.
type csvReader struct {
	*input
	rowParser
	sheet *sheet.Reader
	ahead []csvRow // rows that have been read and not yet parsed

	rows        int64
	first, last time.Duration // due times
	// end and ending come from the run_end column. Several files may have been joined, each with its own.
	end    *history.End
	ending ending
}

func readCSV(ctx context.Context, sink history.Sink, in *input) error {
	head := in.head()
	rows, err := sheet.NewReader(in.text, "id", "class", "due_ms", "latency_ms", "outcome")
	if err != nil {
		err = fmt.Errorf("%s is neither a log nor a CSV of requests: %w", in.name, err)
		return explainForeign(in.name, head, err)
	}
	c := &csvReader{input: in, sheet: rows, first: maxTime, ending: endedComplete}
	c.findColumns(rows)
	if err := c.refuseRequestsAbove(rows); err != nil {
		return err
	}
	c.learnDecimalMark()
	if err := sink.Start(history.Start{}); err != nil {
		return err
	}
	batch := make([]history.Record, batchSize)
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := c.fill(batch)
		if err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		if n == 0 {
			return c.finish(sink)
		}
		if err := sink.Records(batch[:n]); err != nil {
			return err
		}
	}
}

func (c *csvReader) findColumns(rows *sheet.Reader) {
	for col := range columnCount {
		c.places[col] = rows.Column(col.String())
	}
	c.escaped = c.has(colMode)
	c.numbers.pointLikely = rows.Comma() == ','
	// The first release ignored the columns after run_end. In a file that loadcheck did not write, those names
	// may mean something else.
	for col := colRunEnd + 1; col < columnCount && !c.escaped; col++ {
		c.places[col] = -1
	}
}

func (c *csvReader) has(col column) bool { return c.places[col] >= 0 }

// refuseRequestsAbove keeps requests from being skipped as titles, in a file that was sorted along with its header.
func (c *csvReader) refuseRequestsAbove(rows *sheet.Reader) error {
	for _, row := range rows.Above() {
		c.cells = row.Cells
		_, dueErr := new(numberStyle).thousandths(c.cell(colDue))
		hasDue := !errors.Is(dueErr, errNotNumber) && c.cell(colDue) != ""
		if c.outcome() != 0 || hasDue && c.cell(colOutcome) != "" {
			return fmt.Errorf("%s: line %d is a request, but stands above the header on line %d: "+
				"move the header to the top",
				c.input.name, row.Line, rows.Line())
		}
	}
	return nil
}

// csvRow is a row, or the error that came in its place.
type csvRow struct {
	cells []string
	line  int
	err   error
}

func (c *csvReader) readRow() csvRow {
	cells, err := c.sheet.Read()
	if err != nil {
		return csvRow{err: err}
	}
	return csvRow{cells: cells, line: c.sheet.Line()}
}

// nextRow returns a row that is valid until the next call.
func (c *csvReader) nextRow() csvRow {
	if len(c.ahead) == 0 {
		return c.readRow()
	}
	row := c.ahead[0]
	c.ahead = c.ahead[1:]
	return row
}

// learnDecimalMark looks ahead at the first rows, so that an ambiguous number among them need not be an error.
func (c *csvReader) learnDecimalMark() {
	const maxBytes, cellOverhead = 1 << 20, 16
	for size := 0; size < maxBytes && c.numbers.decimal == 0; {
		row := c.readRow()
		row.cells = slices.Clone(row.cells)
		c.ahead = append(c.ahead, row)
		if row.err != nil {
			return
		}
		c.cells = row.cells
		for _, col := range []column{colDue, colLatency, colLag, colFirstByte} {
			c.numbers.learn(c.cell(col))
		}
		for _, cell := range row.cells {
			size += len(cell) + cellOverhead
		}
	}
}

// fill reads records into batch, and returns how many. That is zero only at the file's end.
func (c *csvReader) fill(batch []history.Record) (n int, _ error) {
	for ; n < len(batch); n++ {
		row := c.nextRow()
		if errors.Is(row.err, io.EOF) {
			break
		}
		if err := c.read(row, &batch[n]); err != nil {
			// A file that is known to be cut may end in half a row.
			if errors.Is(c.nextRow().err, io.EOF) && c.isCut() {
				break
			}
			return n, err
		}
		c.rows++
		c.first = min(c.first, batch[n].Due)
		c.last = max(c.last, batch[n].Due)
	}
	return n, nil
}

func (c *csvReader) read(row csvRow, r *history.Record) error {
	if row.err != nil {
		return row.err
	}
	err := c.parse(row.cells, r)
	if err == nil {
		err = c.readRunEnd()
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", row.line, err)
	}
	return nil
}

func (c *csvReader) isCut() bool { return c.cut || c.has(colRunEnd) && c.end == nil }

func (c *csvReader) readRunEnd() error {
	text := c.value(colRunEnd)
	// Each of these is the last column of some release, and is empty only in a row that was cut.
	isCut := func(last column) bool { return c.has(last) && c.cell(last) == "" }
	if text == "" || isCut(colResent) || isCut(columnCount-1) {
		return nil
	}
	var state ending
	var at, requests int64
	if _, err := fmt.Sscanf(text, runEndFormat, &state, &at, &requests); err != nil || !inRange(max(0, at)) {
		return fmt.Errorf("run_end is %q, which is not as loadcheck wrote it", clipName(text))
	}
	if c.end == nil {
		c.end = &history.End{}
	}
	c.end.At = max(c.end.At, micros(at))
	c.end.Scheduled += requests
	if state == endedInterrupted {
		c.end.Interrupted = true
	} else if state != endedComplete {
		c.ending = state
	}
	return nil
}

// finish delivers the end, and says what the file lacks.
func (c *csvReader) finish(sink history.Sink) error {
	const hint = "; to judge its rows as they are, delete the run_end column"
	var problem string
	switch {
	case c.cut:
		problem = "is cut short"
		c.end = nil
	case c.isCut():
		problem = "is cut short" + hint
	case c.end == nil:
		c.end = c.assumedEnd()
	case c.ending == endedRequestsOnly:
		problem = "holds only the requests of a run that was also judged on other things, " +
			"so judge the run's --log" + hint
	case c.ending != endedComplete || c.rows < c.end.Scheduled:
		problem = "holds only a part of its run" + hint
	}
	if problem != "" {
		if err := sink.Mark(history.Mark{Kind: history.Incomplete, Text: c.input.name + " " + problem}); err != nil {
			return err
		}
	}
	if c.end == nil {
		return nil
	}
	return sink.End(*c.end)
}

// assumedEnd is for a file without run_end. The run is taken to end when the next request would have been due.
func (c *csvReader) assumedEnd() *history.End {
	end := &history.End{At: c.last, Scheduled: c.rows}
	if c.rows > 1 {
		gap := (c.last - c.first) / time.Duration(c.rows-1)
		end.At = min(maxTime, c.last+gap.Round(time.Microsecond))
	}
	return end
}
