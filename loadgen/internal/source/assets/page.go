package assets

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// reference is an asset as a page names it.
type reference struct {
	url       string // absolute, without a user or a fragment
	integrity string
	mayBeHTML bool // it is a preload of something that the page fetches itself
}

// findReferences returns the scripts, stylesheets and preloads that a browser
// would fetch for a page.
func findReferences(page []byte, pageURL *url.URL) []reference {
	var found []reference
	base, hasBase := pageURL, false
	templates := 0 // how many are open: what stands in one is not fetched
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		name, _ := tokens.TagName()
		switch tag := atom.Lookup(name); {
		case tag == atom.Template && kind == html.EndTagToken:
			templates = max(templates-1, 0)
		case tag == atom.Template:
			templates++
		case templates > 0 || kind == html.EndTagToken:
		case tag == atom.Base && !hasBase:
			if u := resolve(pageURL, attributes(tokens)["href"]); u != nil {
				base, hasBase = u, true
			}
		case tag == atom.Script || tag == atom.Link:
			attrs := attributes(tokens)
			if u := resolve(base, fetchedURL(tag, attrs)); u != nil {
				mayBeHTML := slices.Contains([]string{"fetch", "document"}, strings.ToLower(attrs["as"]))
				found = append(found, reference{url: u.String(), integrity: attrs["integrity"], mayBeHTML: mayBeHTML})
			}
		}
	}
	return found
}

// attributes returns those of the current tag. Of two with one name, the first counts.
func attributes(tokens *html.Tokenizer) map[string]string {
	attrs := map[string]string{}
	for more := true; more; {
		var name, value []byte
		name, value, more = tokens.TagAttr()
		if _, seen := attrs[string(name)]; !seen {
			attrs[string(name)] = string(value)
		}
	}
	return attrs
}

// fetchedURL returns the URL that a script or link element makes a browser fetch,
// if there is one.
func fetchedURL(tag atom.Atom, attrs map[string]string) string {
	if tag == atom.Script {
		kind := strings.ToLower(strings.TrimSpace(attrs["type"]))
		isJavaScript := strings.Contains(kind, "javascript") || strings.Contains(kind, "ecmascript")
		if kind == "" || kind == "module" || isJavaScript {
			return attrs["src"]
		}
		return ""
	}
	for relation := range strings.FieldsSeq(strings.ToLower(attrs["rel"])) {
		if relation == "stylesheet" || relation == "preload" || relation == "modulepreload" {
			return attrs["href"]
		}
	}
	return ""
}

// resolve returns the absolute form of an http or https URL, or else nil.
func resolve(base *url.URL, written string) *url.URL {
	written = strings.TrimSpace(written)
	u, err := base.Parse(written)
	if written == "" || err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	u.User = nil
	u.Fragment = ""
	return u
}

// Origin returns a URL's scheme, host and port in one spelling.
func Origin(u *url.URL) string {
	usualPort := "80"
	if u.Scheme == "https" {
		usualPort = "443"
	}
	host := net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), usualPort))
	return u.Scheme + "://" + strings.TrimSuffix(host, ":"+usualPort)
}

func isHTML(header http.Header) bool {
	media, _, _ := strings.Cut(strings.ToLower(header.Get("Content-Type")), ";")
	media = strings.TrimSpace(media)
	return media == "text/html" || media == "application/xhtml+xml"
}
