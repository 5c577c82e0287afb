package scenarios_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen"
)

func describeStreams(cfg loadgen.Config) string {
	lines := []string{fmt.Sprint(len(cfg.Requests), " requests")}
	for _, s := range cfg.Streams {
		opening := loadgen.Request{URL: s.URL, Header: s.Header, Body: s.Body}
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(s.Count, describe(opening), s.Send, s.Seq)))
	}
	return strings.Join(lines, "; ")
}

func TestStreamFlags(t *testing.T) {
	for want, in := range map[string]setup{
		"0 requests; 10 ws://h/ws A: b [hi]": {url: "ws://h/ws", flags: []string{"stream-send=hi", "header=A: b"}},
		"0 requests; 2 http://h/e [] n":      {flags: []string{"stream=http://h/e", "streams=2", "stream-seq=n"}},
		"1 requests; 10 http://h/e?a=1 []; 10 wss://o/ [hi]": {
			url: "http://h/api?k=1", flags: []string{"stream=/e?a=1", "stream=wss://o", "stream-send=hi"},
		},
		"0 requests; 10 grpc://h:1/a.B/C Content-Type: application/json {} []": {
			flags: []string{"stream=grpc://h:1/a.B/C", "body={}"},
		},
	} {
		equal(t, fmt.Sprint(in), describeStreams(in.config(t)), want)
	}
	for want, in := range map[string]setup{
		"--streams has no effect": {url: "http://h", flags: []string{"streams=2"}},
		"no stream is ws://":      {flags: []string{"stream=http://h", "stream-send=hi"}},
		"--stream-send sends":     {url: "ws://h", flags: []string{"data=hi"}},
		"has only streams":        {url: "ws://h", flags: []string{"expect-contains=hi"}},
		"cannot take requests":    {url: "ws://h", flags: []string{"mix=a,b"}},
		"the run has no URL":      {flags: []string{"stream=/e"}},
		"the URL has no scheme":   {flags: []string{"stream=u:hunter2@h"}},
		"open ":                   {url: "grpc://h:1", flags: []string{"proto=DIR/none"}},
	} {
		in.refuses(t, want)
	}
}

func TestStreamsInAScenario(t *testing.T) {
	in := setup{url: "https://h/api", env: map[string]string{"WS": "ws://o", "T": `a"b`},
		files: map[string]string{"s.yaml": `
login: {capture: {token: {json: t}}}
stream-seq: seq
streams:
  - /events
  - {path: /chat, websocket: true, count: 3, send: [hi, {token: "${T}"}], seq: n}
  - url: ${WS}/ws?token={{captured.token}}
`}}
	cfg := in.config(t)
	equal(t, "streams", describeStreams(cfg),
		`1 requests; 10 https://h/events [] seq; 3 wss://h/api/chat [hi {"token":"a\"b"}] n; 10 ws://o/ws?token=0 [] seq`)
	equal(t, "a captured token", cfg.Streams[2].Vary(loadgen.Turn{Captured: captured{"token": "a b"}}).Target,
		"/ws?token=a%20b")

	in.flags = []string{"streams=5", "stream-send=yo"}
	equal(t, "flags override", fmt.Sprint(in.config(t).Streams[1].Count, in.config(t).Streams[1].Send), "5 [yo]")
	in.flags = []string{"stream=/other"}
	equal(t, "--stream replaces", describeStreams(in.config(t)), "1 requests; 10 https://h/other [] seq")
	equal(t, "as the flags", describeStreams(scenario("stream: ws://o\nstreams: 2\nstream-send: hi").config(t)),
		"1 requests; 2 ws://o/ [hi]")

	for yaml, want := range map[string]string{
		"streams: [/a]":      "0 requests; 10 ws://h/a []",
		"streams: [ws://o/]": "0 requests; 10 ws://h/ []; 10 ws://o/ []",
	} {
		in := scenario(yaml)
		in.url = "ws://h"
		equal(t, "beside a ws:// URL", describeStreams(in.config(t)), want)
	}

	scenario("streams:\n- count: 2").refuses(t, "line 2: a stream: give it either a url or a path")
	scenario("streams:\n- ws://{{captured.x}}/").refuses(t, "line 2: a {{value}} can stand only")
}
