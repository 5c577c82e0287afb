package request

import (
	"errors"
	"net/url"
	"strings"

	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Stream is a kind of connection to hold open, as it was written.
type Stream struct {
	// Request opens it. Without a Base, its Path is under the run's URL.
	Request
	// FromRoot says that Path replaces the path of the run's URL.
	FromRoot bool
	// WebSocket makes an http or https URL a WebSocket's.
	WebSocket bool

	Count int // zero for the default
	Send  []string
	Seq   string
	Line  int
}

// ParseStream reads a stream's URL, or a path on the run's host.
func ParseStream(text string) (s Stream, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "/") {
		return Stream{Request: Request{Path: template.Text{Value: text}}, FromRoot: true}, nil
	}
	s.Base, err = ParseTarget(text)
	return s, err
}

// opening returns the request that opens the stream in a run with this URL.
func (s Stream) opening(runURL *url.URL) (Request, error) {
	r := s.Request
	switch {
	case r.Base != nil:
	case runURL == nil:
		return r, errors.New("the stream is only a path, and the run has no URL: give one, or the stream's whole URL")
	case s.FromRoot:
		r.Base = Origin(runURL)
	default:
		r.Base = runURL
	}
	if s.WebSocket {
		upgraded := *r.Base
		upgraded.Scheme = strings.Replace(upgraded.Scheme, "http", "ws", 1)
		r.Base = &upgraded
	}
	return r, nil
}
