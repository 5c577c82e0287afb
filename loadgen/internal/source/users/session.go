package users

import (
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// A session that is rejected this often, on requests that never worked for its
// user, is given up without proof that it was lost.
const maxRefusals = 3

// Session is what one login gave a user: cookies and captured values. It is safe
// for concurrent use.
type Session struct {
	user   *user // nil for a journey in a run without users
	jar    *jar
	values map[string]string // they do not change after the login
	began  time.Time
	// rejected is closed once the server has rejected the session.
	rejected chan struct{}

	mu         sync.Mutex
	loggingIn  bool
	lifetimes  map[string]lifetime // of the login's cookies and tokens
	ending     history.SessionEnding
	reported   bool // the history has its SessionEnd, or needs none
	worked     int64
	lastWorked time.Duration
	refusals   int
}

func newSession(u *user) *Session {
	return &Session{user: u, jar: newJar(), began: time.Now(), rejected: make(chan struct{})}
}

// User returns the number of the session's user, which is zero if it has none.
func (s *Session) User() int {
	if s == nil || s.user == nil {
		return 0
	}
	return s.user.number
}

// Latest returns the present session of this session's user.
func (s *Session) Latest() *Session {
	if s.user == nil {
		return s
	}
	return s.user.session.Load()
}

// Replace has the user log in again, because the server rejected a request
// outside the load. It does not wait, and counts no loss.
func (s *Session) Replace() {
	if s.user != nil {
		s.end(history.SessionEnd{Ending: history.SessionRefused})
	}
}

func (s *Session) wasRejected() bool {
	select {
	case <-s.rejected:
		return true
	default:
		return false
	}
}

func (s *Session) usable() bool { return !s.wasRejected() && !s.expired() }

// CheckSession is the Hook that notices a lost session, and has its user log in again.
func CheckSession(x *Exchange) { x.Rejected = x.Session.judge(x.Step.Class, x.Request, x.Response) }

// judge learns from a response of the load whether the session still holds. It
// reports whether the user was rejected on a request that works for users.
func (s *Session) judge(class string, request source.Request, resp *source.Response) (rejected bool) {
	u := s.user
	if u == nil {
		return false
	}
	current := s == s.Latest() && !s.wasRejected()
	if !u.pool.rejects(request, resp) {
		if current && resp.Outcome == history.OK {
			s.noteSuccess(class, resp.Due)
		}
		return false
	}
	if !u.pool.worked.has(class) {
		return false // nothing shows that a login would help
	}
	end := history.SessionEnd{Class: class, Status: resp.Status}
	switch {
	case !current:
		return true
	case s.expired():
		end.Ending = history.SessionExpired
	// With many users, a user's first request may come after the deploy. A user who
	// is rejected again after a new login has lost nothing more.
	case u.worked.has(class), !u.wasRejected.Load() && u.pool.meansLoggedOut(request, resp):
		end.Ending = history.SessionLost
	case s.noteRefusal():
		end.Ending = history.SessionRefused
	default:
		return true
	}
	s.end(end)
	if end.Ending != history.SessionExpired {
		u.wasRejected.Store(true)
	}
	return true
}

func (s *Session) noteSuccess(class string, due time.Duration) {
	s.user.worked.add(class)
	s.user.pool.worked.add(class)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.worked++
	s.lastWorked = max(s.lastWorked, due)
}

// noteRefusal reports whether to give the session up. One that has worked gets a
// few more requests, which may prove that it was lost.
func (s *Session) noteRefusal() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals++
	return s.worked == 0 || s.refusals >= maxRefusals
}

// end ends the session, unless it has ended already.
func (s *Session) end(end history.SessionEnd) {
	s.mu.Lock()
	first := s.ending == ""
	if first {
		s.ending = end.Ending
	}
	s.mu.Unlock()
	if !first {
		return
	}
	s.report(end)
	if end.Ending != history.SessionKept {
		close(s.rejected)
	}
}

// report gives the history the session's one SessionEnd.
func (s *Session) report(end history.SessionEnd) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reported {
		return
	}
	s.reported = true
	end.User = s.user.number
	end.Age = history.Micros(time.Since(s.began).Truncate(time.Microsecond))
	end.Worked = s.worked
	end.LastWorked = history.Micros(s.lastWorked)
	s.user.pool.engine.Mark(history.Mark{Event: &end})
}

// rejects reports whether a response treats its user as not logged in. A 403 or
// a redirect that the request expects does not, unless it leads to the login.
func (p *Pool) rejects(request source.Request, resp *source.Response) bool {
	switch unexpected := resp.Outcome == history.HTTP; {
	case resp.Status == http.StatusUnauthorized:
		return true
	case resp.Status == http.StatusForbidden:
		return unexpected
	case resp.IsRedirect():
		return unexpected && resp.Reason == history.Status || p.leadsToLogin(request, resp.Header.Get("Location"))
	default:
		return false
	}
}

// meansLoggedOut reports whether a response that rejects a user says that the
// user is unknown, rather than known and not allowed.
func (p *Pool) meansLoggedOut(request source.Request, resp *source.Response) bool {
	return resp.Status == http.StatusUnauthorized || resp.Status == p.loggedOutStatus || resp.ToLogin ||
		resp.IsRedirect() && p.leadsToLogin(request, resp.Header.Get("Location"))
}

func (p *Pool) leadsToLogin(request source.Request, location string) bool {
	to, err := url.Parse(location)
	return err == nil && p.loginPaths.has(cookieURL(request).ResolveReference(to).Path)
}

// nameSet is a set that is safe for concurrent use.
type nameSet struct{ names sync.Map }

func (s *nameSet) add(name string) {
	if !s.has(name) {
		s.names.Store(name, nil)
	}
}

func (s *nameSet) has(name string) bool {
	_, found := s.names.Load(name)
	return found
}
