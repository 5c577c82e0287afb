package runner

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// More than a mark keeps, so that a secret across that cut is still blanked.
	tailBytes = 16 << 10
	// The file is emptied when it is found to be larger than this.
	maxSpool = 8 << 20
)

// tail keeps the end of a command's output. The output goes to a file and not
// a pipe, because a server that the command leaves running would hold a pipe
// open, and die of it once we had gone.
type tail struct {
	file    *os.File
	text    string
	done    chan struct{}
	trimmer sync.WaitGroup
}

func newTail() (*tail, error) {
	temp, err := os.CreateTemp("", "loadcheck-deploy-")
	if err != nil {
		return nil, fmt.Errorf("no place for the deploy's output: %w", err)
	}
	temp.Close()
	t := &tail{done: make(chan struct{})}
	if t.file, err = os.OpenFile(temp.Name(), os.O_RDWR|os.O_APPEND, 0); err != nil {
		return nil, fmt.Errorf("no place for the deploy's output: %w", err)
	}
	t.trimmer.Go(func() {
		for {
			select {
			case <-t.done:
				return
			case <-time.After(100 * time.Millisecond):
				if size := t.size(); size > maxSpool {
					t.collect(size)
					_ = os.Truncate(t.file.Name(), 0)
				}
			}
		}
	})
	return t, nil
}

func (t *tail) size() int64 {
	info, err := t.file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

func (t *tail) collect(size int64) {
	last := make([]byte, min(size, tailBytes))
	n, _ := t.file.ReadAt(last, size-int64(len(last)))
	t.text += string(last[:n])
	t.text = t.text[max(len(t.text)-tailBytes, 0):]
}

func (t *tail) close() string {
	close(t.done)
	t.trimmer.Wait()
	t.collect(t.size())
	t.file.Close()
	os.Remove(t.file.Name())
	return strings.TrimRight(t.text, "\r\n")
}
