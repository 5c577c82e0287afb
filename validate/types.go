package validate

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Endpoints beyond this many are not remembered.
	maxEndpoints = 1 << 16
	// A template whose URLs differ in a number must give this many responses before
	// its first HTML. With fewer, it is taken to serve both kinds of content.
	minTemplateResponses = 5
)

// endpointName holds the fields of a Request from which endpointKey is made.
type endpointName struct{ method, endpoint, variant string }

// checkType fails HTML from an endpoint that used to give JSON, a script or a
// stylesheet. That is how a catch-all route or a login page hides a broken one.
func (in *Inspector) checkType(result *Result, status int) {
	if in.request.Endpoint == "" || in.skips(history.CheckType) || result.Outcome != history.OK || status/100 != 2 {
		return
	}
	switch in.media {
	case mediaJSON, mediaScript, mediaStylesheet:
		// Most responses are of one endpoint, which is then not looked up again.
		if asked := (endpointName{in.request.Method, in.request.Endpoint, in.request.Variant}); asked != in.settled {
			key, _ := endpointKey(&in.request)
			if isSettled := in.checker.types.sawData(key, in.media); isSettled {
				in.settled = asked
			}
		}
	case mediaHTML:
		// Frameworks declare HTML for a response that has no content at all.
		if in.body.Size() == 0 && (in.request.Method != http.MethodHead || status != http.StatusOK) {
			return
		}
		if before, changed := in.checker.types.sawHTML(endpointKey(&in.request)); changed {
			result.Checked |= history.CheckType
			result.fail(history.TypeChanged, fmt.Sprintf("expected %s as before, got HTML", before))
		}
	}
}

// endpointKey hashes the method and the endpoint. For a template it adds the
// words of the URL that have no digit, so that /items/17 and /items/18 share a
// key but /app.js and /about do not. If it left a word out, exact is false.
func endpointKey(request *Request) (key uint64, exact bool) {
	mix := func(text string) { key = key*31 + xxhash.Sum64String(text) }
	mix(request.Method)
	mix(request.Endpoint)
	exact = true
	isSeparator := func(r rune) bool { return r == '/' || r == '.' || r == '?' || r == '&' || r == '=' }
	for word := range strings.FieldsFuncSeq(request.Variant, isSeparator) {
		if strings.ContainsAny(word, "0123456789") {
			word, exact = "", false
		}
		mix(word)
	}
	return key, exact
}

// typeMemory remembers which endpoints have given data rather than HTML.
type typeMemory struct {
	mu        sync.RWMutex
	endpoints map[uint64]endpointType
}

type endpointType struct {
	media     mediaType
	responses uint8 // with data, up to minTemplateResponses
	mixed     bool  // it gave HTML before that many, so it is not judged
}

func (m *typeMemory) get(key uint64) endpointType {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.endpoints[key]
}

func (m *typeMemory) update(key uint64, change func(*endpointType)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	endpoint, known := m.endpoints[key]
	if !known && len(m.endpoints) >= maxEndpoints {
		return
	}
	if m.endpoints == nil {
		m.endpoints = map[uint64]endpointType{}
	}
	change(&endpoint)
	m.endpoints[key] = endpoint
}

// sawData reports whether enough data had been seen before, so that more changes nothing.
func (m *typeMemory) sawData(key uint64, media mediaType) (isSettled bool) {
	if m.get(key).responses == minTemplateResponses {
		return true
	}
	m.update(key, func(e *endpointType) {
		e.media = media
		e.responses = min(e.responses+1, minTemplateResponses)
	})
	return false
}

func (m *typeMemory) sawHTML(key uint64, exact bool) (before mediaType, changed bool) {
	switch endpoint := m.get(key); {
	case endpoint.mixed:
		return mediaOther, false
	case exact:
		return endpoint.media, endpoint.responses > 0
	case endpoint.responses < minTemplateResponses:
		m.update(key, func(e *endpointType) { e.mixed = true })
		return mediaOther, false
	default:
		return endpoint.media, true
	}
}

// mediaType is the kind of content that a Content-Type declares.
type mediaType uint8

const (
	mediaOther mediaType = iota
	mediaJSON
	mediaScript
	mediaStylesheet
	mediaHTML
	mediaGRPC
)

func (m mediaType) String() string {
	return [...]string{"another type", "JSON", "a script", "a stylesheet", "HTML", "gRPC"}[m]
}

func parseMediaType(contentType []byte) mediaType {
	if string(contentType) == "application/json" {
		return mediaJSON // the common case, at once
	}
	name, _, _ := bytes.Cut(contentType, []byte(";"))
	name = bytes.TrimSpace(name)
	base, _, _ := bytes.Cut(name, []byte("+"))
	switch {
	case ascii.EqualFold(name, "application/json") || ascii.EqualFold(name, "text/json"):
		return mediaJSON
	case ascii.EqualFold(name, "text/html") || ascii.EqualFold(name, "application/xhtml+xml"):
		return mediaHTML
	case ascii.EqualFold(name, "text/css"):
		return mediaStylesheet
	case hasSuffix(name, "javascript") || hasSuffix(name, "ecmascript"):
		return mediaScript
	case ascii.EqualFold(base, "application/grpc"):
		return mediaGRPC
	case ascii.EqualFold(base, "application/grpc-web") || ascii.EqualFold(base, "application/connect"):
		return mediaOther // even with +json, each message has a binary prefix
	case hasSuffix(name, "+json"):
		return mediaJSON
	default:
		return mediaOther
	}
}

func hasSuffix(name []byte, suffix string) bool {
	return ascii.EqualFold(name[max(len(name)-len(suffix), 0):], suffix)
}
