package commandlog

import (
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/internal/atexit"
)

const (
	// The file is looked at this often, which is how exact the deploy's lines are dated.
	spoolInterval = 2 * time.Millisecond
	// The file is emptied once this much of it has been read.
	maxSpool = 32 << 20
)

// spool carries the deploy's output in a temporary file, which a server can go on writing to without a reader.
type spool struct {
	writer     *os.File
	offset     int64
	end        atomic.Pointer[int64] // the file's size at the deploy's end
	unregister func()
}

func openSpool() (*spool, error) {
	temp, err := os.CreateTemp("", "loadcheck-deploy-")
	if err != nil {
		return nil, err
	}
	temp.Close()
	file, err := os.OpenFile(temp.Name(), os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		os.Remove(temp.Name())
		return nil, err
	}
	c := &spool{writer: file}
	c.unregister = atexit.Register(c.remove)
	return c, nil
}

// Read waits for more output, until the deploy has ended.
func (c *spool) Read(p []byte) (int, error) {
	for {
		end := c.end.Load()
		if end != nil && c.offset >= *end {
			return 0, io.EOF
		}
		n, _ := c.writer.ReadAt(p, c.offset)
		c.offset += int64(n)
		switch {
		case n > 0:
			return n, nil
		case end != nil:
			return 0, io.EOF
		case c.offset > maxSpool && os.Truncate(c.writer.Name(), 0) == nil: // this loses what came since the read
			c.offset = 0
		}
		time.Sleep(spoolInterval)
	}
}

// finish says that the deploy has ended.
func (c *spool) finish() {
	var size int64
	if info, err := c.writer.Stat(); err == nil {
		size = info.Size()
	}
	c.end.Store(&size)
}

func (c *spool) close() {
	c.unregister()
	c.remove()
}

func (c *spool) remove() {
	c.writer.Close()
	os.Remove(c.writer.Name())
}
