// Package links finds what a page, a script or a stylesheet makes a browser load. It fetches nothing.
package links

import (
	"net/url"
	"strings"
)

// Kind is what a browser takes an asset for, which decides what it accepts.
type Kind uint8

// The kinds.
const (
	File   Kind = iota // anything but a page will do
	Data               // the page fetches it itself, and it may be HTML
	Script             // a classic one
	Module
	Style
	QuirksStyle // a stylesheet of a page without a doctype
)

// CORS is the Fetch standard's CORS settings attribute.
type CORS uint8

// The settings.
const (
	NoCORS CORS = iota
	Anonymous
	Credentials
)

// Link is an asset as it is named.
type Link struct {
	URL       string // absolute, without a user or a fragment
	Kind      Kind
	CORS      CORS
	Integrity string
}

// Found is what one file names.
type Found struct {
	// Needed links are loaded with the file. Lazy ones may be loaded later or never, and some are only guesses.
	Needed, Lazy []Link
	// Unfollowed says what else the file may load, or why that is not known.
	Unfollowed string
}

func (f *Found) add(u *url.URL, link Link, lazy bool) {
	if u == nil {
		return
	}
	link.URL = u.String()
	if lazy {
		f.Lazy = append(f.Lazy, link)
	} else {
		f.Needed = append(f.Needed, link)
	}
}

// Resolve returns the absolute form of an http or https URL, or else nil.
func Resolve(base *url.URL, written string) *url.URL {
	const maxURL = 8 << 10 // about what servers take
	written = strings.TrimSpace(written)
	if written == "" || len(written) > maxURL {
		return nil
	}
	u, err := base.Parse(written)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	u.User = nil
	u.Fragment = ""
	return u
}

// IsJavaScript reports whether a media type, in lower case, is one of JavaScript's.
func IsJavaScript(media string) bool {
	top, sub, _ := strings.Cut(media, "/")
	sub = strings.TrimPrefix(sub, "x-")
	return (top == "text" || top == "application") && (sub == "javascript" || sub == "ecmascript") ||
		top == "text" && (sub == "jscript" || sub == "livescript" || strings.HasPrefix(sub, "javascript1."))
}
