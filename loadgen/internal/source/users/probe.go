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

// The probe delays the load, so it sends no more requests than this.
const maxProbes = 200

// probe sends requests as a visitor who has not logged in.
type probe struct {
	*Pool
	writes []history.WriteClass // not safe, whatever their method
	budget int
	found  history.LoginProbe
}

// Probe sends the safe steps of each journey once without the login, until one
// needs it. Call it after Start, and before the load.
func (p *Pool) Probe(ctx context.Context, journeys [][]Step, writes []history.WriteClass) *history.LoginProbe {
	asking := probe{Pool: p, writes: writes, budget: maxProbes}
	for _, steps := range journeys {
		if class := asking.follow(ctx, steps); class != "" {
			return &history.LoginProbe{NeededBy: class}
		}
	}
	return &asking.found
}

// follow takes a journey as far as a visitor can. It returns the class that needs
// the login, if it meets one.
func (p *probe) follow(ctx context.Context, steps []Step) (neededBy string) {
	visitor := &Journey{Session: newSession(nil), Values: map[string]string{}}
	for i := range steps {
		step := &steps[i]
		request, anonymous := p.build(step, visitor.Values)
		isWrite := slices.ContainsFunc(p.writes, func(w history.WriteClass) bool { return w.Class == step.Class })
		if p.budget == 0 || isWrite || !request.OnlyReads() && request.Method != http.MethodOptions {
			p.noteUnknown(step)
			return ""
		}
		p.budget--
		probing := &Step{Request: request, Captures: step.Captures, Hooks: []Hook{KeepCookies, CaptureValues}}
		var hops []*url.URL
		resp := visitor.Send(probing, source.Turn{ID: request.ID}, func(request source.Request) *source.Response {
			resp := p.engine.Do(ctx, request)
			hops = redirectsOf(request)
			return resp
		})
		switch {
		case p.ledToLogin(ctx, step, visitor, hops):
			return step.Class
		case p.rejects(request, resp):
			p.loggedOutStatus = resp.Status
			return step.Class
		case resp.Outcome == history.Invalid:
			return step.Class
		case resp.Outcome != history.OK:
			if resp.Outcome != history.HTTP {
				p.budget = 0 // a service that hangs must not cost the timeout for each request
			}
			p.noteUnknown(step)
			return ""
		case !anonymous:
			p.noteUnknown(step)
		}
	}
	return ""
}

func (p *probe) noteUnknown(step *Step) {
	if !slices.Contains(p.found.Unknown, step.Class) {
		p.found.Unknown = append(p.found.Unknown, step.Class)
	}
}

// build makes a step's request without the login's captures. Only its path keeps
// them, or it would be another route. It is not anonymous then, since what the
// path holds may be a credential.
func (p *probe) build(step *Step, values map[string]string) (_ source.Request, anonymous bool) {
	member := p.Nth(0)
	turn := source.Turn{ID: uuid.NewString(), User: member.User(), Captured: &Journey{Session: member, Values: values}}
	withLogin := step.For(turn)
	turn.Captured = &Journey{Session: newSession(nil), Values: values}
	request := step.For(turn)
	path, _, _ := strings.Cut(withLogin.Target, "?")
	emptied, _, _ := strings.Cut(request.Target, "?")
	request.Target = path + request.Target[len(emptied):]

	// "Bearer" with no token is a wrong credential, which even a public route may refuse.
	request.Header = request.Header.Clone()
	maps.DeleteFunc(request.Header, func(name string, sent []string) bool {
		return !slices.Equal(sent, withLogin.Header[name])
	})
	request.Endpoint, request.Fresh = "", true
	return request, path == emptied
}
