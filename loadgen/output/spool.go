package output

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// tailBytes is more than a mark keeps, so that a credential across that cut is still redacted.
	tailBytes = 16 << 10
	// Output is dated this long before it is read, which keeps "stopping the server" before the failures it causes.
	readDelay = 2 * time.Millisecond
)

// Spool takes the deploy's output. A server that the deploy leaves running can go on writing to File, even once
// loadcheck has gone.
type Spool struct {
	File *os.File

	channel *channel
	reading sync.WaitGroup
	tail    tail
}

// tail is a Writer that keeps the last tailBytes.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	kept := append(*t, data[max(0, len(data)-tailBytes):]...)
	*t = kept[max(0, len(kept)-tailBytes):]
	return len(data), nil
}

// OpenSpool returns a file whose lines are recorded as the deploy's.
func (r *Recorder) OpenSpool() (*Spool, error) {
	channel, err := openChannel()
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &Spool{File: channel.writer, channel: channel}
	lines, clock, began := r.newSplitter(0), r.session.Now, r.session.Now()
	now := func() time.Duration { return max(began, clock()-readDelay) }
	s.reading.Go(func() { copyLines(lines, io.TeeReader(channel, &s.tail), now) })
	return s, nil
}

// Close records the rest of the output, and returns its end.
func (s *Spool) Close() (tail string) {
	s.channel.finish()
	s.reading.Wait()
	s.channel.close()
	return strings.TrimRight(string(s.tail), "\r\n")
}
