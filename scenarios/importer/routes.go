package importer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

const (
	// These bound the memory, whatever the log's size. Past maxRoutes, the quieter half is evicted.
	maxRoutes  = 10_000
	maxSamples = 4
	maxTarget  = 2 << 10
	// A folder with this many routes in it is one route with many names, such as /blog/TITLE.
	manySiblings = 50
)

type routeKey struct{ origin, method, path string }

// route counts the requests for one kind of path.
type route struct {
	routeKey
	count     int64
	redirects int64
	samples   []sample // the targets that most often succeeded
}

type sample struct {
	answer
	votes int64
}

// answer keeps a target that redirected apart from the same one that did not, so that the usual one wins.
type answer struct {
	target   string
	redirect int // its status, or 0
}

// routeCounter finds the busiest routes of a log.
type routeCounter struct {
	routes  map[routeKey]*route
	folders map[routeKey]bool // those whose new routes count as one
	evicted int64
}

func newRouteCounter() *routeCounter {
	return &routeCounter{routes: map[routeKey]*route{}, folders: map[routeKey]bool{}}
}

func (k routeKey) folder() routeKey {
	k.path = path.Join(path.Dir(strings.TrimSuffix(k.path, "/")), "*")
	return k
}

func (rc *routeCounter) count(origin string, a access) {
	if len(rc.routes) >= maxRoutes {
		rc.mergeSiblings()
		rc.evictQuietest()
	}
	target, _, _ := strings.Cut(a.target, ";") // as in ;jsessionid=
	key := routeKey{origin, a.method, request.Route(target, math.MaxInt)}
	if rc.routes[key] == nil && rc.folders[key.folder()] {
		key = key.folder()
	}
	r := rc.route(key)
	r.count++
	switch {
	case a.status/100 == 2 || a.status == http.StatusNotModified:
		r.vote(sample{answer{a.target, 0}, 1})
	case a.status/100 == 3:
		r.redirects++
		r.vote(sample{answer{a.target, a.status}, 1})
	}
}

func (rc *routeCounter) route(key routeKey) *route {
	if rc.routes[key] == nil {
		key.method = strings.Clone(key.method) // it is part of a line
		rc.routes[key] = &route{routeKey: key}
	}
	return rc.routes[key]
}

// vote counts a target, by the Misra-Gries algorithm for frequent items. When there is no room for it, the others each
// lose a vote, so that a target which is asked for far more than the rest ends up with the most.
func (r *route) vote(s sample) {
	if i := slices.IndexFunc(r.samples, func(old sample) bool { return old.answer == s.answer }); i >= 0 {
		r.samples[i].votes += s.votes
		return
	}
	if len(r.samples) == maxSamples {
		for i := range r.samples {
			r.samples[i].votes--
		}
		r.samples = slices.DeleteFunc(r.samples, func(old sample) bool { return old.votes <= 0 })
	}
	if len(r.samples) < maxSamples {
		s.target = strings.Clone(s.target)
		r.samples = append(r.samples, s)
	}
}

// busiestFirst puts routes that tie in order of name, so that the result never varies.
func (rc *routeCounter) busiestFirst() []*route {
	return slices.SortedFunc(maps.Values(rc.routes), func(a, b *route) int {
		return cmp.Or(cmp.Compare(b.count, a.count),
			cmp.Compare(a.path, b.path), cmp.Compare(a.method, b.method), cmp.Compare(a.origin, b.origin))
	})
}

// mergeSiblings makes one route of the many in a folder. One with a twentieth of the folder's requests stays apart.
func (rc *routeCounter) mergeSiblings() {
	byFolder := map[routeKey][]*route{}
	for _, r := range rc.busiestFirst() {
		byFolder[r.folder()] = append(byFolder[r.folder()], r)
	}
	for folder, siblings := range byFolder {
		if len(siblings) < manySiblings || folder.path == "/*" {
			continue
		}
		var total int64
		for _, r := range siblings {
			total += r.count
		}
		rc.folders[folder] = true
		joined := rc.route(folder)
		for _, r := range slices.Backward(siblings) {
			if r == joined || r.count >= total/20 && r.count > 1 {
				continue
			}
			joined.count += r.count
			joined.redirects += r.redirects
			for _, s := range r.samples {
				joined.vote(s)
			}
			delete(rc.routes, r.routeKey)
		}
	}
}

func (rc *routeCounter) evictQuietest() {
	routes := rc.busiestFirst()
	for _, r := range routes[min(len(routes), maxRoutes/2):] {
		rc.evicted += r.count
		delete(rc.routes, r.routeKey)
		delete(rc.folders, r.routeKey)
	}
}

// bestSample is one that redirected only if most of the route did, or no other is known.
func (r *route) bestSample() sample {
	rank := func(s sample) int64 {
		if s.redirect != 0 && r.redirects*2 <= r.count {
			return -1
		}
		return s.votes
	}
	return slices.MaxFunc(r.samples, func(a, b sample) int { return cmp.Compare(rank(a), rank(b)) })
}

// addTo gives the draft a call for each of the busiest routes.
func (rc *routeCounter) addTo(d *draft) {
	rc.mergeSiblings()
	for _, r := range rc.busiestFirst() {
		if len(r.samples) == 0 {
			d.skip(r.count, "their route never succeeded")
			continue
		}
		best := r.bestSample()
		c := newCall(r.method, int(r.count))
		c.origin = r.origin
		c.Path.Value = best.target
		if strings.Contains(r.path, "*") {
			c.Name = r.method + " " + className(r.path)
		}
		if best.redirect != 0 {
			c.alsoAccept(strconv.Itoa(best.redirect))
		}
		d.add(c)
	}
	d.keepOrigin()
	quieter := fmt.Sprintf("not among the %d busiest routes; --routes keeps more", d.options.Routes)
	d.keepBusiest(d.options.Routes, quieter)
	d.skip(rc.evicted, quieter)

	d.dropRepeatedNames()
	for _, c := range d.calls {
		if !c.Expect.Status.IsZero() {
			d.note("A route that mostly redirected may do so again, with the same status. To follow it, use -L.")
		}
		if c.Name != "" {
			d.note("Paths that differ only in identifiers or names were merged, and one that often worked is sent for all.")
		}
		if !isRead(c.Method) {
			d.note("A log holds no bodies, so add one to each write that needs it.")
		}
	}
}

// className keeps a route from being read as a variable or a value, and from acting on a terminal.
func className(route string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || r == '{' {
			return '_'
		}
		return r
	}, route[:min(len(route), 100)])
}
