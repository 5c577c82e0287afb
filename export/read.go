// Package export writes runs and their summaries in formats for people and
// programs, and reads saved runs back. It computes nothing: every figure comes
// from package verdict.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	batchSize    = 256
	defaultClass = "default" // of a request that names none
)

// Source is a saved run, or one shard of one: a log or a CSV, plain or
// compressed with gzip or zstd. Messages call it by its Name.
type Source struct {
	Name   string
	Reader io.Reader
}

// Read passes the history in one log, one CSV, or the logs of one run's shards
// to sink. A file that cannot be understood is an error. One that is cut short,
// and a shard that is missing, doubled or of another run, is not: the history
// then says what it lacks, and cannot pass.
func Read(ctx context.Context, sink history.Sink, sources ...Source) error {
	if len(sources) == 0 {
		return errors.New("there is no file to read")
	}
	var logs []*logReader
	var unread []string
	scanner := newRecordScanner()
	alone := len(sources) == 1
	for _, source := range sources {
		in, err := openInput(source, bufferSize(len(sources)))
		if err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
		defer in.close()
		isLog := in.first == 0 || in.first == '{'
		switch {
		case alone && in.first == 0 && !in.cut:
			return fmt.Errorf("%s is empty", in.name)
		case alone && !isLog:
			return readCSV(ctx, sink, in)
		case !isLog:
			err := fmt.Errorf("%s is not a log: only the logs of one run's shards can be read together", in.name)
			return explainForeign(in.name, in.head(), err)
		}
		head := in.head()
		log := &logReader{jsonLines: jsonLines{input: in}, scanner: scanner}
		switch err := log.readStart(); {
		case err == nil:
			logs = append(logs, log)
		case errors.Is(err, errLogEnded):
			unread = append(unread, in.name+" is cut short before its first line ends")
		default:
			return explainForeign(in.name, head, err)
		}
	}
	return planMerge(logs, unread).run(ctx, sink)
}

// The largest values that a log or a CSV may hold.
const (
	// maxTime is over a century. Any two such times can be added without overflow.
	maxTime   = 4e12 * time.Millisecond
	maxStatus = 999
	maxStep   = 10_000
	// maxShards is the most that a Kubernetes Job can index.
	maxShards = 100_000
)

func inRange(us int64) bool { return us >= 0 && us <= maxTime.Microseconds() }

// micros keeps a time that is out of range from overflowing, and leaves it out of range.
func micros(us int64) time.Duration {
	const limit = int64(maxTime/time.Microsecond) + 1
	return time.Duration(min(max(us, -limit), limit)) * time.Microsecond
}

var errWantCause = errors.New("want idle_close, race or in_flight")

// isCause reports whether a record may have this cause. Most have none.
func isCause(cause history.Cause) bool {
	return cause == "" || cause == history.IdleClose || cause == history.Race || cause == history.InFlight
}

// A run writes shorter texts than these, so only a file from elsewhere is clipped.
func clipName(s string) string   { return clipAt(s, 512) }
func clipDetail(s string) string { return clipAt(s, 4096) }

func clipAt(s string, limit int) string {
	if len(s) <= limit+len("…") {
		return s
	}
	return safetext.Clip(s, limit)
}
