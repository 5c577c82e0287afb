package export

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
	"github.com/loadcheck/loadcheck/loadgen/history"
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
	for _, source := range sources {
		in, err := openInput(source)
		if err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
		defer in.close()
		switch alone := len(sources) == 1; {
		case alone && in.first == 0 && !in.cut:
			return fmt.Errorf("%s is empty", in.name)
		case in.first != 0 && in.first != '{' && alone:
			return readCSV(ctx, sink, in)
		case in.first != 0 && in.first != '{':
			return fmt.Errorf("%s is not a log: only the logs of one run's shards can be read together", in.name)
		}
		log := &logReader{jsonLines: jsonLines{input: in}}
		if err := log.readStart(); errors.Is(err, errLogEnded) {
			unread = append(unread, in.name+" is cut short before its first line ends")
		} else if err != nil {
			return err
		} else {
			logs = append(logs, log)
		}
	}
	return planMerge(logs, unread).run(ctx, sink)
}

// input is a source as plain UTF-8.
type input struct {
	name  string
	text  *bufio.Reader
	first byte // the first that is not white space; zero if there is none
	cut   bool // its compressed form ended early
	plain io.Reader
	close func()
}

func openInput(source Source) (_ *input, err error) {
	raw := bufio.NewReaderSize(source.Reader, 32<<10)
	in := &input{name: source.Name, plain: raw, close: func() {}}
	switch magic, _ := raw.Peek(4); { // a failed read fails again below
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		if in.plain, err = gzip.NewReader(raw); errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			in.plain, in.cut, err = strings.NewReader(""), true, nil
		}
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)); err == nil {
			in.plain, in.close = decoder, decoder.Close
		}
	}
	if err != nil {
		return nil, err
	}
	in.text = bufio.NewReaderSize(sheet.Decode(in), 8<<10)
	head, err := in.text.Peek(1024)
	if text := bytes.TrimSpace(head); len(text) > 0 {
		in.first = max(text[0], 1)
	} else if err == nil {
		in.first = ' '
	}
	if err != nil && !errors.Is(err, io.EOF) {
		in.close()
		return nil, err
	}
	return in, nil
}

// Read ends a compressed file where it was cut, as a plain one would end.
func (in *input) Read(p []byte) (int, error) {
	n, err := in.plain.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		in.cut, err = true, io.EOF
	}
	return n, err
}
