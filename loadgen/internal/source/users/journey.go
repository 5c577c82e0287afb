// Package users sends steps as a user would, with cookies and captured values, and keeps the users logged in.
package users

import (
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Step is a request of the mix, of a journey, of a login or of a read-back, with what follows its response.
type Step struct {
	source.Request
	Class    string
	After    time.Duration // the pause since the previous step
	Captures []Capture
	Hooks    []Hook // called in order
}

// Hook is what follows a response. It sees the head, and the body if the request has KeepBody. It runs before the
// record enters the history, and may change it. A journey goes on to its next step only if the outcome is then OK.
type Hook func(*Exchange)

// Exchange is one sending of a step.
type Exchange struct {
	*Journey
	Step     *Step
	Turn     source.Turn
	Request  source.Request
	Response *source.Response
	// Rejected says that the user was treated as not logged in. CheckSession sets it.
	Rejected bool
}

// Journey is one pass through some steps. It is for one goroutine.
type Journey struct {
	Session *Session          // nil for a request that is sent in no session
	Values  map[string]string // what its steps have captured so far
	// NoCookies leaves the session's cookies out of the requests.
	NoCookies bool
	// Missing is the latest name that a request looked up in vain.
	Missing string

	user *user // set if the journey is part of the load
}

// Send builds a step's request, has it sent, and calls the step's hooks unless it went unsent.
func (j *Journey) Send(step *Step, turn source.Turn, send func(source.Request) *source.Response) *source.Response {
	// A journey keeps its session while it can, since a cart or a form's token may belong to it.
	if j.user != nil && !j.Session.usable() {
		j.Session = j.Session.Latest()
	}
	turn.User = j.Session.User()
	x := &Exchange{Journey: j, Step: step, Turn: turn, Request: j.Build(step.Request, turn)}
	x.Response = send(x.Request)
	if x.Response.Outcome != history.Unsent {
		for _, hook := range step.Hooks {
			hook(x)
		}
	}
	return x.Response
}

// Build returns the request of one turn, with the journey's captured values and its session's cookies.
func (j *Journey) Build(request source.Request, turn source.Turn) source.Request {
	if j.Session == nil {
		return request.For(turn)
	}
	turn.User, turn.Captured = j.Session.User(), j
	request = request.For(turn)
	addSecret := func(name, value string) {
		if secret.MayBe(name, value) {
			request.Secrets = append(request.Secrets, value)
		}
	}
	for _, captured := range []map[string]string{j.Values, j.Session.values} {
		for name, value := range captured {
			addSecret(name, value)
		}
	}
	cookies := j.Session.Cookies(request)
	for _, pair := range cookies {
		name, value, _ := strings.Cut(pair, "=")
		addSecret(name, strings.Trim(value, `"`))
	}
	if !j.NoCookies {
		AddCookies(&request, cookies)
	}
	if request.FollowRedirects {
		request.Chain = j.newChain(cookies)
	}
	return request
}

// newChain takes the session's cookies for the first hop.
func (j *Journey) newChain(cookies []string) *chain {
	if j.NoCookies {
		return &chain{session: j.Session, cookies: newSession(nil)}
	}
	return &chain{session: j.Session, cookies: j.Session, fromJar: cookies}
}

// Lookup finds a value among the journey's captures, or else among its login's.
func (j *Journey) Lookup(name string) (string, bool) {
	value, found := j.Values[name]
	if !found {
		value, found = j.Session.values[name]
	}
	if !found {
		j.Missing = name
	}
	return value, found
}

// End ends a journey that Pool.Begin returned.
func (j *Journey) End() {
	if j.user != nil {
		j.user.journeys.Add(-1)
	}
}
