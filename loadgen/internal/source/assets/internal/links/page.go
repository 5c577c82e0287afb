package links

import (
	"bytes"
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Page is what a page names, and how its scripts' imports are resolved.
type Page struct {
	Found
	Imports *ImportMap

	base    *url.URL
	hasBase bool
	style   Kind
}

// InPage searches a page and the values of its Link header. It fails if elements are nested over 512 deep.
func InPage(body []byte, linkHeader []string, pageURL *url.URL) (*Page, error) {
	root, err := html.Parse(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	p := &Page{Imports: &ImportMap{}, base: Resolve(pageURL, "#"), style: QuirksStyle}
	for _, value := range linkHeader {
		p.readHeader(value)
	}
	p.walk(root)
	return p, nil
}

func (p *Page) walk(node *html.Node) {
	attrs := attributes{}
	switch node.DataAtom {
	case atom.Template, atom.Base, atom.Link, atom.Script:
		for _, attr := range slices.Backward(node.Attr) { // of two with one name, the first counts
			attrs[attr.Key] = attr.Val
		}
	}
	switch tag, isHTML := node.DataAtom, node.Namespace == ""; {
	case node.Type == html.DoctypeNode:
		p.style = Style
	case tag == atom.Template && attrs.word("shadowrootmode") != "open" && attrs.word("shadowrootmode") != "closed":
		return // what stands in it is not fetched
	case tag == atom.Base && isHTML && !p.hasBase:
		if u := Resolve(p.base, attrs["href"]); u != nil {
			p.base, p.hasBase = u, true
		}
	case tag == atom.Link && isHTML:
		p.readLink(attrs)
	case tag == atom.Script:
		if !isHTML {
			attrs["src"] = attrs["href"] // as SVG has it
		}
		p.readScript(attrs, textOf(node))
	case tag == atom.Style:
		p.merge(InStyle(textOf(node), p.base, p.style))
	}
	for child := range node.ChildNodes() {
		p.walk(child)
	}
}

func textOf(node *html.Node) []byte {
	if node.FirstChild == nil {
		return nil
	}
	return []byte(node.FirstChild.Data)
}

func (p *Page) merge(inline Found) {
	p.Needed = append(p.Needed, inline.Needed...)
	p.Lazy = append(p.Lazy, inline.Lazy...)
	p.Unfollowed = cmp.Or(p.Unfollowed, inline.Unfollowed)
}

// attributes are an element's, or the parameters of a link in a header.
type attributes map[string]string

func (a attributes) word(name string) string { return strings.ToLower(strings.TrimSpace(a[name])) }

func (a attributes) has(name string) bool {
	_, found := a[name]
	return found
}

func (a attributes) link(kind Kind) Link {
	link := Link{Kind: kind, Integrity: a["integrity"]}
	if a.word("crossorigin") == "use-credentials" {
		link.CORS = Credentials
	} else if a.has("crossorigin") || kind == Module {
		link.CORS = Anonymous
	}
	return link
}

// mayLoad spares most inline scripts their parsing, which a page with a nonce would need for every response.
var mayLoad = regexp.MustCompile(`import|\.m?js["'?]`)

func (p *Page) readScript(attrs attributes, text []byte) {
	kind := Script
	switch written := attrs.word("type"); {
	case written == "importmap":
		p.Lazy = append(p.Lazy, p.Imports.add(text, p.base)...)
		return
	case written == "module":
		kind = Module
	case written != "" && !IsJavaScript(written), attrs.has("nomodule"):
		return
	}
	if attrs["src"] != "" {
		p.add(Resolve(p.base, attrs["src"]), attrs.link(kind), false)
	} else if bytes.HasPrefix(text, []byte("self.__next_f.push(")) { // the data of Next.js's App Router
		p.Unfollowed = "leaves it to Next.js's server to name other routes' chunks"
	} else if mayLoad.Match(text) {
		p.merge(InScript(text, p.base, p.Imports))
	}
}

// preloaded gives the kind of each destination that browsers preload. They check its type only once it is used.
var preloaded = map[string]Kind{
	"script": File, "style": File, "font": File, "image": File, "track": File, "fetch": Data,
}

func (p *Page) readLink(attrs attributes) {
	u := Resolve(p.base, attrs["href"])
	for relation := range strings.FieldsSeq(attrs.word("rel")) {
		switch kind, known := preloaded[attrs.word("as")]; {
		case relation == "stylesheet":
			p.add(u, attrs.link(p.style), attrs.has("disabled"))
		case relation == "modulepreload":
			p.add(u, attrs.link(Module), false)
		case relation == "preload" && known:
			p.add(u, attrs.link(kind), false)
			// What it loads in its turn is needed only if the page goes on to use it.
			if used, ok := map[string]Kind{"script": Script, "style": p.style}[attrs.word("as")]; ok {
				p.add(u, attrs.link(used), true)
			}
		}
	}
}

// These are the grammar of RFC 8288, section 3.
var (
	headerParam = regexp.MustCompile(`\s*;\s*([\w*-]+)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,]*)))?`)
	headerLink  = regexp.MustCompile(`<([^>]*)>((?:` + headerParam.String() + `)*)`)
)

func (p *Page) readHeader(value string) {
	for _, link := range headerLink.FindAllStringSubmatch(value, -1) {
		attrs := attributes{}
		for _, param := range slices.Backward(headerParam.FindAllStringSubmatch(link[2], -1)) {
			attrs[strings.ToLower(param[1])] = param[2] + param[3]
		}
		attrs["href"] = link[1]
		attrs["disabled"] = "" // Firefox loads a stylesheet that a header names, and Chromium does not
		p.readLink(attrs)
	}
}
