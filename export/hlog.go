package export

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	hlogHighest = 24 * time.Hour
	hlogDigits  = 3
)

// HLog writes an HdrHistogram interval log. Each second has an untagged line for all its requests, which is what
// HdrHistogram's tools read unless they are given a tag. It also has a tagged line for each class, unless the only
// class is "default". Values are nanoseconds, which those tools assume.
type HLog struct {
	log      *hdr.HistogramLogWriter
	interval *hdr.PackedHistogram

	all   *histogram.Histogram // of the present second's classes so far
	begun bool                 // the present second has had a row
}

// NewHLog returns an HLog that writes to w.
func NewHLog(w io.Writer) *HLog {
	return &HLog{
		log:      hdr.NewHistogramLogWriter(w),
		interval: hdr.NewPacked(1, hlogHighest.Nanoseconds(), hlogDigits),
		all:      &histogram.Histogram{},
	}
}

// Start writes the header.
func (h *HLog) Start(start history.Start) error {
	at := start.Time
	if at.IsZero() {
		at = time.Unix(0, 0)
	}
	// The library's own lines for these would drop the milliseconds.
	seconds := fmt.Sprintf("%.3f (seconds since epoch)", float64(at.UnixMilli())/1000)
	return errors.Join(
		h.log.OutputLogFormatVersion(),
		h.log.OutputComment(fmt.Sprintf("[StartTime: %s, %s]", seconds, at.UTC().Format(time.RFC3339))),
		h.log.OutputComment(fmt.Sprintf("[BaseTime: %s]", seconds)),
		h.log.OutputLegend(),
	)
}

// Second takes one class's row of a second. A line without latency samples is left out.
func (h *HLog) Second(second result.Second) error {
	alone := !h.begun && !second.More
	h.begun = second.More
	if second.Latency != nil {
		h.all.Merge(second.Latency)
		if !alone || second.Class != defaultClass {
			tag := url.PathEscape(second.Class) // a tag cannot hold commas or spaces
			if err := h.line(second.Second, tag, second.Latency); err != nil {
				return err
			}
		}
	}
	if second.More {
		return nil
	}
	defer h.all.Reset()
	return h.line(second.Second, "", h.all)
}

func (h *HLog) line(second int64, tag string, latencies *histogram.Histogram) error {
	if latencies.Count() == 0 {
		return nil
	}
	h.interval.Reset()
	for latency, count := range latencies.All() {
		if err := h.interval.RecordValues(min(latency, hlogHighest).Nanoseconds(), count); err != nil {
			return err
		}
	}
	h.interval.SetTag(tag)
	h.interval.SetStartTimeMs(second * 1000)
	h.interval.SetEndTimeMs((second + 1) * 1000)
	return h.log.OutputIntervalPackedHistogram(h.interval)
}
