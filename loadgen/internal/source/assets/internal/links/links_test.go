package links

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// list writes each URL once, the lazy ones with a question mark before them, and then what was not followed.
func list(found Found) string {
	var all []string
	for i, link := range slices.Concat(found.Needed, found.Lazy) {
		name := strings.TrimPrefix(link.URL, "https://shop.test")
		if i >= len(found.Needed) {
			name = "?" + name
		}
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return strings.TrimSpace(strings.Join(all, " ") + " " + found.Unfollowed)
}

func TestOnlyWhatABrowserWouldFetchIsFound(t *testing.T) {
	pageURL, _ := url.Parse("https://ann:pw@shop.test/a/page?q=1")
	for page, want := range map[string]string{
		`<SCRIPT SRC=" x.js#top "></SCRIPT>`:                                        "/a/x.js",
		`<script type=module src="/x.js?a=1&amp;b=2"></script>`:                     "/x.js?a=1&b=2",
		`<script src=first.js src=second.js></script>`:                              "/a/first.js",
		`<link rel="alternate StyleSheet" href=//cdn.test/x.css>`:                   "https://cdn.test/x.css",
		`<link rel=modulepreload href=../x.js />`:                                   "/x.js",
		`<base href=/v2/><base href=/v3/><link rel=preload as=font href=x>`:         "/v2/x",
		`<template><script src=x.js></script></template><script src=y.js></script>`: "/a/y.js",

		`<style>@import "x.css";</style><script>import("./x.js")</script>`: "/a/x.css ?/a/x.js",
		`<script type=importmap>{"imports": {"a": "/a.js", "b": "/b.js", "lib/": "/v1/"},
			"scopes": {"/a/": {"b": "/b2.js"}, "/c/": {"a": "/a2.js"}}}</script>
			<script type=module>import "a"; import "b"; import "lib/x.js"; import "unmapped"</script>`: "" +
			"/a.js /b2.js /v1/x.js ?/a.js ?/b.js ?/b2.js ?/a2.js",

		`<script>self.__next_f.push([1, ""])</script>`: "leaves it to Next.js's server to name other routes' chunks",

		`<!-- <script src=x.js></script> -->`:                             "",
		`<script>document.write("<script src=x.js>")</script>`:            "",
		`<noscript><link rel=stylesheet href=x.css></noscript>`:           "",
		`<textarea><script src=x.js></script></textarea>`:                 "",
		`<script type=text/template src=x.html></script>`:                 "",
		`<link rel=canonical href=/><img src=x.png><script src>`:          "",
		`<script src="data:text/javascript,1"></script>`:                  "",
		`<link rel=stylesheet href="file:///x"><link rel=preload href=x>`: "",
	} {
		found, err := InPage([]byte(page), nil, pageURL)
		if err != nil {
			t.Fatal(err)
		}
		if got := list(found.Found); got != want {
			t.Errorf("%s: got %q, want %q", page, got, want)
		}
	}
}

func TestALinkHeaderIsReadLikeElements(t *testing.T) {
	pageURL, _ := url.Parse("https://shop.test/")
	found, _ := InPage(nil, []string{
		`</a,b.js>; title="x, <y>; rel=z"; REL="modulepreload", </next>; rel=next,</f>;rel=preload;as=font;crossorigin`,
		"</s.css>; rel=stylesheet",
	}, pageURL)
	if got := list(found.Found); got != "/a,b.js /f ?/s.css" || found.Needed[1].CORS != Anonymous {
		t.Errorf("got %q from %+v", got, found)
	}
}

func TestAStylesheetLoadsItsImportsAndFonts(t *testing.T) {
	base, _ := url.Parse("https://shop.test/css/x.css")
	got := list(InStyle([]byte(`@layer a; @IMPORT url( 'a.css' ) supports(content: "no"); /* @import "no"; */
		@import "b\2e css"; p { background: url(no.png) } @import "late.css";
		@media print { @font-face { font-family: "no"; src: url(../f.woff2) format("woff2"),
			url(data:,x) } }`), base, Style))
	if got != "/css/a.css /css/b.css ?/f.woff2" {
		t.Errorf("got %q", got)
	}
}

func TestAScriptLoadsItsImportsAndChunks(t *testing.T) {
	base, _ := url.Parse("https://shop.test/app/static/js/main.js")
	var names strings.Builder
	for i := range 20_000 {
		fmt.Fprint(&names, "a", i, ";")
	}
	for _, c := range []struct{ name, script, want string }{
		{"imports", "import a from'./a.js';export*from'../b.js';class A{f=()=>import(`./c.js`)}",
			"/app/static/js/a.js /app/static/b.js ?/app/static/js/c.js"},
		{"not code", `/* import "./a.js" */ x = 'import("./b.js")'; y = /import("c.js")/; a.import("./d.js")`, ""},
		{"a worker",
			`new Worker(new URL("\x2fw.js", import.meta.url)); new URL(".", import.meta.url); new URL("a.js", b)`,
			"?/w.js"},
		{"source files",
			`x = {"./locale/af.js": 1}; y = ["./af.js", "node_modules/react-router/index.js", "Chart.js"]`, ""},
		{"Vite", `const d = m.f || (m.f = ["static/a-BuE9U7y6.js", "../a-wRnFbdzq.css"])`,
			"?/app/static/a-BuE9U7y6.js ?/app/static/a-wRnFbdzq.css"},
		{"Next.js's manifest",
			`self.M = function(s) { return {"/a": [s, "static/pages/a-930c2e1c.js"]} }("static/1-e6cb43b8.js")`,
			"?/app/static/1-e6cb43b8.js ?/app/static/pages/a-930c2e1c.js"},
		{"webpack", `t.u = e => "static/js/" + (e === 8 ? "named" : e) + "." + {1e3: "aa", 8: "bb"}[e] + ".js"`,
			"?/app/static/js/named.bb.js ?/app/static/js/1000.aa.js"},
		{"webpack's only chunks",
			`t.p = "/p/"; t.u = e => e + ".aa.js"; t.miniCssF = e => e + ".bb.css"; t.e(3); ({4: 1})[e]`,
			"?/p/3.aa.js ?/p/4.bb.css"},
		{"webpack with choices",
			`r.u = function(e) { if (e === "a") return "/a.js"; return 2 === e ? "/b.js" : void 0 }`,
			"?/a.js ?/b.js"},
		{"webpack 4",
			`s.src = function(e) { return i.p + "static/" + ({1: "a"}[e] || e) + "." + {1: "x", b: "y"}[e] + ".js" }(e)`,
			"?/app/static/a.x.js ?/app/static/b.y.js"},
		{"another u", `a.u = e => e + 1`, ""},

		{"a computed import", "import(`./${language}.js`)", "computes what it imports"},
		{"a computed chunk", `t.u = e => e + "." + t.h() + ".js"; t.e(1)`, "computes the names of its chunks"},
		{"not JavaScript", "let let <", "could not be parsed"},
		{"deep patterns", "var " + strings.Repeat("[", 4<<20), "is nested too deep"},
		{"many names, deep down", strings.Repeat("function f(){", 400) + names.String(), "is nested too deep"},
		{"a long chain", "t.u = e => " + strings.Repeat("e+", 100_000) + `".js"`, "could not be parsed"},
	} {
		if got := list(InScript([]byte(c.script), base, &ImportMap{})); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func BenchmarkLargestScript(b *testing.B) {
	base, _ := url.Parse("https://shop.test/")
	var script []byte
	for i := 0; len(script) < 4<<20; i++ {
		script = fmt.Appendf(script, `function f%d(a,b){return a.x?g%[1]d(b,"text"):[a,b,{c:1}]}`, i)
	}
	b.ReportAllocs()
	for b.Loop() {
		InScript(script, base, &ImportMap{})
	}
}
