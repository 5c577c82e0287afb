package writes

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"iter"
	"os"
	"sync"
	"time"
)

// write is what a read-back needs to know of a write. Its fields are exported for
// encoding/gob.
type write struct {
	Class        int // its index in Reader.classes
	Seq, Nth     int64
	ID           string
	User         int
	Due, Ended   time.Duration
	Acknowledged bool
	Values       map[string]string // its journey's captures
	Cookies      []string          // its journey's, in a run without users

	madeUp bool // it was never written, so no read-back should find it
}

// writeLog lists the writes in a temporary file, so that memory does not grow with
// their number.
type writeLog struct {
	file   *os.File
	linked bool // the file still has a name

	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder
	count   int64
}

func newWriteLog() (*writeLog, error) {
	file, err := os.CreateTemp("", "loadcheck-writes-")
	if err != nil {
		return nil, err
	}
	l := &writeLog{file: file, buffer: bufio.NewWriterSize(file, 64<<10)}
	// Where an open file can lose its name, even kill -9 leaves nothing behind.
	l.linked = os.Remove(file.Name()) != nil
	l.encoder = gob.NewEncoder(l.buffer)
	return l, nil
}

// add is safe for concurrent use.
func (l *writeLog) add(w *write) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	return l.encoder.Encode(w)
}

// all yields the writes in the order that they were added, and ends after an
// error. None may be added afterwards.
func (l *writeLog) all() iter.Seq2[*write, error] {
	return func(yield func(*write, error) bool) {
		flushErr := l.buffer.Flush()
		_, seekErr := l.file.Seek(0, io.SeekStart)
		if err := errors.Join(flushErr, seekErr); err != nil {
			yield(nil, err)
			return
		}
		decoder := gob.NewDecoder(l.file)
		for range l.count {
			w := new(write)
			err := decoder.Decode(w)
			if !yield(w, err) || err != nil {
				return
			}
		}
	}
}

func (l *writeLog) close() {
	l.file.Close()
	if l.linked {
		os.Remove(l.file.Name())
	}
}
