package users

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// loginPages knows where a user is sent who is not logged in. Followed, such a redirect would end in a 200 and hide a
// lost session. The pages are learnt before the load.
type loginPages struct {
	forms   nameSet // the login's own, and those to which the probe was led
	members nameSet // to which a login leads, so they prove nothing
	// byRequest has an Endpoint together with a page to which that request leads only without the login.
	byRequest nameSet
}

func pageOf(u *url.URL) string {
	return strings.ToLower(u.Hostname()) + strings.TrimSuffix(u.Path, "/")
}

// has never holds for a home page, where a login may begin but members are sent too.
func (l *loginPages) has(u *url.URL) bool {
	return strings.Trim(u.Path, "/") != "" && l.forms.has(pageOf(u)) && !l.members.has(pageOf(u))
}

// isLoginPage reports whether a redirect treats the session's user as not logged in.
func (s *Session) isLoginPage(first source.Request, to *url.URL) bool {
	if s.user == nil || first.Purpose == source.Login {
		return false
	}
	pages := &s.user.pool.loginPages
	return !pages.has(cookieURL(first)) && (pages.has(to) || pages.byRequest.has(first.Endpoint+" "+pageOf(to)))
}

// noteLoginStep learns from a step of a first login. The first step that is no GET submits the credentials.
func (p *Pool) noteLoginStep(step *Step, request source.Request, resp *source.Response) {
	submits := max(slices.IndexFunc(p.login, func(s Step) bool { return s.Method != "" && s.Method != http.MethodGet }), 0)
	position := slices.IndexFunc(p.login, func(s Step) bool { return s.Class == step.Class })
	visited := append([]*url.URL{cookieURL(request)}, redirectsOf(request)...)
	if to, err := visited[len(visited)-1].Parse(resp.Header.Get("Location")); err == nil && resp.IsRedirect() {
		visited = append(visited, to)
	}
	if position < submits {
		p.loginPages.forms.add(pageOf(visited[len(visited)-1]))
	} else if position == submits {
		p.loginPages.forms.add(pageOf(visited[0]))
		for _, u := range visited[1:] {
			p.loginPages.members.add(pageOf(u))
		}
	}
}

// ledToLogin reports whether the redirects that a visitor has followed led to the login. Unless they pass one of its
// pages, the request is sent as a member too, since everyone may be redirected.
func (p *probe) ledToLogin(ctx context.Context, step *Step, visitor *Journey, hops []*url.URL) bool {
	if len(hops) == 0 || slices.ContainsFunc(hops, p.loginPages.has) {
		return len(hops) > 0
	}
	member := Journey{Session: p.Nth(0), Values: maps.Clone(visitor.Values)}
	request := member.Build(step.Request, source.Turn{ID: uuid.NewString()})
	request.Endpoint, request.Fresh = "", true
	resp := p.engine.Do(ctx, request)
	shared := redirectsOf(request)
	samePage := func(a, b *url.URL) bool { return pageOf(a) == pageOf(b) }
	if resp.Outcome != history.OK || !slices.EqualFunc(shared, hops[:min(len(shared), len(hops))], samePage) {
		p.noteUnknown(step)
		return false
	}
	for _, u := range hops[len(shared):] {
		p.loginPages.forms.add(pageOf(u))
		p.loginPages.byRequest.add(step.Endpoint + " " + pageOf(u))
	}
	return len(hops) > len(shared)
}
