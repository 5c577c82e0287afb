package content

import (
	"bytes"
	"crypto/sha256"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestASearchThatPausesFindsTheSame(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	body := []byte("start é\xff " + strings.Repeat(`{"id":1},`, chunkSize/8) + "\nbuild=é42 end")
	paused := 0
	for _, text := range []string{
		`^(start)`, `^(build)`, `(?m)^build=(\S+)`, `\b(\w+)$`, `(\x{FFFD}) `, `"id":(2)`, `"id":(\d)},\n`,
		`build=(.+) `, `(absent)|end`, `(x?)`,
	} {
		pattern := regexp.MustCompile(text)
		if mustPause(pattern, body) {
			paused++
		}
		var want []byte
		match := pattern.FindSubmatch(body)
		if match != nil {
			want = match[1]
		}
		if got := FirstGroup(pattern, body); !bytes.Equal(got, want) || Matches(pattern, body) != (match != nil) {
			t.Errorf("%s found %q, not %q", text, got, want)
		}
	}
	if paused < 5 || mustPause(regexp.MustCompile(`build=(.+) `), body) {
		t.Errorf("%d searches paused, or one that can skip to its place did", paused)
	}
}

func TestSum256(t *testing.T) {
	for _, size := range []int{0, 1, chunkSize, 3*chunkSize + 1} {
		body := bytes.Repeat([]byte("abc"), size)[:size]
		if want := sha256.Sum256(body); !bytes.Equal(Sum256(body), want[:]) {
			t.Errorf("wrong for %d bytes", size)
		}
	}
}
