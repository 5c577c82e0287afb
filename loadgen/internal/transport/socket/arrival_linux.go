package socket

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel stamps each packet as it arrives, and gives each read the stamp of
// its last byte. So a response is timed rightly however late it is read.

const (
	// A stamp that is older than this is believed only if the kernel vouches for it.
	shortWait = 200 * time.Microsecond
	// Asking takes a system call, and late reads come when CPU is short. So one
	// answer holds for this long, for stamps no older than tcpTick.
	answerHolds = time.Second
	// TCP's own clock may tick this seldom.
	tcpTick = 10 * time.Millisecond
)

// message is what recvmsg takes: a buffer, and room for the stamp.
type message struct {
	header unix.Msghdr
	buffer unix.Iovec
	stamp  struct {
		unix.Cmsghdr
		time unix.Timespec
	}
}

// askForStamps ignores an error, since reads without stamps are timed as they return.
func askForStamps(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
}

func (m *message) setBuffer(p []byte) {
	m.buffer.Base = unsafe.SliceData(p)
	m.buffer.SetLen(len(p))
	m.header.Iov, m.header.Iovlen = &m.buffer, 1
}

// clearStamp makes room for a new stamp.
func (m *message) clearStamp() {
	m.stamp.Type = 0
	m.header.Control = (*byte)(unsafe.Pointer(&m.stamp))
	m.header.SetControllen(int(unsafe.Sizeof(m.stamp)))
}

// Arrived returns when the last byte that was read reached this machine. If that
// is not known, or the last Read met the connection's end, it returns the time
// of the Read. It is for the goroutine that reads.
func (s *Socket) Arrived() time.Time { return s.arrived }

// waited returns how long ago the bytes that were just read arrived, or zero.
func (s *Socket) waited(fd uintptr, now time.Time) time.Duration {
	stamp := &s.message.stamp
	if s.in.n == 0 || stamp.Level != unix.SOL_SOCKET || stamp.Type != unix.SCM_TIMESTAMPNS {
		return 0
	}
	waited := time.Duration(now.UnixNano() - stamp.time.Nano())
	switch {
	case waited <= shortWait:
		return max(waited, 0)
	case waited <= tcpTick && now.Before(s.vouchedUntil):
		return waited
	case mayHaveWaited(fd, waited):
		s.vouchedUntil = now.Add(answerHolds)
		return waited
	default:
		s.vouchedUntil = now
		return 0
	}
}

// mayHaveWaited rules out two ways in which a stamp could make the server look
// faster than it was. A packet may have overtaken a lost one, and have been of no
// use until that was sent again. Or the wall clock may have been set forward.
func mayHaveWaited(fd uintptr, waited time.Duration) bool {
	tcp, ok := tcpInfo(fd)
	if !ok || tcp.Rcv_ooopack > 0 {
		return false
	}
	return waited <= time.Duration(tcp.Last_data_recv)*time.Millisecond+tcpTick
}
