package request

import (
	"math"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const maxTargetClasses = 20

// A segment of a path that names one thing of many: a number, a UUID, a token.
var identifier = regexp.MustCompile(`^\d+$|\d.*\d|^.{24,}$`)

// Classify names each request's class as finely as the limit on classes allows:
// by its route, by its first segments, by its method, or not at all.
func Classify(requests []Request) {
	if len(requests) > 1 {
		for _, depth := range []int{math.MaxInt, 2, 1, 0} {
			if nameByRoute(requests, depth) {
				return
			}
		}
	}
	for i := range requests {
		requests[i].Name = ""
	}
}

// nameByRoute reports whether the names fit within the limit on classes.
func nameByRoute(requests []Request, depth int) bool {
	classes := map[string]bool{}
	for i, r := range requests {
		name := safetext.Clip(r.Method+" "+Route(r.Path.Value, depth), 60)
		requests[i].Name = name
		classes[name] = true
		if len(classes) > maxTargetClasses {
			return false
		}
	}
	return true
}

// Route returns a path with "*" for identifiers, and for all below a depth.
func Route(target string, depth int) string {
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
