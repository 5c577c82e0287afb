package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Socket reads and writes with raw system calls. They never block, and telling
// the runtime of each would wake its monitor thread, which at moderate rates
// costs more than the call.
type Socket struct {
	net.Conn
	raw        syscall.RawConn
	recv, send func(fd uintptr) bool // made once, so that a call allocates nothing

	// The writer's.
	unsent []byte
	out    result

	// The reader's.
	message      message
	in           result
	drained      bool // the last read emptied the socket
	arrived      time.Time
	vouchedUntil time.Time // see answerHolds
	prompt       func()
}

// result is what a system call returned.
type result struct {
	n     int
	errno syscall.Errno
}

// call makes a system call that takes a descriptor, a pointer and two numbers.
func call(trap, fd uintptr, data unsafe.Pointer, size, flags uintptr) result {
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(data), size, flags, 0, 0)
		if errno != unix.EINTR {
			return result{max(int(n), 0), errno}
		}
	}
}

// New wraps a TCP or Unix connection.
func New(conn net.Conn) (*Socket, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &Socket{Conn: conn, raw: raw}
	s.recv, s.send = s.receive, s.transmit
	return s, raw.Control(askForStamps)
}

// Prompt is for a connection on which nothing will arrive until prompt has run.
// The next Read then calls prompt and waits for the poller, and skips the system
// call that would find the socket empty. If bytes or a close did come just
// before, they show only with the next bytes, or after a deadline.
func (s *Socket) Prompt(prompt func()) {
	if s.prompt = prompt; !s.drained {
		s.firePrompt()
	}
}

func (s *Socket) firePrompt() (fired bool) {
	prompt := s.prompt
	if s.prompt = nil; prompt != nil {
		prompt()
	}
	return prompt != nil
}

func (s *Socket) receive(fd uintptr) (done bool) {
	if s.firePrompt() {
		return false
	}
	s.message.clearStamp()
	s.in = call(unix.SYS_RECVMSG, fd, unsafe.Pointer(&s.message.header), 0, 0)
	if s.in.errno == unix.EAGAIN {
		return false
	}
	now := time.Now()
	s.arrived = now.Add(-s.waited(fd, now))
	return true
}

func (s *Socket) transmit(fd uintptr) (done bool) {
	data := unsafe.Pointer(unsafe.SliceData(s.unsent))
	s.out = call(unix.SYS_SENDTO, fd, data, uintptr(len(s.unsent)), unix.MSG_NOSIGNAL)
	return true
}

// Read is for one goroutine at a time.
func (s *Socket) Read(p []byte) (int, error) {
	s.message.setBuffer(p)
	err := s.raw.Read(s.recv)
	s.message.buffer.Base = nil
	s.drained = err == nil && s.in.n < len(p)
	s.firePrompt() // if the read failed before it began
	switch {
	case err != nil:
		return 0, err
	case s.in.errno != 0:
		return 0, os.NewSyscallError("read", s.in.errno)
	case s.in.n == 0 && len(p) > 0:
		return 0, io.EOF
	default:
		return s.in.n, nil
	}
}

// TryWrite writes as much of p as fits without waiting. It is for one
// goroutine at a time.
func (s *Socket) TryWrite(p []byte) (int, error) {
	s.unsent = p
	err := s.raw.Write(s.send)
	s.unsent = nil
	switch {
	case err != nil:
		return 0, err
	case s.out.errno != 0 && s.out.errno != unix.EAGAIN:
		return 0, os.NewSyscallError("write", s.out.errno)
	default:
		return s.out.n, nil
	}
}

// Write writes all of p.
func (s *Socket) Write(p []byte) (int, error) {
	n, err := s.TryWrite(p)
	if err != nil || n == len(p) {
		return n, err
	}
	more, err := s.Conn.Write(p[n:])
	return n + more, err
}

// Readable reports whether bytes or a close are waiting to be read.
func (s *Socket) Readable() bool {
	ready := 0
	err := s.raw.Control(func(fd uintptr) {
		ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	})
	return err != nil || ready > 0
}

// Info works until the socket is closed on our side.
func (s *Socket) Info() (info Info) {
	_ = s.raw.Control(func(fd uintptr) {
		tcp, ok := tcpInfo(fd)
		if !ok {
			return
		}
		// The smoothed round trip would include the peer's delayed acknowledgements.
		info.RoundTrip = time.Duration(min(tcp.Min_rtt, tcp.Rtt)) * time.Microsecond
		info.SinceLastPacket = time.Duration(tcp.Last_ack_recv) * time.Millisecond
		info.Unacknowledged, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
	})
	return info
}

// tcpInfo reports false for a socket that is not TCP's.
func tcpInfo(fd uintptr) (tcp unix.TCPInfo, ok bool) {
	size := uint32(unix.SizeofTCPInfo)
	_, _, errno := syscall.RawSyscall6(unix.SYS_GETSOCKOPT, fd, unix.IPPROTO_TCP, unix.TCP_INFO,
		uintptr(unsafe.Pointer(&tcp)), uintptr(unsafe.Pointer(&size)), 0)
	return tcp, errno == 0
}
