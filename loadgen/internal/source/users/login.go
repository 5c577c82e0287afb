package users

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// A user waits between logins, and twice as long each time that logging in
	// fails or does not help.
	minLoginPause = 250 * time.Millisecond
	maxLoginPause = 4 * time.Second
	// A response may bring a session's expiry forward, so it is looked at this often.
	expiryCheck = time.Second

	// A session is renewed once between these shares of its lifetime have passed, which leaves time to try again.
	renewFrom, renewUntil = 0.5, 0.75
	// Users renew up to this share of the relogin interval early, so as not to do it all at once.
	reloginSpread = 1.0 / 8
	// A renewal waits for the user's journeys only until this share of the lifetime has passed.
	awaitJourneysUntil = 0.85
)

// ErrLogin is wrapped by the error of a user who could not log in before the load.
var ErrLogin = errors.New("could not log in")

// serverError is the error of a login that got a 5xx, which says nothing of the credentials.
type serverError struct{ error }

// logIn takes the login's steps. It starts with no cookies, since a login page may
// treat a user who is still logged in differently.
func (u *user) logIn(ctx context.Context) (*Session, error) {
	select {
	case u.pool.loginSlots <- struct{}{}:
		defer func() { <-u.pool.loginSlots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s := newSession(u)
	s.values = map[string]string{}
	s.lifetimes = map[string]lifetime{}
	s.loggingIn = true
	for i := range u.pool.login {
		step := &u.pool.login[i]
		if !source.Sleep(ctx, step.After) {
			return nil, ctx.Err()
		}
		resp := s.takeLoginStep(ctx, step)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if resp.Outcome != history.OK {
			err := fmt.Errorf("step %s: %s", step.Class, u.pool.engine.Scrub(resp.Detail))
			if resp.Status >= http.StatusInternalServerError {
				err = serverError{err}
			}
			return nil, err
		}
	}
	s.loggingIn = false
	s.jar.pin()
	s.reported = u.pool.loadEnded.Load()
	return s, nil
}

func (s *Session) takeLoginStep(ctx context.Context, step *Step) *source.Response {
	pool, number := s.user.pool, int64(s.user.number)
	journey := Journey{Session: s, Values: s.values}
	turn := source.Turn{Seq: number, Nth: number, ID: uuid.NewString()}
	resp := journey.Send(step, turn, func(request source.Request) *source.Response {
		request.Purpose = source.Login
		request.Endpoint = "login" // it is compared with earlier logins, by its method and path
		request.Fresh = true       // a kept connection may be closed just as it is used
		pool.loginPaths.add(request.URL().Path)
		resp := pool.engine.Do(ctx, request)
		if isFirst := s.Latest().user == nil; isFirst && resp.Outcome == history.OK {
			pool.noteLoginStep(step, request, resp)
		}
		return resp
	})
	clock := clockOf(resp)
	for _, c := range step.Captures {
		s.noteExpiry("capture "+c.Name, clock.sent, tokenExpiry(s.values[c.Name], clock))
	}
	return resp
}

// keepLoggedIn logs in again whenever the session is rejected or due for renewal.
func (u *user) keepLoggedIn(ctx context.Context) {
	pause := minLoginPause
	for u.awaitRenewal(ctx) {
		if u.renew(ctx) {
			pause = minLoginPause
		} else {
			pause = min(2*pause, maxLoginPause)
		}
		source.Sleep(ctx, pause)
	}
}

// awaitRenewal reports whether it is time to log in, rather than to stop.
func (u *user) awaitRenewal(ctx context.Context) bool {
	session := u.session.Load()
	for ctx.Err() == nil {
		due := session.expiresAt(renewFrom + u.stagger*(renewUntil-renewFrom))
		if u.pool.relogin > 0 {
			kept := lifetime{session.began, session.began.Add(u.pool.relogin)}
			due = earliest(due, kept.after(1-u.stagger*reloginSpread))
		}
		var check <-chan time.Time
		if !due.IsZero() {
			if time.Until(due) <= 0 {
				return true
			}
			check = time.After(min(time.Until(due), expiryCheck))
		}
		select {
		case <-session.rejected:
			return ctx.Err() == nil
		case <-check:
		case <-ctx.Done():
		}
	}
	return false
}

// renew replaces the user's session. It reports whether logging in seems to help.
func (u *user) renew(ctx context.Context) (helps bool) {
	u.renewing.Store(true)
	defer u.renewing.Store(false)
	old := u.session.Load()
	u.awaitJourneys(ctx, old)

	session, err := u.logIn(ctx)
	if ctx.Err() != nil {
		return false
	}
	event := &history.Login{User: u.number}
	if err != nil {
		event.Problem = err.Error()
	}
	u.pool.engine.Mark(history.Mark{Event: event})
	if err != nil {
		return false
	}
	old.end(history.SessionEnd{Ending: history.SessionKept})
	if old.wasRejected() {
		u.worked.names.Clear() // so that one loss is not counted again in the new session
	}
	u.session.Store(session)
	return old.ending != history.SessionRefused
}

// awaitJourneys gives the journeys that use a session a tenth of its age to end,
// since some servers end a user's old session at a new login.
func (u *user) awaitJourneys(ctx context.Context, session *Session) {
	grace := time.Since(session.began) / 10
	deadline := earliest(time.Now().Add(grace), session.expiresAt(awaitJourneysUntil))
	for u.journeys.Load() > 0 && !session.wasRejected() && time.Now().Before(deadline) {
		if !source.Sleep(ctx, 5*time.Millisecond) {
			return
		}
	}
}
