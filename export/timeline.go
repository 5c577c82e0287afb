package export

import (
	"io"
	"strconv"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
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
	_, err := io.WriteString(t.w, "second,class,scheduled,ok,http,transport,invalid,unsent,p50_ms,p90_ms,p99_ms,max_ms\n")
	return err
}

// Second writes one row.
func (t *Timeline) Second(s verdict.Second) error {
	b := appendCell(append(strconv.AppendInt(t.buf[:0], s.Second, 10), ','), s.Class)
	c := s.Counts
	for _, n := range [...]int64{c.Scheduled, c.OK, c.HTTP, c.Transport, c.Invalid, c.Unsent} {
		b = strconv.AppendInt(append(b, ','), n, 10)
	}
	for _, q := range [...]float64{0.5, 0.9, 0.99, 1} {
		if b = append(b, ','); s.Latency.Count() > 0 {
			b = appendMillis(b, s.Latency.Quantile(q))
		}
	}
	t.buf = append(b, '\n')
	_, err := t.w.Write(t.buf)
	return err
}
