package socket

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// connect returns both ends of a connection. A TCP one has its packets stamped.
func connect(t *testing.T, network, address string) (client *Socket, server net.Conn) {
	t.Helper()
	t.Cleanup(Prepare())
	listener, err := net.Listen(network, address)
	check(t, err)
	defer listener.Close()
	conn, err := net.Dial(network, listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	server, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { server.Close() })
	client, err = New(conn)
	check(t, err)
	check(t, client.SetReadDeadline(time.Now().Add(20*time.Second)))

	// The kernel takes a moment to start stamping.
	for network == "tcp" && client.message.stamp.Type == 0 {
		send(t, server, "x")
		receive(t, client, "x")
	}
	return client, server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	check(t, err)
}

func receive(t *testing.T, s *Socket, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(s, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v", got, err)
	}
}

// awaitBytes returns a time by which something had arrived, and then lets it wait.
func awaitBytes(s *Socket) time.Time {
	for !s.Readable() {
		time.Sleep(time.Millisecond)
	}
	defer time.Sleep(50 * time.Millisecond)
	return time.Now()
}

func TestBytesThatAreReadLateKeepTheirTime(t *testing.T) {
	client, server := connect(t, "tcp", "127.0.0.1:0")
	before := time.Now()
	send(t, server, "response")
	after := awaitBytes(client)
	receive(t, client, "response")
	// Go reads its two clocks one after the other, so they can be a little apart.
	const slack = 25 * time.Millisecond
	if at := client.Arrived(); at.Before(before.Add(-slack)) || at.After(after.Add(slack)) {
		t.Errorf("it arrived within %v, but is timed at %v", after.Sub(before), at.Sub(before))
	}
}

func TestAReadIsTimedByItsLastByte(t *testing.T) {
	client, server := connect(t, "tcp", "127.0.0.1:0")
	send(t, server, "head")
	awaitBytes(client)
	bodySent := time.Now()
	send(t, server, "body")
	receive(t, client, "headbody")
	if early := bodySent.Sub(client.Arrived()); early > 25*time.Millisecond {
		t.Errorf("it is timed %v before its end was sent", early)
	}
}

func TestAClosesTimeIsNotThatOfTheLastBytes(t *testing.T) {
	client, server := connect(t, "tcp", "127.0.0.1:0")
	send(t, server, "body")
	awaitBytes(client)
	receive(t, client, "body")
	closed := time.Now()
	server.Close()
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || client.Arrived().Before(closed) {
		t.Errorf("got %v, timed %v before the close", err, closed.Sub(client.Arrived()))
	}
}

// The last packet arrives at once, but is of no use until the lost one has been sent again.
func TestALostPacketIsPartOfTheTime(t *testing.T) {
	client, server := connect(t, "tcp", "127.0.0.1:0")
	const lost, last = "a packet that is lost, and is longer than any packet that holds only the last byte", "."
	dropLongPackets := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_LEN},
		{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: uint32(len(lost)), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: 1 << 16},
	}
	check(t, client.raw.Control(func(fd uintptr) {
		filter := unix.SockFprog{Len: uint16(len(dropLongPackets)), Filter: &dropLongPackets[0]}
		check(t, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &filter))
	}))
	client.vouchedUntil = time.Now().Add(time.Hour) // which does not cover so long a wait
	send(t, server, lost)
	send(t, server, last)
	time.Sleep(100 * time.Millisecond)
	mended := time.Now()
	check(t, client.raw.Control(func(fd uintptr) {
		check(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0))
	}))
	receive(t, client, lost+last)
	if early := mended.Sub(client.Arrived()); early > 0 {
		t.Errorf("it is timed %v before it could have been whole", early)
	}
}

func TestAStampFromAnotherWallClockIsNotBelieved(t *testing.T) {
	client, server := connect(t, "tcp", "127.0.0.1:0")
	send(t, server, "response")
	receive(t, client, "response")
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		check(t, client.raw.Control(func(fd uintptr) {
			if waited := client.waited(fd, time.Now().Add(step)); waited != 0 {
				t.Errorf("after the clock was moved by %v, the bytes have waited for %v", step, waited)
			}
		}))
	}
}

func TestWithoutStampsBytesAreTimedAsTheyAreRead(t *testing.T) {
	client, server := connect(t, "unix", filepath.Join(t.TempDir(), "s"))
	send(t, server, "response")
	awaitBytes(client)
	before := time.Now()
	receive(t, client, "response")
	if at := client.Arrived(); at.Before(before) || at.After(time.Now()) {
		t.Errorf("it is timed %v after the read began", at.Sub(before))
	}
}
