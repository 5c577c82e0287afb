package links

import (
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// These bound the stack. The parser does not limit the nesting of patterns, nor the depth of its tree.
const (
	maxBrackets = 50_000
	maxDepth    = 5000
)

// maxHoists bounds the parser's time and memory: it copies each free name into every scope around it.
const maxHoists = 5_000_000

// script is a js.IVisitor that gathers what a script may load.
type script struct {
	Found
	url     *url.URL
	imports *ImportMap
	depth   int
	chunks  chunks
}

// InScript finds a script's imports, the files that it names beside itself, and its bundler's chunks.
func InScript(text []byte, scriptURL *url.URL, imports *ImportMap) Found {
	if nestsTooDeep(text) {
		return Found{Unfollowed: "is nested too deep"}
	}
	tree, err := js.Parse(parse.NewInputBytes(text), js.Options{})
	if err != nil {
		return Found{Unfollowed: "could not be parsed"}
	}
	s := &script{url: scriptURL, imports: imports}
	js.Walk(s, tree)
	s.chunks.addTo(&s.Found, scriptURL)
	return s.Found
}

// nestsTooDeep is an estimate that needs no parser, so it takes strings and comments for code.
func nestsTooDeep(text []byte) bool {
	var depth, hoists, wordStart int
	deepest := map[string]int{} // of each word
	for i, c := range text {
		if c == '_' || c == '$' || c >= utf8.RuneSelf || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) {
			continue
		}
		if word := text[wordStart:i]; depth > deepest[string(word)] {
			hoists += depth - deepest[string(word)]
			deepest[string(word)] = depth
		}
		wordStart = i + 1
		switch c {
		case ']', '}':
			depth = max(depth-1, 0)
		case '[', '{':
			depth++
		}
		if depth > maxBrackets || hoists > maxHoists {
			return true
		}
	}
	return false
}

// Enter implements js.IVisitor.
func (s *script) Enter(node js.INode) js.IVisitor {
	if s.depth == maxDepth {
		s.Unfollowed = "is nested too deep"
		return nil
	}
	s.depth++
	switch n := node.(type) {
	case *js.ImportStmt:
		s.addImport(unquote(n.Module), n.Attributes == nil, false)
	case *js.ExportStmt:
		s.addImport(unquote(n.Module), n.Attributes == nil, false)
	case *js.CallExpr:
		s.readCall(n)
	case *js.NewExpr:
		s.readNew(n)
	}
	s.chunks.read(node)
	return s
}

// Exit implements js.IVisitor.
func (s *script) Exit(js.INode) { s.depth-- }

func (s *script) addImport(specifier string, isJavaScript, lazy bool) {
	u := s.imports.resolve(specifier, s.url)
	if u == nil {
		return
	}
	link := s.imports.module(u)
	if !isJavaScript { // JSON or CSS
		link.Kind = File
	}
	s.add(u, link, lazy)
}

func (s *script) readCall(call *js.CallExpr) {
	callee, _ := call.X.(*js.LiteralExpr)
	if callee == nil || callee.TokenType != js.ImportToken || len(call.Args.List) == 0 {
		return
	}
	if specifier, ok := stringOf(call.Args.List[0].Value); ok {
		s.addImport(specifier, len(call.Args.List) == 1, true)
	} else {
		s.Unfollowed = "computes what it imports"
	}
}

// readNew takes new URL("worker.js", import.meta.url), by which a module names a file.
func (s *script) readNew(n *js.NewExpr) {
	if nameOf(n.X) != "URL" || n.Args == nil || len(n.Args.List) != 2 {
		return
	}
	owner, _ := propertyOf(n.Args.List[1].Value)
	_, isOwn := owner.(*js.ImportMetaExpr)
	name, _ := stringOf(n.Args.List[0].Value)
	if u := Resolve(s.url, name); isOwn && u != nil && len(path.Ext(u.Path)) > 1 {
		s.add(u, Link{Kind: kindOfName(u.Path)}, true)
	}
}

// kindOfName is for a file of which nothing else is known, so it gives the kinds that ask least.
func kindOfName(name string) Kind {
	name, _, _ = strings.Cut(name, "?")
	switch extension := path.Ext(name); {
	case slices.Contains([]string{".js", ".mjs"}, extension):
		return Script
	case extension == ".css":
		return QuirksStyle
	default:
		return File
	}
}

// nameOf returns the name of a variable, or nothing.
func nameOf(node js.INode) string {
	if v, ok := node.(*js.Var); ok {
		return string(v.Name())
	}
	return ""
}

// propertyOf splits owner.name.
func propertyOf(node js.INode) (owner js.IExpr, name string) {
	if dot, ok := node.(*js.DotExpr); ok {
		literal, _ := dot.Y.(js.LiteralExpr)
		return dot.X, string(literal.Data)
	}
	return nil, ""
}

// stringOf returns the value of a string literal, or of a template with nothing in it to fill.
func stringOf(node js.INode) (string, bool) {
	switch n := node.(type) {
	case *js.LiteralExpr:
		if n.TokenType == js.StringToken {
			return unquote(n.Data), true
		}
	case *js.TemplateExpr:
		if n.Tag == nil && len(n.List) == 0 {
			return unquote(n.Tail), true
		}
	}
	return "", false
}

// unquote gives nothing for a string with an escape that no URL needs.
func unquote(literal []byte) (text string) {
	if len(literal) < 2 {
		return ""
	}
	inner := string(literal[1 : len(literal)-1])
	if !strings.Contains(inner, `\`) {
		return inner
	}
	_ = json.Unmarshal([]byte(`"`+strings.ReplaceAll(inner, `\x`, `\u00`)+`"`), &text)
	return text
}
