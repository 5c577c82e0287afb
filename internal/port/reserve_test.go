//go:build unix

package port_test

import (
	"errors"
	"net"
	"runtime"
	"syscall"
	"testing"

	"github.com/loadcheck/loadcheck/internal/port"
	"github.com/loadcheck/loadcheck/internal/testkit"
)

func TestReservedPortIsHeldWhileNothingListens(t *testing.T) {
	t.Parallel()
	addr, release, err := port.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, err := net.Dial("tcp", addr); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("dialling gave %v, want a refusal", err)
	}
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	ln.Close()
	if runtime.GOOS != "linux" {
		return
	}
	outgoing := net.Dialer{LocalAddr: ln.Addr()}
	if _, err := outgoing.Dial("tcp", testkit.Listen(t).Addr().String()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("an outgoing connection that asked for the port got %v", err)
	}
}
