package source_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/websocket"

	"github.com/loadcheck/loadcheck/loadgen"
)

// This file is the table of what loadcheck and Chromium must agree on.

const (
	octets    = "Content-Type: application/octet-stream"
	noType    = "Content-Type: "
	noSniff   = "X-Content-Type-Options: nosniff"
	anyOrigin = "Access-Control-Allow-Origin: *"
	// ofNothing is the integrity of an empty file.
	ofNothing = `sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=`
)

func assetTrials() []trial {
	const (
		classic = `<script src=/a.js></script>`
		module  = `<script type=module src=/a.js></script>`
		foreign = `<script type=module src=OTHER/a.js></script>`
		style   = `<link rel=stylesheet href=/a.css>`
		red     = `html { color: red }`
		isRed   = `getComputedStyle(document.documentElement).color === "rgb(255, 0, 0)"`
		// neverAsked holds if the browser has not tried /a.js after a while.
		neverAsked = `new Promise((r) => setTimeout(r, 300))
			.then(() => !performance.getEntriesByName("HERE/a.js").length)`
	)
	script := func(headers ...string) routes { return routes{"/a.js": file("", headers...)} }
	sheet := func(headers ...string) routes { return routes{"/a.css": file(red, headers...)} }
	lazy := file(`window.go = () => import("./b.js")`)
	movedAway := func(w http.ResponseWriter, r *http.Request, s *site, _ int64) {
		http.Redirect(w, r, s.other+"/b.js", http.StatusFound)
	}
	return []trial{
		{name: "a module", works: true, page: module, routes: script()},
		{name: "a missing import", page: module, routes: routes{"/a.js": file(`import "./b.js"`)}},
		{name: "a lazy chunk", works: true, page: module, probe: "go()",
			routes: routes{"/a.js": lazy, "/b.js": file("")}},
		{name: "a deleted chunk", page: module, probe: "go()",
			routes: routes{"/a.js": lazy, "/b.js": deletedLater(file(""))}},
		{name: "an import that is never made", works: true, page: module, routes: routes{"/a.js": lazy}},
		{name: "an import of JSON", works: true, page: module, routes: routes{
			"/a.js": file(`import b from "./b.json" with { type: "json" }`), "/b.json": file("1"),
		}},
		{name: "a stylesheet's missing import", page: style, probe: isRed,
			routes: routes{"/a.css": file(`@import "b.css";`)}},

		{name: "a module as octets", page: module, routes: script(octets)},
		{name: "a module without a type", page: module, routes: script(noType)},
		{name: "a module of an old type", works: true, page: module, routes: script("Content-Type: text/X-JavaScript")},
		{name: "a script as octets", works: true, page: classic, routes: script(octets)},
		{name: "a script as octets, not sniffed", page: classic, routes: script(octets, noSniff)},
		{name: "a script as an image", page: classic, routes: script("Content-Type: image/png")},
		{name: "a stylesheet", works: true, page: style, probe: isRed, routes: sheet()},
		{name: "a stylesheet as octets", page: style, probe: isRed, routes: sheet(octets)},
		{name: "a stylesheet without a type", works: true, page: style, probe: isRed, routes: sheet(noType)},
		{name: "octets in quirks mode", works: true, quirks: true, page: style, probe: isRed, routes: sheet(octets)},
		{name: "quirks, not sniffed", quirks: true, page: style, probe: isRed, routes: sheet(octets, noSniff)},

		{name: "a foreign script", works: true, page: `<script src=OTHER/a.js></script>`, routes: script()},
		{name: "a foreign module", page: foreign, routes: script()},
		{name: "a foreign module for all", works: true, page: foreign, routes: script(anyOrigin)},
		{name: "a foreign module for us", works: true, page: foreign,
			routes: script("Access-Control-Allow-Origin: HERE")},
		{name: "a foreign module for others", page: foreign, routes: script("Access-Control-Allow-Origin: OTHER")},
		{name: "a module that has moved", page: module, routes: routes{"/a.js": movedAway, "/b.js": file("")}},
		{name: "credentials for all", page: `<script crossorigin=use-credentials src=OTHER/a.js></script>`,
			routes: script(anyOrigin)},
		{name: "integrity", works: true, page: `<script src=/a.js integrity=` + ofNothing + `></script>`,
			routes: script()},
		{name: "other content", page: `<script src=/a.js integrity=` + ofNothing + `></script>`,
			routes: routes{"/a.js": file(";")}},
		{name: "integrity without CORS", page: `<script src=OTHER/a.js integrity=` + ofNothing + `></script>`,
			routes: script(anyOrigin)},

		{name: "missing in a header", link: "</a.js>; rel=modulepreload", probe: neverAsked},
		{name: "missing in an import map",
			page: `<script type=importmap>{"imports": {"a": "/a.js"}}</script><script type=module>import "a"</script>`},
		{name: "unused in an import map", works: true,
			page: `<script type=importmap>{"imports": {"a": "/a.js"}}</script>`},
		{name: "missing in a shadow root", page: `<p><template shadowrootmode=open>` + classic + `</template>`,
			probe: neverAsked},
		{name: "missing in a template", works: true, page: `<template>` + classic + `</template>`},
		{name: "missing after an SVG title", page: `<svg><title/></svg>` + classic},
		{name: "missing for old browsers", works: true, page: `<script nomodule src=/a.js></script>`},
		{name: "a preload of nothing", works: true, page: `<link rel=preload href=/a.js>`},
	}
}

