//go:build !linux

package port

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Reserve picks a loopback port below the range that outgoing connections
// use, and claims it among processes by holding the UDP port of the same number.
func Reserve() (addr string, release func(), err error) {
	for range 100 {
		addr := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		if ln, err := net.Listen("tcp", addr); err == nil {
			ln.Close()
			return addr, func() { claim.Close() }, nil
		}
		claim.Close()
	}
	return "", nil, errors.New("no port from 20000 to 29999 is free")
}
