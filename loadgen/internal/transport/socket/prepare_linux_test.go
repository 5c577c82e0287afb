package socket

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPrepareGrowsTheTableAndLeavesNothingOpen(t *testing.T) {
	countOpen := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(open)
	}
	countOpen() // Go opens its poller with the first file
	before := countOpen()
	Prepare()()
	if after := countOpen(); after != before {
		t.Errorf("%d descriptors were open, and now %d are", before, after)
	}

	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	status, err := os.ReadFile("/proc/self/status")
	check(t, err)
	size, err := strconv.ParseUint(string(regexp.MustCompile(`FDSize:\s+(\d+)`).FindSubmatch(status)[1]), 10, 64)
	if want := min(limit.Cur, reservedDescriptors); err != nil || size < want {
		t.Errorf("the table holds %d, not %d (%v)", size, want, err)
	}
}
