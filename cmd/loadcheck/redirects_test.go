package main_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func TestRedirectsAreFollowedAsCurlFollowsThem(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl", "apt install curl")
	dir := folderWith(t, map[string]string{"file": "text"})
	// curl's -X is left out, since it replaces only the method's name, on every hop.
	for curls, ours := range map[string]string{
		"-u a:b": "-u a:b", "-I": "-I", "-d a=1": "-d a=1", "-T file": "-X PUT --body text -H Content-Type:",
	} {
		t.Run(curls, func(t *testing.T) {
			t.Parallel()
			server := newRecorder(t, func(w http.ResponseWriter, r recorded) {
				var status int
				if _, err := fmt.Sscanf(r.target, "/from/%d", &status); err == nil {
					w.Header().Set("Set-Cookie", "hop=1; Path=/to")
					w.Header().Set("Location", "../to/here?a=%2F#part")
					w.WriteHeader(status)
				}
			})
			sentBy := func(line string) (hops []string) {
				before := len(server.seen())
				if got := typedIn(t, dir, line); got.Code != 0 {
					t.Fatalf("%s: %+v", line, got)
				}
				for _, r := range server.seen()[before:] {
					hops = append(hops, r.comparable())
				}
				return hops
			}
			for _, status := range []int{301, 302, 303, 307, 308} {
				url := fmt.Sprintf(" %s/from/%d", server.URL, status)
				want := sentBy("curl -qsSL --noproxy '*' -b '' -H Expect: " + curls + url)
				if got := sentBy(patientRun + "--dur 1ms -L " + ours + url); len(want) != 2 || !slices.Equal(got, want) {
					t.Errorf("curl sent\n%s\nand we\n%s", strings.Join(want, "\n"), strings.Join(got, "\n"))
				}
			}
		})
	}
}
