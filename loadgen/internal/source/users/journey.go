package users

import (
	"strings"
	"sync/atomic"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Exchange is a step of a journey that has ended.
type Exchange struct {
	Turn     Turn
	Request  source.Request
	Response *source.Response
	// Values are the journey's own captures so far. They change with its next step.
	Values  map[string]string
	Session *Session
	// TurnedAway says that the user was treated as not logged in.
	TurnedAway bool
}

// Script plays steps as a journey, by each of the pool's users in turn. With a
// nil pool, each journey has cookies of its own.
func Script(steps []Step, pool *Pool) source.Script {
	var script source.Script
	for _, step := range steps {
		script.Classes = append(script.Classes, step.Class)
	}
	var turns atomic.Int64
	script.Play = func(j source.Journey) {
		if pool == nil {
			play(j, steps, newSession(nil))
			return
		}
		u := pool.take(turns.Add(1) - 1)
		defer u.journeys.Add(-1)
		play(j, steps, u.session.Load())
	}
	return script
}

func play(j source.Journey, steps []Step, session *Session) {
	values := map[string]string{}
	for i := range steps {
		step := &steps[i]
		x := Exchange{Values: values}
		x.Response = j.Send(step.After, func(id string) (request source.Request, err error) {
			// A journey keeps its session while it can, since a cart or a form's
			// token may belong to it.
			if !session.usable() {
				session = session.Latest()
			}
			x.Turn = Turn{Seq: j.Seq(), Nth: j.Nth(), ID: id, User: session.User()}
			x.Request, err = session.Build(step.Build, x.Turn, values)
			x.Request.KeepBody = step.readsBody()
			return x.Request, err
		})
		if x.Response.Outcome == history.Unsent {
			return
		}
		x.Session = session
		x.TurnedAway = session.judge(step.Class, x.Request, x.Response)
		session.KeepCookies(x.Request, x.Response)
		step.capture(x.Response, values)
		for _, observe := range step.Observers {
			observe(&x)
		}
		if x.Response.Outcome != history.OK {
			return
		}
	}
}

// scope finds a value among a journey's captures, or else among its login's.
type scope struct{ journey, login map[string]string }

func (s *scope) Lookup(name string) (string, bool) {
	if value, found := s.journey[name]; found {
		return value, true
	}
	value, found := s.login[name]
	return value, found
}

// Build makes a request in this session: with its cookies, and with its login's
// captured values beside the given ones. It sets the turn's Captured.
func (s *Session) Build(build Builder, turn Turn, values map[string]string) (source.Request, error) {
	turn.Captured = &scope{journey: values, login: s.values}
	request, err := build(turn)
	if err != nil {
		return request, err
	}
	hold := func(name, value string) {
		if secret.MayBe(name, value) {
			request.Secrets = append(request.Secrets, value)
		}
	}
	for _, captured := range []map[string]string{values, s.values} {
		for name, value := range captured {
			hold(name, value)
		}
	}
	cookies := s.Cookies(request)
	for _, pair := range cookies {
		name, value, _ := strings.Cut(pair, "=")
		hold(name, strings.Trim(value, `"`))
	}
	AddCookies(&request, cookies)
	return request, nil
}
