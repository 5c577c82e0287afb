package runner

import (
	"strconv"
	"testing"
)

func TestRestartsStillShowWhenTheInstanceListIsFull(t *testing.T) {
	var seen instanceSet
	seen.add("steady")
	for i := range 5 * instanceGeneration {
		if id := strconv.Itoa(i); !seen.add(id) || seen.add(id) || seen.add("steady") {
			t.Fatalf("restart %d was missed, or a known instance taken for new", i)
		}
	}
	if kept := len(seen.recent) + len(seen.older); kept > 2*instanceGeneration {
		t.Errorf("%d instances are kept", kept)
	}
}
