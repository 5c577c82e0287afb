package socket

import "golang.org/x/sys/unix"

// The kernel's table of descriptors is grown to this size, which takes 512 KiB.
const reservedDescriptors = 1 << 16

// Prepare does the slow work that the kernel would otherwise do in the middle of
// a run, as connections are opened. The run calls done when it has ended. If
// something cannot be prepared, the run is only timed less finely.
func Prepare() (done func()) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0) // never bound or used
	if err != nil {
		return func() {}
	}
	// Packets are stamped while any socket asks for it. Without this one, stamping
	// would start and stop with our connections, and miss their first packets.
	askForStamps(uintptr(fd))
	reserveDescriptors(fd)
	return func() { unix.Close(fd) }
}

// reserveDescriptors makes a copy of fd with a high number, which grows the table
// for good. Each time that it has to double by itself, opening a socket holds
// up the process for 5 to 20 ms.
func reserveDescriptors(fd int) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	highest := int(min(limit.Cur, reservedDescriptors)) - 1
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, highest); err == nil {
		unix.Close(high)
	}
}
