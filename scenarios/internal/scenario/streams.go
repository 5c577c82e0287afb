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
	known["stream-send"] = func(e entry) error {
		send := r.Options.Find("stream-send")
		if r.Options.Overridden(send) {
			return nil
		}
		send.Source = option.FromFile
		return r.readMessages(e, send.Value)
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
	known := r.messageKeys(&s.Request)
	delete(known, "method")
	known["url"] = func(e entry) error { return r.readStreamURL(e, &s) }
	known["websocket"] = r.plain(option.Toggle(&s.WebSocket))
	known["count"] = r.plain(option.Count(&s.Count))
	known["seq"] = r.plain(option.One(&s.Seq, parse.JSONPath))
	known["send"] = func(e entry) error { return r.readMessages(e, option.Many(&s.Send, parse.Text)) }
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

// readMessages sets v to each of the messages that a WebSocket sends. One that
// is a mapping is sent as JSON.
func (r *Reader) readMessages(list entry, v *option.Value) error {
	for _, item := range list.items() {
		read := item.json
		if item.value.Kind == yaml.ScalarNode {
			read = item.text
		}
		written, err := read()
		if err != nil {
			return err
		}
		message, err := r.Templates.Fill(written, template.InBody("", written.Value))
		if err != nil {
			return err
		}
		if err := v.Set(message); err != nil {
			return item.fail(err)
		}
	}
	return nil
}
