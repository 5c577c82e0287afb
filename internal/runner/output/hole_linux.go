package output

import (
	"os"

	"golang.org/x/sys/unix"
)

// freeStart gives the disk space of a file's first bytes back, and leaves the rest where it is.
func freeStart(file *os.File, size int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, size)
}
