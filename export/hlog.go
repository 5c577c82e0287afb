package export

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	hlogHighest = 24 * time.Hour
	hlogDigits  = 3
	// HdrHistogram's tools read the untagged lines unless told otherwise.
	hlogUntagged = "default"
)

// HLog writes an HdrHistogram interval log: a line for each second and class,
// tagged with the class unless that is "default". Values are nanoseconds,
// which HdrHistogram's tools assume.
type HLog struct {
	log      *hdr.HistogramLogWriter
	interval *hdr.PackedHistogram
}

// NewHLog returns an HLog that writes to w.
func NewHLog(w io.Writer) *HLog {
	return &HLog{hdr.NewHistogramLogWriter(w), hdr.NewPacked(1, hlogHighest.Nanoseconds(), hlogDigits)}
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

// Second writes one interval, if it has any latency samples.
func (h *HLog) Second(second verdict.Second) error {
	if second.Latency == nil || second.Latency.Count() == 0 {
		return nil
	}
	h.interval.Reset()
	for latency, count := range second.Latency.All() {
		if err := h.interval.RecordValues(min(latency, hlogHighest).Nanoseconds(), count); err != nil {
			return err
		}
	}
	if second.Class != hlogUntagged {
		h.interval.SetTag(url.PathEscape(second.Class)) // a tag cannot hold commas or spaces
	} else {
		h.interval.SetTag("")
	}
	h.interval.SetStartTimeMs(second.Second * 1000)
	h.interval.SetEndTimeMs((second.Second + 1) * 1000)
	return h.log.OutputIntervalPackedHistogram(h.interval)
}