func cookieTrials() (trials []trial) {
	for line, kept := range map[string]bool{
		`a={"u":"x"}`: true, `b="a\054b"`: true, "app:sess=x": true, "auth[token]=x": true, "c=é": true,
		"d=a b,c": true, "nameless": true, "e=x; Path=/other": false, "f=x; Max-Age=0": false,
		"g=x; Domain=other.test": false,

		"h=" + strings.Repeat("x", 4095): true, "i=" + strings.Repeat("x", 4096): false,

		"j=x; SameSite=None": false, "k=x; SameSite=None; Secure": true, "l=x; Partitioned": false,
		"__Secure-a=x": false, "__Secure-b=x; Secure": true,
		"__Host-a=x; Path=/": false, "__host-b=x; Path=/": false, "__Host-c=x; Secure": false,
		"__Host-d=x; Secure; Path=/": true,
	} {
		pair, _, _ := strings.Cut(line, ";")
		check := func(w http.ResponseWriter, r *http.Request, _ *site, _ int64) {
			if !slices.Contains(strings.Split(r.Header.Get("Cookie"), "; "), pair) {
				w.WriteHeader(http.StatusBadRequest)
			}
		}
		trials = append(trials, trial{
			name: fmt.Sprintf("the cookie %.30s", line), works: kept,
			probe:  `fetch("/set").then(() => fetch("/check")).then((response) => response.ok)`,
			routes: routes{"/set": file("", "Set-Cookie: "+line), "/check": check},
			load: func(cfg *loadgen.Config, s *site) {
				cfg.Requests = []loadgen.Request{{Class: "visit", Steps: []loadgen.Step{
					{Request: loadgen.Request{Class: "set", URL: s.here + "/set"}},
					{Request: loadgen.Request{Class: "check", URL: s.here + "/check"}},
				}}}
			},
		})
	}
	return trials
}

// corsTrials have an API that allows everything at first, since loadcheck judges what is lost.
func corsTrials() []trial {
	const us, credentials = "Access-Control-Allow-Origin: HERE", "Access-Control-Allow-Credentials: true"
	api := func(name string, works, withCookie bool, headers ...string) trial {
		mode := map[bool]string{true: "include", false: "omit"}[withCookie]
		call := fmt.Sprintf(`fetch("OTHER/api", { credentials: %q })`, mode)
		return trial{
			name: "CORS " + name, works: works, probe: call + ".then(() => " + call + ")",
			routes: routes{"/api": inTurn(file("", us, credentials), file("", headers...))},
			load: func(cfg *loadgen.Config, s *site) {
				header := http.Header{"Origin": {s.here}}
				if withCookie {
					header.Set("Cookie", "a=b")
				}
				cfg.Requests, cfg.Concurrency = []loadgen.Request{{URL: s.other + "/api", Header: header}}, 1
			},
		}
	}
	return []trial{
		api("kept", true, true, us, credentials),
		api("gone", false, false),
		api("for all", true, false, anyOrigin),
		api("for all, with a cookie", false, true, anyOrigin, credentials),
		api("without credentials", false, true, us),
		api("with a slash", false, false, us+"/"),
		api("twice", false, false, us+", HERE"),
	}
}

