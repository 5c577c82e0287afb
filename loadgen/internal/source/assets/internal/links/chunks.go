package links

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tdewolff/parse/v2/js"
)

// chunks gathers the files that a bundler's own loader fetches. There are two ways to name them:
//
//	["assets/a-BuE9U7y6.js", "assets/a-wR4nFbdz.css"]       a list, as Vite and Next.js write
//	r.u = id => "js/" + id + "." + {7: "e074012d"}[id] + ".js"   a formula, as webpack writes
type chunks struct {
	paths      []string
	formulas   []formula
	publicPath string // webpack's r.p
	// A formula may have no table of its own. Then these have the ids, from r.e(7) and from {7: 1}[id].
	scriptIDs, styleIDs []string
}

// hashedName keeps to files that a deploy replaces, and away from the names of source files that a bundle holds.
var hashedName = regexp.MustCompile(`^[^\s"'<>*{}]*?([\w.-]*[\w-]{8}[\w.-]*)\.(?:m?js|css)(?:\?\S*)?$`)

func looksLikeChunk(name string) bool {
	const longest = 500
	if len(name) > longest || kindOfName(name) == File {
		return false
	}
	match := hashedName.FindStringSubmatch(name)
	return match != nil && strings.ContainsFunc(match[1], func(r rune) bool {
		return unicode.IsDigit(r) || unicode.IsUpper(r)
	})
}

func (c *chunks) read(node js.INode) {
	switch n := node.(type) {
	case *js.Element:
		c.readListed(n.Value)
	case *js.CallExpr:
		c.readCall(n)
	case *js.IndexExpr:
		if table, ok := ungrouped(n.X).(*js.ObjectExpr); ok && isSet(table) {
			c.styleIDs = append(c.styleIDs, keysOf(table)...)
		}
	case *js.BinaryExpr:
		c.readBinary(n)
	}
}

func (c *chunks) readListed(node js.INode) {
	if name, _ := stringOf(node); looksLikeChunk(name) {
		c.paths = append(c.paths, name)
	}
}

func (c *chunks) readCall(call *js.CallExpr) {
	if _, name := propertyOf(call.X); name == "e" && len(call.Args.List) == 1 {
		if id, ok := literalOf(call.Args.List[0].Value); ok {
			c.scriptIDs = append(c.scriptIDs, id)
		}
	}
	// Next.js passes the chunks that pages share to the function that makes its lists.
	if _, _, isFunction := functionOf(call.X); isFunction {
		for _, argument := range call.Args.List {
			c.readListed(argument.Value)
		}
	}
}

func (c *chunks) readBinary(n *js.BinaryExpr) {
	_, property := propertyOf(n.X)
	switch {
	case n.Op == js.EqToken && property == "p":
		if text, _ := stringOf(n.Y); strings.HasSuffix(text, "/") {
			c.publicPath = text
		}
	case n.Op == js.EqToken && slices.Contains([]string{"u", "k", "miniCssF"}, property):
		if id, body, ok := functionOf(n.Y); ok {
			c.formulas = append(c.formulas, formula{id: id, body: body, ofStyles: property != "u"})
		}
	case n.Op == js.AddToken: // webpack 4 has no name for its formulas
		suffix, _ := stringOf(n.Y)
		before, _ := n.X.(*js.BinaryExpr)
		if before == nil || kindOfName(suffix) == File {
			return
		}
		if lookup, ok := before.Y.(*js.IndexExpr); ok && nameOf(lookup.Y) != "" {
			body := []js.IStmt{&js.ReturnStmt{Value: n}}
			ofStyles := kindOfName(suffix) != Script
			c.formulas = append(c.formulas, formula{id: nameOf(lookup.Y), body: body, ofStyles: ofStyles})
		}
	}
}

func (c *chunks) addTo(found *Found, script *url.URL) {
	run := evaluator{tables: map[*js.ObjectExpr]map[string]js.IExpr{}}
	for _, f := range c.formulas {
		ids := c.scriptIDs
		if f.ofStyles {
			ids = c.styleIDs
		}
		paths, complete := run.paths(f, ids)
		c.paths = append(c.paths, paths...)
		if !complete {
			found.Unfollowed = "computes the names of its chunks"
		}
	}
	root := c.root(script)
	for _, name := range c.paths {
		base := root
		if strings.HasPrefix(name, ".") {
			base = script
		}
		found.add(Resolve(base, name), Link{Kind: kindOfName(name)}, true)
	}
}

// root guesses the folder from which paths count. The script is most likely in it too: if /_next/static/a.js
// names static/b.js, it is /_next/. That holds even where the public path is set at run time.
func (c *chunks) root(script *url.URL) *url.URL {
	for _, name := range c.paths {
		folder, _, inFolder := strings.Cut(name, "/")
		if at := strings.LastIndex(script.Path, "/"+folder+"/"); inFolder && folder != "" && at >= 0 {
			return script.ResolveReference(&url.URL{Path: script.Path[:at+1]})
		}
	}
	if public := Resolve(script, c.publicPath); public != nil {
		return public
	}
	return script
}

// functionOf returns the name of a function's first parameter, and its body.
func functionOf(node js.INode) (param string, body []js.IStmt, ok bool) {
	var params js.Params
	switch n := ungrouped(node).(type) {
	case *js.ArrowFunc:
		params, body = n.Params, n.Body.List
	case *js.FuncDecl:
		params, body = n.Params, n.Body.List
	default:
		return "", nil, false
	}
	if len(params.List) > 0 {
		param = nameOf(params.List[0].Binding)
	}
	return param, body, true
}

// isSet reports whether an object is like {7: 1, 9: 1}.
func isSet(object *js.ObjectExpr) bool {
	return !slices.ContainsFunc(object.List, func(p js.Property) bool {
		value, _ := literalOf(p.Value)
		return value != "1"
	})
}
