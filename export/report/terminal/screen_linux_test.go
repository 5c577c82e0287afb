package terminal

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestScreenFollowsTheTerminalAndTheEnvironment(t *testing.T) {
	pty, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer pty.Close()
	if err := unix.IoctlSetWinsize(int(pty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 50}); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		term, noColor string
		live, colour  bool
	}{{"xterm", "", true, true}, {"xterm", "1", true, false}, {"dumb", "", false, false}} {
		t.Setenv("TERM", test.term)
		t.Setenv("NO_COLOR", test.noColor)
		s := newScreen(pty)
		coloured := strings.Contains(s.paint(label("a")), "\x1b")
		if s.width != 50 || s.live != test.live || coloured != test.colour {
			t.Errorf("%+v gave %+v", test, s)
		}
	}
	t.Setenv("TERM", "xterm")
	t.Setenv("COLUMNS", "60")
	if s := newScreen(&strings.Builder{}); s.width != 60 || s.live || s.colour {
		t.Errorf("a pipe gave %+v", s)
	}
}
