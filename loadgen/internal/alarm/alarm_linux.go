package alarm

import (
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Alarm is a timerfd that Go's network poller waits on.
type Alarm struct {
	file  *os.File
	raw   syscall.RawConn
	poll  func(fd uintptr) bool
	spec  unix.ItimerSpec
	armed bool
}

// New returns an Alarm, which must be closed.
func New() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating a timer: %w", err)
	}
	a := &Alarm{file: os.NewFile(uintptr(fd), "timerfd")}
	a.poll = a.armOrWake
	if a.raw, err = a.file.SyscallConn(); err != nil {
		a.Close()
		return nil, fmt.Errorf("creating a timer: %w", err)
	}
	return a, nil
}

// armOrWake is called before the wait and after it. Arming also clears the last
// expiry, so the descriptor need never be read. The call is raw because telling
// the runtime of it would wake its monitor thread.
func (a *Alarm) armOrWake(fd uintptr) (done bool) {
	if a.armed {
		return true
	}
	a.armed = true
	_, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&a.spec)), 0, 0, 0)
	return errno != 0
}

// Sleep waits for d, letting other goroutines and the poller run. It may
// return early, and does so at once after Close.
func (a *Alarm) Sleep(d time.Duration) {
	a.armed, a.spec.Value = false, unix.NsecToTimespec(max(d.Nanoseconds(), 1)) // zero would disarm it
	_ = a.raw.Read(a.poll)
}

// Close ends any Sleep. It may be called from any goroutine, and again.
func (a *Alarm) Close() { a.file.Close() }

// CPUTime returns how much CPU the process has used. Its call is raw too.
func CPUTime() time.Duration {
	var used unix.Timespec
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_PROCESS_CPUTIME_ID, uintptr(unsafe.Pointer(&used)), 0)
	return time.Duration(used.Nano())
}
