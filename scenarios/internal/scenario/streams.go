package scenario

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

const maxStreams = 100

// addStreamKeys replaces the keys of the stream options that can say more in a
// file than as flags.
func (r *Reader) addStreamKeys(known keys, s *Scenario) {
	readCount := known["streams"]
	known["stream"] = func(e entry) error { return r.readStreams(e, s) }
	known["streams"] = func(e entry) error {
		if e.value.ShortTag() == "!!int" { // as in --streams N
			return readCount(e)
		}
		return r.readStreams(e, s)
	}
}

func (r *Reader) readStreams(list entry, s *Scenario) error {
	if r.Options.GivenAsFlag("stream") {
		return nil
	}
	items, err := list.list(maxStreams, "a stream")
	for _, item := range items {
		stream, err := r.readStream(item)
		if err != nil {
			return err
		}
		stream.Line = item.line
		s.Streams = append(s.Streams, stream)
	}
	return err
}

func (r *Reader) readStream(item entry) (s request.Stream, err error) {
	if item.value.Kind == yaml.ScalarNode {
		err = r.readStreamURL(item, &s)
		return s, err
	}
	known := r.keysFor(inStream, &s.Request)
	known["url"] = func(e entry) error { return r.readStreamURL(e, &s) }
	known["websocket"] = r.plain(option.Toggle(&s.WebSocket))
	known["count"] = r.plain(option.Count(&s.Count))
	known["seq"] = r.plain(option.One(&s.Seq, parse.JSONPath))
	known["send"] = func(e entry) error { return r.readValue(option.Many(&s.Send, parse.Text), e, option.InMessage) }
	if err := known.read(item); err != nil {
		return s, err
	}
	if item.has("url") == item.has("path") {
		return s, item.fail(errors.New("give it either a url or a path"))
	}
	return s, nil
}

// upToPath matches a URL's scheme and host, which variables may stand for.
var upToPath = regexp.MustCompile(`^(\$\{[^}]*\}|://|[^/?])*`)

// readStreamURL lets {{values}} stand after the host, and nowhere else.
func (r *Reader) readStreamURL(e entry, s *request.Stream) error {
	written, err := e.text()
	if err != nil {
		return err
	}
	written.Value = strings.TrimSpace(written.Value)
	host := upToPath.FindString(written.Value)
	s.Path = template.Text{Value: written.Value[len(host):], Line: written.Line}
	s.FromRoot = host == ""
	if s.FromRoot {
		return nil
	}
	filled, err := r.Templates.Fill(template.Text{Value: host, Line: written.Line}, template.InURL())
	if err != nil {
		return err
	}
	s.Base, err = request.ParseTarget(filled)
	return e.fail(err)
}
