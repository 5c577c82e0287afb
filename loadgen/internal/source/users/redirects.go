package users

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

const maxRedirects = 10

// chain follows the redirects of one request. It implements source.Chain.
type chain struct {
	session *Session
	// cookies is the session, unless the request is to go without the session's cookies.
	cookies *Session
	// nearby has the cookies of the host's other ports, which a jar would not keep apart from the session's.
	nearby  *Session
	fromJar []string // the cookies that the jar gave the first hop

	first source.Request
	urls  []*url.URL // of the hops so far, as the server sees them
}

// Next implements source.Chain.
func (c *chain) Next(hop source.Request, resp *source.Response) (next source.Request, goesOn bool) {
	if c.urls == nil {
		c.first, c.urls = hop, []*url.URL{cookieURL(hop)}
	}
	resp.Hop = c.show(c.urls[len(c.urls)-1])
	c.jarOf(hop).keepCookies(hop, resp)
	if resp.Outcome != history.OK || !hop.Follows(resp.Status, resp.Header) {
		return next, false
	}
	to, err := resolveLocation(c.urls[len(c.urls)-1], resp.Header.Get("Location"))
	switch {
	case err != nil || to.Scheme != "http" && to.Scheme != "https" || to.Hostname() == "":
		resp.Fail(history.HTTP, history.BadRedirect, "got a redirect whose Location is not an http or https URL")
	case c.session.isLoginPage(c.first, to):
		resp.ToLogin = true
		resp.Fail(history.HTTP, history.Status, "got a redirect to the login, "+c.show(to))
	case len(c.urls) > maxRedirects:
		c.failTooLong(resp, to)
	default:
		next = c.hopTo(to, hop, resp)
		if !next.OtherOrigin || !holdsSecret(next, resp.Redactor) {
			c.urls = append(c.urls, to)
			return next, true
		}
		resp.Fail(history.HTTP, history.BadRedirect,
			"got a redirect that would take a credential in the body to another origin, "+c.show(to))
	}
	return source.Request{}, false
}

// resolveLocation takes a % that escapes nothing for itself, as browsers do.
func resolveLocation(from *url.URL, location string) (*url.URL, error) {
	to, err := from.Parse(location)
	if err != nil {
		return from.Parse(strings.ReplaceAll(location, "%", "%25"))
	}
	return to, nil
}

// failTooLong names a loop only at the limit, since a URL may rightly come twice: before and after a cookie is set.
func (c *chain) failTooLong(resp *source.Response, to *url.URL) {
	var loop []string
	for _, u := range slices.Backward(c.urls) {
		loop = slices.Insert(loop, 0, c.show(u))
		if pageOf(u) == pageOf(to) && u.Path == to.Path && u.Scheme == to.Scheme {
			detail := "a redirect loop: " + strings.Join(append(loop, c.show(to)), " → ")
			resp.Fail(history.HTTP, history.RedirectLoop, detail)
			return
		}
	}
	resp.Fail(history.HTTP, history.BadRedirect, fmt.Sprintf("got more than %d redirects", maxRedirects))
}

// hopTo returns the request that follows a redirect.
func (c *chain) hopTo(to *url.URL, previous source.Request, resp *source.Response) source.Request {
	next, at := c.first, source.Get(to)
	next.Method, next.Body, next.Target = previous.Method, previous.Body, at.Target
	next.FirstTarget, next.Secrets = c.first.Target, resp.Secrets
	// With a Host header, a server names itself by that. Its address stays the one that the user gave.
	if source.SameOrigin(to, c.urls[0]) || source.SameOrigin(to, c.first.Origin) {
		next.Header = withoutCookies(c.first.Header, c.fromJar)
	} else {
		next.Origin, next.Destination, next.OtherOrigin = &url.URL{Scheme: to.Scheme, Host: to.Host}, nil, true
		next.Header = http.Header{}
		for _, name := range []string{"Content-Type", "Content-Encoding"} { // they are part of the body
			if values := c.first.Header.Values(name); values != nil {
				next.Header[name] = values
			}
		}
	}
	if becomesGet(previous.Method, resp.Status) {
		next.Method, next.Body = http.MethodGet, nil
	}
	if next.Method != c.first.Method {
		maps.DeleteFunc(next.Header, func(name string, _ []string) bool {
			return strings.HasPrefix(strings.ToLower(name), "content-") || strings.EqualFold(name, "Expect")
		})
	}
	AddCookies(&next, c.jarOf(next).Cookies(next))
	return next
}

// becomesGet has curl's rules. Any other redirect repeats the method and the body.
func becomesGet(method string, status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound:
		return method == http.MethodPost
	case http.StatusSeeOther:
		return method != http.MethodHead
	default:
		return false
	}
}

// withoutCookies returns a copy of a header without some "name=value" pairs.
func withoutCookies(header http.Header, pairs []string) http.Header {
	kept := maps.Clone(header)
	if len(pairs) == 0 {
		return kept
	}
	given := strings.Split(header.Get("Cookie"), "; ") // as AddCookies has joined them
	given = slices.DeleteFunc(given, func(pair string) bool { return pair == "" || slices.Contains(pairs, pair) })
	if kept.Del("Cookie"); len(given) > 0 {
		kept.Set("Cookie", strings.Join(given, "; "))
	}
	return kept
}

// jarOf returns the session that has a hop's cookies. A jar keeps other hosts apart by itself.
func (c *chain) jarOf(hop source.Request) *Session {
	home, u := c.urls[0], hop.Origin
	isUpgrade := u.Scheme == "https" && u.Port() == "" && home.Port() == ""
	if !hop.OtherOrigin || isUpgrade || !strings.EqualFold(u.Hostname(), home.Hostname()) {
		return c.cookies
	}
	if c.nearby == nil {
		c.nearby = newSession(nil)
	}
	return c.nearby
}

// holdsSecret reports whether a request's body has a credential in it.
func holdsSecret(request source.Request, run *secret.Redactor) bool {
	if len(request.Body) == 0 {
		return false
	}
	body, own := string(request.Body), secret.Redactor{}
	own.Add(request.Secrets...)
	return len(secret.InBody(request.Body)) > 0 || run.RedactWhole(body) != body || own.RedactWhole(body) != body
}

// show leaves out the query and the path's parameters, which may hold a credential.
func (c *chain) show(u *url.URL) string {
	shown, _, _ := strings.Cut(source.Get(u).Target, "?")
	shown, _, _ = strings.Cut(shown, ";")
	if !source.SameOrigin(u, c.urls[0]) {
		shown = u.Scheme + "://" + u.Host + shown
	}
	return shown
}

// redirectsOf returns where a request that has been sent was led.
func redirectsOf(request source.Request) []*url.URL {
	if c, follows := request.Chain.(*chain); follows && c.urls != nil {
		return c.urls[1:]
	}
	return nil
}

// PageURL returns the URL that gave the response, after any redirects.
func (x *Exchange) PageURL() *url.URL {
	first, hops := x.Request.URL(), redirectsOf(x.Request)
	if len(hops) == 0 {
		return first
	}
	last := *hops[len(hops)-1]
	last.User, last.Fragment = nil, ""
	if source.SameOrigin(&last, cookieURL(x.Request)) || source.SameOrigin(&last, first) {
		last.User, last.Host = first.User, first.Host
	}
	return &last
}
