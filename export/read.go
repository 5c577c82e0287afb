package export

import (
	"context"
	"errors"
	"fmt"
	"io"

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
