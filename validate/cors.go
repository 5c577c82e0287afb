package validate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/validate/history"
)

// CrossOrigin is what the Fetch standard's CORS check needs of a request.
type CrossOrigin struct {
	Origin string
	// Credentials says that the request has cookies or HTTP authentication. A
	// bearer token is not that: a script sends one in any credentials mode.
	Credentials bool
	// Method and Headers are a preflight's Access-Control-Request-Method and -Headers.
	Method, Headers string
}

// corsGrant is a set of things that a response allows a browser.
type corsGrant uint8

const (
	grantOrigin corsGrant = 1 << iota
	grantCredentials
	grantMethod
	grantHeaders
)

// corsFields are a response's Access-Control-Allow headers, with repeated ones
// joined as a browser joins them.
type corsFields struct{ origin, credentials, methods, headers []byte }

func (f *corsFields) reset() {
	*f = corsFields{f.origin[:0], f.credentials[:0], f.methods[:0], f.headers[:0]}
}

func (f *corsFields) note(name, value []byte) {
	var field *[]byte
	switch {
	case ascii.EqualFold(name, "Access-Control-Allow-Origin"):
		field = &f.origin
	case ascii.EqualFold(name, "Access-Control-Allow-Credentials"):
		field = &f.credentials
	case ascii.EqualFold(name, "Access-Control-Allow-Methods"):
		field = &f.methods
	case ascii.EqualFold(name, "Access-Control-Allow-Headers"):
		field = &f.headers
	default:
		return
	}
	if len(*field) > 0 {
		*field = append(*field, ", "...)
	}
	*field = append(*field, value...)
}

func (f *corsFields) grants(request *CrossOrigin) corsGrant {
	named := view(f.origin) == request.Origin
	if !named && view(f.origin) != "*" {
		return 0
	}
	grant := grantOrigin
	if named && view(f.credentials) == "true" {
		grant |= grantCredentials
	}
	if request.Method == "" {
		return grant
	}
	safelisted := []string{http.MethodGet, http.MethodHead, http.MethodPost}
	if slices.Contains(safelisted, request.Method) ||
		lists(f.methods, func(method string) bool { return method == request.Method || method == "*" }) {
		grant |= grantMethod
	}
	isRefused := func(asked string) bool {
		return !lists(f.headers, func(name string) bool {
			return strings.EqualFold(name, asked) || name == "*" && !strings.EqualFold(asked, "Authorization")
		})
	}
	if !lists([]byte(request.Headers), isRefused) {
		grant |= grantHeaders
	}
	return grant
}

// lists reports whether any member of a comma-separated list matches.
func lists(list []byte, matches func(string) bool) bool {
	for member := range strings.SplitSeq(view(list), ",") {
		if member = strings.TrimSpace(member); member != "" && matches(member) {
			return true
		}
	}
	return false
}

// checkCORS fails a response that allows less than its endpoint's first did. Going
// by the first lets a rollout that adds CORS pass while old replicas still answer.
func (in *Inspector) checkCORS(result *Result, status int) {
	request := in.request.CrossOrigin
	// A browser takes the headers that a 304 lacks from the response that it has stored.
	if request == nil || in.request.Endpoint == "" || in.skips(history.CheckCORS) || status == http.StatusNotModified {
		return
	}
	key, _ := endpointKey(&in.request)
	for _, text := range [...]string{request.Origin, request.Method, request.Headers} {
		key = key*31 + xxhash.Sum64String(text)
	}
	now := in.cors.grants(request)
	before := in.checker.grants.first(key, now)
	if !request.Credentials {
		before &^= grantCredentials
	}
	if before == 0 {
		return
	}
	result.Checked |= history.CheckCORS
	if lost := before &^ now; lost != 0 {
		result.fail(history.CORS, in.cors.describe(lost, request))
	}
}

func (f *corsFields) describe(lost corsGrant, request *CrossOrigin) string {
	what, header, value := request.Origin, "Origin", f.origin
	switch {
	case lost&grantOrigin != 0:
	case lost&grantCredentials != 0 && view(f.origin) == "*":
		what += " with credentials"
	case lost&grantCredentials != 0:
		what, header, value = what+" with credentials", "Credentials", f.credentials
	case lost&grantMethod != 0:
		what, header, value = request.Method, "Methods", f.methods
	default:
		what, header, value = request.Headers, "Headers", f.headers
	}
	return fmt.Sprintf("expected CORS to allow %s as before, got Access-Control-Allow-%s: %s",
		what, header, cmp.Or(string(value), "(none)"))
}

// grantMemory remembers what the first response of each endpoint allowed.
type grantMemory struct {
	mu     sync.Mutex
	grants map[uint64]corsGrant
}

func (m *grantMemory) first(key uint64, now corsGrant) corsGrant {
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, known := m.grants[key]; known || len(m.grants) >= maxEndpoints {
		return first
	}
	if m.grants == nil {
		m.grants = map[uint64]corsGrant{}
	}
	m.grants[key] = now
	return now
}
