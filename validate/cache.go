package validate

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
)

// cacheAnswer is what one cache says that it did with a request.
type cacheAnswer uint8

const (
	cacheSilent      cacheAnswer = iota
	cacheMissed                  // it asked the next server, which may be a cache too
	cacheRevalidated             // it asked whether its copy still held
	cacheHit
	cacheStale // a hit on a copy that had expired
)

// cacheFields gathers what a response's headers say of caches.
type cacheFields struct {
	answer cacheAnswer // the greatest so far
	text   []byte      // the header that gave it, if it is a hit
	age    int
}

// ownCaches are names of caches inside the application, whose hit shows that it is up.
var ownCaches = []string{"X-Nextjs-", "X-Drupal-", "X-Rack-", "X-Symfony-", "X-Redis-", "X-Query-", "X-DB-"}

func (f *cacheFields) reset() { *f = cacheFields{text: f.text[:0]} }

func (f *cacheFields) note(name, value []byte) {
	switch {
	case ascii.EqualFold(name, "Age"):
		f.age, _ = strconv.Atoi(view(value)) // zero if it is no number
	case !mayNameCache(name):
	case ascii.EqualFold(name, "Cache-Status"):
		for member := range bytes.SplitSeq(value, []byte(",")) {
			cache, parameters, _ := bytes.Cut(member, []byte(";"))
			f.take(readCacheStatus(view(parameters)), name, cache)
		}
	case slices.ContainsFunc(ownCaches, func(prefix string) bool { return ascii.HasPrefixFold(name, prefix) }):
	default:
		for member := range bytes.SplitSeq(value, []byte(",")) {
			f.take(readCacheWords(view(member)), name, member)
		}
	}
}

// mayNameCache matches names such as X-Cache, X-Proxy-Cache, X-Cached and CF-Cache-Status.
func mayNameCache(name []byte) bool {
	if len(name) < len("X-Cache") {
		return false
	}
	switch name[len(name)-1] | 0x20 { // most headers are told apart by this alone
	case 'e':
		return name[len(name)-2]|0x20 == 'h' && hasSuffix(name, "-Cache")
	case 's':
		return hasSuffix(name, "Cache-Status")
	case 'd':
		return ascii.EqualFold(name, "X-Cached")
	default:
		return false
	}
}

func (f *cacheFields) take(answer cacheAnswer, name, value []byte) {
	if answer > f.answer {
		f.answer = answer
		f.text = append(append(append(f.text[:0], name...), ": "...), bytes.TrimSpace(value)...)
	}
}

// readCacheWords reads a status such as HIT, "Hit from cloudfront" or TCP_REFRESH_HIT.
func readCacheWords(status string) cacheAnswer {
	status, _, _ = strings.Cut(strings.TrimSpace(status), " ")
	has := func(want string) bool {
		for word := range strings.FieldsFuncSeq(status, func(r rune) bool { return r == '_' || r == '-' || r == ';' }) {
			if strings.EqualFold(word, want) {
				return true
			}
		}
		return false
	}
	switch {
	case has("STALE") || has("UPDATING") || has("REFRESH") && has("FAIL"):
		return cacheStale
	case has("MISS") || has("PASS") || has("BYPASS") || has("EXPIRED") || has("DYNAMIC"):
		return cacheMissed
	case has("REVALIDATED") || has("REFRESH") || has("RefreshHit"):
		return cacheRevalidated
	case has("HIT"):
		return cacheHit
	default:
		return cacheSilent
	}
}

// readCacheStatus reads the parameters of one cache in Cache-Status (RFC 9211).
func readCacheStatus(parameters string) cacheAnswer {
	var hit, expired bool
	var forwarded, status string
	for parameter := range strings.SplitSeq(parameters, ";") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); key {
		case "hit":
			hit = value != "?0"
		case "ttl":
			expired = strings.HasPrefix(value, "-")
		case "fwd":
			forwarded = value
		case "fwd-status":
			status = value
		}
	}
	switch {
	case hit && expired, forwarded == "stale" && strings.HasPrefix(status, "5"):
		return cacheStale
	case hit:
		return cacheHit
	case status == "304":
		return cacheRevalidated
	case forwarded != "":
		return cacheMissed
	default:
		return cacheSilent
	}
}

// source returns the header by which a cache gave the response without asking the
// application. It is empty if there is none, and valid until the next response.
func (f *cacheFields) source() string {
	switch {
	case f.answer >= cacheHit:
		return view(f.text)
	// A miss that crosses the turn of a second has an age of 1. More comes from a cache behind it.
	case f.answer == cacheSilent && f.age > 0, f.answer == cacheMissed && f.age > 1:
		return "Age"
	default:
		return ""
	}
}
