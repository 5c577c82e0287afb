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
	in, out    transfer
	drained    bool // the last read emptied the socket
	prompt     func()
	recv, send func(fd uintptr) bool // made once, so that a call allocates nothing
}

// transfer is one direction's system call.
type transfer struct {
	trap, flags uintptr
	wait        bool // for the poller, if the socket is not ready
	buf         []byte
	n           int
	errno       syscall.Errno
}

func (t *transfer) call(fd uintptr) (done bool) {
	for {
		n, _, errno := unix.RawSyscall6(t.trap, fd,
			uintptr(unsafe.Pointer(unsafe.SliceData(t.buf))), uintptr(len(t.buf)), t.flags, 0, 0)
		if errno != unix.EINTR {
			t.n, t.errno = max(int(n), 0), errno
			return errno != unix.EAGAIN || !t.wait
		}
	}
}

// New wraps a TCP or Unix connection.
func New(conn net.Conn) (*Socket, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	s := &Socket{
		Conn: conn, raw: raw,
		in:  transfer{trap: unix.SYS_RECVFROM, wait: true},
		out: transfer{trap: unix.SYS_SENDTO, flags: unix.MSG_NOSIGNAL},
	}
	s.recv, s.send = s.receive, s.out.call
	return s, err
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

func (s *Socket) receive(fd uintptr) (done bool) { return !s.firePrompt() && s.in.call(fd) }

// Read is for one goroutine at a time.
func (s *Socket) Read(p []byte) (int, error) {
	s.in.buf = p
	err := s.raw.Read(s.recv)
	s.drained, s.in.buf = err == nil && s.in.n < len(p), nil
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
	s.out.buf = p
	err := s.raw.Write(s.send)
	s.out.buf = nil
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
		tcp, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil {
			return
		}
		// The smoothed round trip would include the peer's delayed acknowledgements.
		info.RoundTrip = time.Duration(min(tcp.Min_rtt, tcp.Rtt)) * time.Microsecond
		info.SinceLastPacket = time.Duration(tcp.Last_ack_recv) * time.Millisecond
		info.Unacknowledged, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
	})
	return info
}
