//go:build unix

package content

import (
	"os"
	"runtime"
	"sync"
	"syscall"
)

// wakeup is a pipe that Pause writes to itself. It stays open for the life of
// the process.
type wakeup struct {
	reader syscall.RawConn
	writer *os.File
}

var openWakeup = sync.OnceValues(func() (wakeup, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return wakeup{}, err
	}
	raw, err := reader.SyscallConn()
	return wakeup{raw, writer}, err
})

// Pause lets requests be sent and responses be timed in the middle of long work.
//
// runtime.Gosched alone is not enough: while any goroutine can run, Go looks at
// the network only every 10 ms. Waiting on a pipe makes it look now.
func Pause() {
	if pipe, err := openWakeup(); err == nil {
		var token [1]byte
		written := false
		_ = pipe.reader.Read(func(fd uintptr) (done bool) {
			if written {
				_, _ = syscall.Read(int(fd), token[:])
				return true
			}
			written = true
			_, err := pipe.writer.Write(token[:])
			return err != nil
		})
	}
	runtime.Gosched() // those that woke with us go first
}
