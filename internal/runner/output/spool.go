package output

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// The spool is looked at this often, which is how exact the deploy's lines are dated.
	spoolInterval = 2 * time.Millisecond
	// The spool takes about this much space at most.
	maxSpool = 32 << 20
	// More than a mark keeps, so that a credential across that cut is still blanked.
	tailBytes = 16 << 10
)

// Spool takes the deploy's output. It is a file and not a pipe, because a server that the deploy leaves running would
// hold a pipe open, and die of it once loadcheck had gone.
type Spool struct {
	File *os.File

	lines   *splitter
	now     func() time.Duration
	skipped func(lines int64)
	done    chan struct{}
	reading sync.WaitGroup

	buffer   []byte
	offset   int64         // how much of the file has been read
	freed    int64         // how much of that no longer takes space
	looked   time.Duration // when the file was last looked at
	lastRead []byte        // the bytes just before offset
	tail     []byte        // the end of the output
	// midLine says that reading goes on in the middle of a line, whose rest is useless and may be half a credential.
	midLine bool
}

// OpenSpool returns a file whose lines are recorded as the deploy's.
func (r *Recorder) OpenSpool() (*Spool, error) {
	temp, err := os.CreateTemp("", "loadcheck-deploy-")
	if err != nil {
		return nil, err
	}
	temp.Close()
	file, err := os.OpenFile(temp.Name(), os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &Spool{
		File:   file,
		lines:  r.newSplitter(0),
		now:    r.session.Now,
		done:   make(chan struct{}),
		buffer: make([]byte, readSize),
		looked: r.session.Now(),
	}
	filter := r.filters[len(r.filters)-1]
	s.skipped = func(lines int64) {
		r.mu.Lock()
		defer r.mu.Unlock()
		filter.skip(lines)
	}
	s.reading.Go(s.watch)
	return s, nil
}

func (s *Spool) watch() {
	ticker := time.NewTicker(spoolInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.done:
			return
		case <-ticker.C:
			const readsPerLook = 4 // the limit keeps a flood from taking the load's CPU
			s.read(readsPerLook)
			s.keepSmall()
		}
	}
}

// read takes up to a number of buffers of what is new.
func (s *Spool) read(buffers int64) {
	// The output came since the last look. Dating it early keeps "stopping the server" before the failures it causes.
	now := s.now()
	at := max(s.looked, now-2*spoolInterval)
	s.looked = now
	if s.wasEmptied() {
		s.lines.flush()
		s.restart()
	}
	for range buffers {
		n, err := s.File.ReadAt(s.buffer, s.offset)
		s.offset += int64(n)
		data := s.buffer[:n]
		s.lastRead = appendEnd(s.lastRead, data, 64)
		if s.midLine {
			var ended bool
			_, data, ended = bytes.Cut(data, []byte("\n"))
			s.midLine = !ended
		}
		s.lines.write(data, at)
		s.tail = appendEnd(s.tail, data, tailBytes)
		if err != nil {
			return
		}
	}
}

// appendEnd returns at most the last limit bytes of kept and data together.
func appendEnd(kept, data []byte, limit int) []byte {
	kept = append(kept, data[max(0, len(data)-limit):]...)
	return kept[max(0, len(kept)-limit):]
}

// restart follows the emptying of the file.
func (s *Spool) restart() {
	s.offset, s.freed = 0, 0
	s.lastRead = nil
}

// wasEmptied reports whether the command has begun the file anew, as "echo text >/dev/stderr" does on Linux.
func (s *Spool) wasEmptied() bool {
	n, _ := s.File.ReadAt(s.buffer[:len(s.lastRead)], s.offset-int64(len(s.lastRead)))
	return !bytes.Equal(s.buffer[:n], s.lastRead)
}

// keepSmall frees the space of a file that has grown large. Of a backlog it reads only the end, and estimates how many
// lines came before.
func (s *Spool) keepSmall() {
	info, err := s.File.Stat()
	if err != nil || info.Size()-s.freed <= maxSpool {
		return
	}
	if backlog := info.Size() - readSize - s.offset; backlog > 0 {
		s.skipped(backlog * int64(bytes.Count(s.tail, []byte("\n"))) / int64(max(1, len(s.tail))))
		s.offset += backlog
		s.lastRead = nil
		s.lines.partial, s.midLine = nil, true
	}
	s.read(2)
	done := s.offset - int64(len(s.lastRead))
	if freeStart(s.File, done) == nil {
		s.freed = done
	} else if os.Truncate(s.File.Name(), 0) == nil { // this loses what was written since the read
		s.lines.partial = nil
		s.restart()
	}
}

// Close records the rest of the output, removes the file, and returns the output's end.
func (s *Spool) Close() (tail string) {
	close(s.done)
	s.reading.Wait()
	s.keepSmall()
	s.read(maxSpool/readSize + 1)
	s.lines.flush()
	s.File.Close()
	os.Remove(s.File.Name())
	return strings.TrimRight(string(s.tail), "\r\n")
}
