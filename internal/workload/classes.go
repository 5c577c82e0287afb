package workload

import (
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const maxTargetClasses = 20

// A segment of a path that names one thing of many: a number, a UUID, a token.
var identifier = regexp.MustCompile(`^\d+$|\d.*\d|^.{24,}$`)

// classify names each target's class as finely as the limit on classes allows:
// by its route, by its first segment, by its method, or not at all.
func classify(requests []request) {
	for _, depth := range []int{maxDepth, 2, 1, 0} {
		classes := map[string]bool{}
		for i, r := range requests {
			requests[i].name = safetext.Clip(r.method+" "+route(r.path.value, depth), 60)
			if classes[requests[i].name] = true; len(classes) > maxTargetClasses {
				break
			}
		}
		if len(classes) <= maxTargetClasses && len(requests) > 1 {
			return
		}
	}
	for i := range requests {
		requests[i].name = ""
	}
}

// route returns a path with "*" for identifiers, and for all below a depth.
func route(target string, depth int) string {
	path, _, _ := strings.Cut(target, "?")
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	if len(segments) > depth {
		segments = append(segments[:depth], "*")
	}
	for i, segment := range segments {
		if identifier.MatchString(segment) {
			segments[i] = "*"
		}
	}
	return "/" + strings.Join(segments, "/")
}
