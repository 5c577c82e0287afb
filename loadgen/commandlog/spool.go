package commandlog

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

// tail is a Writer that keeps the last tailBytes.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	kept := append(*t, data[max(0, len(data)-tailBytes):]...)
	*t = kept[max(0, len(kept)-tailBytes):]
	return len(data), nil
}

// Capture calls deploy with a file whose lines are recorded as the deploy's, and returns the end of that output. A
// server that the deploy leaves running can go on writing to the file, even once loadcheck has gone.
func (r *Recorder) Capture(deploy func(output *os.File)) (string, error) {
	channel, err := openChannel()
	if err != nil {
		return "", err
	}
	defer channel.close()
	r.mu.Lock()
	lines, began := r.newSplitter(0), r.session.Now()
	r.mu.Unlock()
	now := func() time.Duration { return max(began, r.session.Now()-readDelay) }

	var end tail
	var reading sync.WaitGroup
	reading.Go(func() { copyLines(lines, io.TeeReader(channel, &end), now) })
	deploy(channel.writer)
	channel.finish()
	reading.Wait()
	return strings.TrimRight(string(end), "\r\n"), nil
}
