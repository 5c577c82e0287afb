package export

import (
	"io"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Timeline writes a CSV with a row for each second and class.
type Timeline struct {
	w   io.Writer
	buf []byte
}

// NewTimeline returns a Timeline that writes each row to w at once.
func NewTimeline(w io.Writer) *Timeline { return &Timeline{w: w} }

// Start writes the header.
func (t *Timeline) Start(history.Start) error {
	const header = "second,class,scheduled,ok,http,transport,invalid,unsent,p50_ms,p90_ms,p99_ms,max_ms\n"
	_, err := io.WriteString(t.w, header)
	return err
}

// Second writes one row.
func (t *Timeline) Second(s result.Second) error {
	row := cells(t.buf[:0]).count(s.Second).text(s.Class)
	c := s.Counts
	for _, n := range [...]int64{c.Scheduled, c.OK, c.HTTP, c.Transport, c.Invalid, c.Unsent} {
		row = row.count(n)
	}
	for _, q := range [...]float64{0.5, 0.9, 0.99, 1} {
		row = row.millis(s.Latency.Quantile(q), s.Latency.Count() > 0)
	}
	t.buf = row.endRow()
	_, err := t.w.Write(t.buf)
	return err
}
