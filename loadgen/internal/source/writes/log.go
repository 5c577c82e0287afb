package writes

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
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

// writeLog lists the writes in temporary files, so that memory does not grow with their number. It has several files
// only once some writes have been forgotten. It is safe for concurrent use.
type writeLog struct {
	mu       sync.Mutex
	files    []*logFile // the last takes the new writes
	firstSeq int64      // earlier writes are forgotten
}

func newWriteLog() (*writeLog, error) {
	file, err := newLogFile()
	if err != nil {
		return nil, err
	}
	return &writeLog{files: []*logFile{file}}, nil
}

func (l *writeLog) add(w *write) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.files[len(l.files)-1]
	if f.count++; f.count == 1 {
		f.firstSeq = w.Seq
	}
	f.lastSeq = max(f.lastSeq, w.Seq)
	return f.encoder.Encode(w)
}

// forget drops the files that hold only writes from before a Seq, and begins a new file if the last holds any.
func (l *writeLog) forget(before int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.firstSeq = before
	if last := l.files[len(l.files)-1]; last.count > 0 && last.firstSeq < before {
		if next, err := newLogFile(); err == nil { // or else the last goes on
			l.files = append(l.files, next)
		}
	}
	for len(l.files) > 1 && l.files[0].lastSeq < before {
		l.files[0].close()
		l.files = l.files[1:]
	}
}

// count includes the forgotten writes that are still listed.
func (l *writeLog) count() (n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.files {
		n += f.count
	}
	return n
}

// all yields the writes in the order that they were added, and ends after an
// error. None may be added afterwards.
func (l *writeLog) all(yield func(*write, error) bool) {
	for _, f := range l.files {
		flushErr := f.buffer.Flush()
		_, seekErr := f.file.Seek(0, io.SeekStart)
		if err := errors.Join(flushErr, seekErr); err != nil {
			yield(nil, err)
			return
		}
		decoder := gob.NewDecoder(f.file)
		for range f.count {
			w := new(write)
			err := decoder.Decode(w)
			if !yield(w, err) || err != nil {
				return
			}
		}
	}
}

func (l *writeLog) close() {
	for _, f := range l.files {
		f.close()
	}
}

// logFile is one file of a writeLog.
type logFile struct {
	file   *os.File
	linked bool // the file still has a name

	buffer                   *bufio.Writer
	encoder                  *gob.Encoder
	count, firstSeq, lastSeq int64
}

func newLogFile() (*logFile, error) {
	file, err := os.CreateTemp("", "loadcheck-writes-")
	if err != nil {
		return nil, err
	}
	f := &logFile{file: file, buffer: bufio.NewWriterSize(file, 64<<10)}
	// Where an open file can lose its name, even kill -9 leaves nothing behind.
	f.linked = os.Remove(file.Name()) != nil
	f.encoder = gob.NewEncoder(f.buffer)
	return f, nil
}

func (f *logFile) close() {
	f.file.Close()
	if f.linked {
		os.Remove(f.file.Name())
	}
}
