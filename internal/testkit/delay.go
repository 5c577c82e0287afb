package testkit

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Delay starts a TCP relay to an address that holds everything back for half the
// round trip in each direction, closes included. It returns the relay's address.
func Delay(t testing.TB, address string, roundTrip time.Duration) string {
	ln := Listen(t)
	Serve(t, ln, func(client net.Conn) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		var relays sync.WaitGroup
		relays.Go(func() { relay(server, client, roundTrip/2) })
		relays.Go(func() { relay(client, server, roundTrip/2) })
		relays.Wait()
	})
	return ln.Addr().String()
}

func relay(to, from net.Conn, delay time.Duration) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for {
			buffer := make([]byte, 16<<10)
			n, err := from.Read(buffer)
			packets <- packet{buffer[:n], time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.bytes)
	}
	_ = to.(*net.TCPConn).CloseWrite()
}
