package users

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// A user waits between logins, and twice as long each time that logging in
	// fails or does not help.
	minLoginPause = 250 * time.Millisecond
	maxLoginPause = 4 * time.Second
	// A response may bring a session's expiry forward, so it is looked at this often.
	expiryCheck = time.Second
)

// LoginError says which step of a login failed, and how. It holds no credentials.
type LoginError struct {
	User   int // from 0
	Step   string
	Answer string
}

func (e *LoginError) Error() string { return fmt.Sprintf("step %s: %s", e.Step, e.Answer) }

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
		problem := s.takeLoginStep(ctx, step)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if problem != "" {
			return nil, &LoginError{User: u.number, Step: step.Class, Answer: u.pool.engine.Scrub(problem)}
		}
	}
	s.loggingIn = false
	s.jar.pin()
	s.reported = u.pool.loadEnded.Load()
	return s, nil
}

// takeLoginStep returns what went wrong, if anything did.
func (s *Session) takeLoginStep(ctx context.Context, step *Step) (problem string) {
	pool, number := s.user.pool, s.user.number
	turn := Turn{Seq: int64(number), Nth: int64(number), ID: uuid.NewString(), User: number}
	request, err := s.Build(step.Build, turn, nil)
	if err != nil {
		return err.Error()
	}
	request.ID = turn.ID
	request.Purpose = transcript.Login
	request.KeepBody = step.readsBody()
	request.Fresh = true // a kept connection may be closed just as it is used
	pool.loginPaths.add(cookieURL(request).Path)

	resp := pool.engine.Do(ctx, request)
	s.KeepCookies(request, resp)
	step.capture(resp, s.values)
	if resp.Outcome != history.OK {
		return resp.Detail
	}
	clock := clockOf(resp)
	for _, c := range step.Captures {
		s.noteExpiry("capture "+c.Name, clock.sent, tokenExpiry(s.values[c.Name], clock))
	}
	return ""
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
		// Half to three quarters of the lifetime leaves time to try again.
		due := session.expiresAt(0.5 + u.stagger/4)
		if u.pool.relogin > 0 {
			kept := lifetime{session.began, session.began.Add(u.pool.relogin)}
			due = earliest(due, kept.after(1-u.stagger/8))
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
	patience := time.Since(session.began) / 10
	deadline := earliest(time.Now().Add(patience), session.expiresAt(0.85))
	for u.journeys.Load() > 0 && !session.wasRejected() && time.Now().Before(deadline) {
		if !source.Sleep(ctx, 5*time.Millisecond) {
			return
		}
	}
}