func socketTrials() []trial {
	socket := func(name string, works bool, server websocket.Upgrader, offer, text string) trial {
		talk := func(w http.ResponseWriter, r *http.Request, _ *site, _ int64) {
			conn, err := server.Upgrade(w, r, nil)
			if err != nil {
				return
			}
			defer conn.Close()
			for err = conn.WriteMessage(websocket.TextMessage, []byte(text)); err == nil; {
				_, _, err = conn.ReadMessage()
			}
		}
		return trial{
			name: "a socket " + name, works: works, routes: routes{"/ws": talk},
			probe: fmt.Sprintf(`new Promise((r) => Object.assign(new WebSocket("/ws", %q || []),
				{ onmessage: () => r(true), onclose: () => r(false) }))`, offer),
			load: func(cfg *loadgen.Config, s *site) {
				// As it is copied from a browser.
				header := http.Header{"Sec-WebSocket-Extensions": {"permessage-deflate; client_max_window_bits"}}
				if offer != "" {
					header.Set("Sec-WebSocket-Protocol", offer)
				}
				cfg.Streams = []loadgen.Stream{{URL: "ws" + s.here[len("http"):] + "/ws", Count: 1, Header: header}}
			},
		}
	}
	ownOrigin := func(r *http.Request) bool { return r.Header.Get("Origin") == "http://"+r.Host }
	long := strings.Repeat("é€😀", 5000) // so that reads end within characters
	return []trial{
		socket("that needs an origin", true, websocket.Upgrader{CheckOrigin: ownOrigin}, "", "hi"),
		socket("with its subprotocol", true, websocket.Upgrader{Subprotocols: []string{"chat"}}, "chat", "hi"),
		socket("without its subprotocol", false, websocket.Upgrader{}, "chat", "hi"),
		socket("that compresses", true, websocket.Upgrader{EnableCompression: true}, "", long),
		socket("with long text", true, websocket.Upgrader{}, "", long),
		socket("with Latin-1", false, websocket.Upgrader{}, "", "caf\xe9 au lait"),
		socket("with half a character", false, websocket.Upgrader{}, "", long[:len(long)-1]),
	}
}

// eventTrials have a stream that ends at once, and differ in what its reconnect gets.
func eventTrials() []trial {
	const eventStream = "Content-Type: text/event-stream"
	first := file("retry: 10\nid: 1\ndata: first\n\n", eventStream)
	const again = "id: 2\ndata: again\n\n"
	stays := func(w http.ResponseWriter, r *http.Request, s *site, nth int64) {
		file(again, eventStream)(w, r, s, nth)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	compressed := func(w http.ResponseWriter, r *http.Request, s *site, nth int64) {
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.WriteHeader(http.StatusNotAcceptable)
			return
		}
		file("", eventStream, "Content-Encoding: gzip")(w, r, s, nth)
		zipped := gzip.NewWriter(w)
		fmt.Fprint(zipped, again)
		_ = zipped.Flush()
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	hangsUp := func(http.ResponseWriter, *http.Request, *site, int64) { panic(http.ErrAbortHandler) }
	events := func(name string, works bool, answer route) trial {
		return trial{
			name: "a reconnect that gets " + name, works: works,
			routes: routes{"/events": inTurn(first, answer, stays)},
			probe: `new Promise((r) => Object.assign(new EventSource("/events"), {
				onmessage: ({ data }) => data === "again" && r(true),
				onerror: ({ target }) => target.readyState === EventSource.CLOSED && r(false) }))`,
			load: func(cfg *loadgen.Config, s *site) {
				header := http.Header{"Accept-Encoding": {"gzip"}}
				cfg.Streams = []loadgen.Stream{{URL: s.here + "/events", Count: 1, Header: header, Seq: "event-id"}}
			},
		}
	}
	return []trial{
		events("events", true, stays),
		events("gzip", true, compressed),
		events("no answer", true, hangsUp),
		events("502", false, status(http.StatusBadGateway)),
		events("204", false, status(http.StatusNoContent)),
		events("a page", false, file("<p>", "Content-Type: text/html")),
	}
}
