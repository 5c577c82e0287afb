package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
	"github.com/loadcheck/loadcheck/loadgen/history"
)

// csvReader reads a CSV of requests.
type csvReader struct {
	*input
	rowParser
	rowsAhead readAhead

	rows        int64
	first, last time.Duration // due times
	end         *history.End  // from the run_end column
	partial     bool
}

func readCSV(ctx context.Context, sink history.Sink, in *input) error {
	rows, err := sheet.NewReader(in.lines, "id", "class", "due_ms", "latency_ms", "outcome")
	if err != nil {
		return fmt.Errorf("%s is neither a log nor a CSV of requests: %w", in.name, err)
	}
	c := &csvReader{input: in, rowsAhead: readAhead{sheet: rows}, first: maxTime}
	for col := range columnCount {
		c.places[col] = rows.Column(col.String())
	}
	c.escaped, c.numbers.pointLikely = c.places[colMode] >= 0, rows.Comma() == ','
	c.rowsAhead.start()
	defer c.rowsAhead.reading.Wait()
	c.learnDecimalMark()
	if err := sink.Start(history.Start{}); err != nil {
		return err
	}
	for batch, more := make([]history.Record, batchSize), true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := c.fill(batch)
		if err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		if more = n == len(batch); n > 0 {
			if err := sink.Records(batch[:n]); err != nil {
				return err
			}
		}
	}
	return c.finish(sink)
}

// learnDecimalMark looks at the first rows, so that an ambiguous number among
// them need not be an error.
func (c *csvReader) learnDecimalMark() {
	for _, row := range c.rowsAhead.peek() {
		if c.cells = row.cells; row.err == nil && c.numbers.decimal == 0 {
			for _, col := range []column{colDue, colLatency, colLag, colFirstByte} {
				c.numbers.learn(c.cell(col))
			}
		}
	}
}

// fill returns fewer records than batch holds only at the file's end.
func (c *csvReader) fill(batch []history.Record) (n int, _ error) {
	for ; n < len(batch); n++ {
		row := c.rowsAhead.next()
		if errors.Is(row.err, io.EOF) {
			break
		}
		if row.err == nil {
			if err := errors.Join(c.parse(row.cells, &batch[n]), c.readRunEnd()); err != nil {
				row.err = fmt.Errorf("line %d: %w", row.line, err)
			}
		}
		if row.err != nil {
			// A file that is known to be cut may end in half a row.
			if errors.Is(c.rowsAhead.next().err, io.EOF) && c.isCut() {
				break
			}
			return n, row.err
		}
		c.rows, c.first, c.last = c.rows+1, min(c.first, batch[n].Due), max(c.last, batch[n].Due)
	}
	return n, nil
}

func (c *csvReader) isCut() bool { return c.cut || c.places[colRunEnd] >= 0 && c.end == nil }

func (c *csvReader) readRunEnd() error {
	text := c.value(colRunEnd)
	if text == "" {
		return nil
	}
	var state string
	var at, requests int64
	if _, err := fmt.Sscanf(text, runEndFormat, &state, &at, &requests); err != nil || !inRange(max(0, at)) {
		return fmt.Errorf("run_end is %q, which is not as loadcheck wrote it", clipName(text))
	}
	if c.end == nil {
		c.end = &history.End{}
	}
	c.end.At, c.end.Scheduled = max(c.end.At, micros(at)), c.end.Scheduled+requests
	c.end.Interrupted = c.end.Interrupted || state == endedInterrupted
	c.partial = c.partial || state != endedComplete && state != endedInterrupted
	return nil
}

func (c *csvReader) finish(sink history.Sink) error {
	const hint = "; to judge its rows as they are, delete the run_end column"
	incomplete := func(why string) error {
		return sink.Mark(history.Mark{Kind: history.Incomplete, Text: c.input.name + why})
	}
	switch {
	case c.cut:
		return incomplete(" is cut short")
	case c.isCut():
		return incomplete(" is cut short" + hint)
	case c.end == nil:
		// The run is taken to end when the next request would have been due.
		c.end = &history.End{At: c.last, Scheduled: c.rows}
		if c.rows > 1 {
			c.end.At = min(maxTime, c.last+((c.last-c.first)/time.Duration(c.rows-1)).Round(time.Microsecond))
		}
	case c.partial || c.rows < c.end.Scheduled:
		if err := incomplete(" holds only a part of its run" + hint); err != nil {
			return err
		}
	}
	return sink.End(*c.end)
}
