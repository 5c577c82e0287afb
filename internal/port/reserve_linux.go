package port

import (
	"fmt"
	"syscall"
)

// Reserve holds a loopback port with a socket that is bound but does not
// listen. A server that sets SO_REUSEADDR can listen there, and while none
// does, connections are refused. All along, the kernel gives the port neither
// to another run nor to an outgoing connection.
func Reserve() (addr string, release func(), err error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", nil, err
	}
	release = func() { syscall.Close(fd) }
	loopback := [4]byte{127, 0, 0, 1}
	var bound syscall.Sockaddr
	if err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: loopback}); err == nil {
		// Set after binding, so that the port is one that nobody shares.
		err = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	}
	if err == nil {
		bound, err = syscall.Getsockname(fd)
	}
	if err != nil {
		release()
		return "", nil, err
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), release, nil
}
