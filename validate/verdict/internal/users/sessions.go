// Package users judges what users keep across a deploy: sessions, journeys, writes and page assets.
//
// Only a request that needs the login can show a lost session. If every request worked without it, the run is
// inconclusive. If those that could be tried worked, but others were not safe to send, it may pass without claiming
// that sessions were kept. A written gate on errors or outages also allows failed logins, provided that each user's
// last one succeeded.
//
// A verify that finds none of the writes may itself be wrong: they count as lost, and the verdict says so. An asset
// whose last fetch showed nothing, as a 401 does, is inconclusive.
package users

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// Only wording depends on the list of sessions, which stops at this many.
	maxListedSessions = 100_000
	// The sign of a deploy may come this long after a loss that the deploy caused.
	signDelay = 2 * time.Second
)

var loginStillFails = check.Findingf("login_still_fails",
	"a user's last login failed, so the run did not show that logging in works again")

type sessionChecker struct {
	*timeline.Timeline
	users  timeline.BitSet // those who have had a session end
	seen   int64           // how many they are
	worked int64           // requests that succeeded in any session
	listed []endedSession
	// spanned counts the sessions that outlasted the deploy, of those past the list's end.
	spanned int64
	probe   *history.LoginProbe // the most telling of all shards; nil if there was none

	lost, expired, refused timeline.Occurrences
	firstLoss              history.SessionEnd

	logins       int64
	failedLogins timeline.Occurrences
	loginProblem string          // of the first that failed
	lockedOut    timeline.BitSet // the users whose latest login failed

	restartSigns timeline.Occurrences // failures of the kind that a restart causes
	losses       *result.Finding      // set by Judge
}

// endedSession is a session, dated on the run's clock.
type endedSession struct {
	user                     int
	began, lastWorked, ended time.Duration
	lost                     bool
}

// NewSessionChecker returns a checker that judges whether users stayed logged in, and could log in again.
func NewSessionChecker(t *timeline.Timeline) check.Checker {
	return &sessionChecker{Timeline: t, users: timeline.BitSet{}, lockedOut: timeline.BitSet{}}
}

// expectedUsers is how many users the history should tell of.
func (c *sessionChecker) expectedUsers() int64 {
	shards := max(c.Shard.Count, 1)
	return int64((c.Load.Users.Users - c.Shard.Index + shards - 1) / shards)
}

func (c *sessionChecker) AddRequest(r *timeline.Request) {
	if r.Outcome == history.Transport || r.Status >= http.StatusInternalServerError {
		c.restartSigns.Add(r.Due)
	}
}

func (c *sessionChecker) AddMark(m *history.Mark) {
	switch event := m.Event.(type) {
	case *history.Login:
		c.noteLogin(m.At, event)
	case *history.LoginProbe:
		if c.probe == nil || c.probe.Unneeded() || event.NeededBy != "" {
			c.probe = event
		}
	case *history.SessionEnd:
		c.noteEnd(m.At, event)
	}
}

func (c *sessionChecker) noteLogin(at time.Duration, login *history.Login) {
	c.logins++
	user := int64(max(login.User, 0))
	if login.Problem == "" {
		c.lockedOut.Remove(user)
		return
	}
	c.lockedOut.Add(user)
	if c.failedLogins.AddUnordered(at) {
		c.loginProblem = login.Problem
	}
}

func (c *sessionChecker) noteEnd(at time.Duration, end *history.SessionEnd) {
	if user := int64(max(end.User, 0)); !c.users.Has(user) {
		c.users.Add(user)
		c.seen++
	}
	c.worked += end.Worked
	switch end.Ending {
	case history.SessionKept:
	case history.SessionLost:
		if c.lost.AddUnordered(at) {
			c.firstLoss = *end
		}
	case history.SessionExpired:
		c.expired.AddUnordered(at)
	default:
		c.refused.AddUnordered(at)
	}
	session := endedSession{
		user: end.User, began: at - time.Duration(end.Age), lastWorked: time.Duration(end.LastWorked), ended: at,
		lost: end.Ending == history.SessionLost,
	}
	if len(c.listed) < maxListedSessions {
		c.listed = append(c.listed, session)
	} else if c.spans(session) {
		c.spanned++
	}
}

// spans reports whether a session was used after the deploy, having begun before it.
func (c *sessionChecker) spans(session endedSession) bool {
	return !c.DeployBegun(session.began) && c.DeployEnded(session.lastWorked)
}

func (c *sessionChecker) ImpliedGates() []gate.Gate {
	gates := []gate.Gate{gate.Zero(gate.SessionsLost)}
	if c.logins > 0 {
		gates = append(gates, gate.Zero(gate.LoginsFailed))
	}
	return gates
}

func (c *sessionChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	switch subject.Metric {
	case gate.LoginsFailed:
		m = check.Measurement{Value: c.failedLogins.Count, Total: c.logins}
		if subject.Implied && c.Failures().Allows(m.Value, m.Total) {
			m.Value = 0
		}
		if m.Value > 0 {
			m.Finding = c.loginsFailed()
		}
		return m, true
	case gate.SessionsLost:
		m = check.Measurement{Value: c.lost.Count, Total: c.expectedUsers(), Doubt: c.doubt()}
		if m.Value > 0 {
			m.Finding = c.losses
			m.Headline = c.losses
		}
		return m, true
	default:
		return m, false
	}
}

func (c *sessionChecker) WaitsFor(time.Duration) check.Wait {
	if len(c.lockedOut) > 0 {
		return check.Wait{Reason: loginStillFails}
	}
	return check.Wait{}
}

func (c *sessionChecker) doubt() *result.Finding {
	switch {
	case c.seen < c.expectedUsers():
		return check.Findingf("users_unreported", "the history does not say what became of %v",
			human.Plural(c.expectedUsers()-c.seen, "user"))
	case c.worked == 0:
		return check.Findingf("no_session_worked", "no request succeeded for any user, so no session was seen to work")
	case c.refused.Count > 0 && c.lost.Count == 0:
		return c.sessionsRefused()
	default:
		return nil
	}
}

func (c *sessionChecker) sessionsRefused() *result.Finding {
	return check.Findingf("sessions_refused", "%v got turned away on a request that had worked only in others",
		human.Plural(c.refused.Count, "session"))
}

func (c *sessionChecker) loginsFailed() *result.Finding {
	return check.Findingf("logins_failed", "%v of %v failed, the first at %v",
		c.failedLogins.Count, human.Plural(c.logins, "new login"), c.loginProblem).
		WithNext("Try the login against the new version, with --once.")
}

func (c *sessionChecker) Judge(s *result.Summary, j *check.Judgement) {
	s.Sessions = &result.Sessions{
		Users: c.expectedUsers(), Lost: c.lost.Count, Logins: c.logins, LoginsFailed: c.failedLogins.Count,
	}
	if c.lost.Count > 0 {
		c.losses = c.describeLosses(s)
		j.AddHarm(c.lost.First, c.lost.Last, result.EventSession, c.losses.Text)
	}
	if c.refused.Count > 0 {
		j.AddEvent(c.refused.First, result.EventSession, "%v", c.sessionsRefused().Text)
	}
	if c.expired.Count > 0 {
		j.AddEvent(c.expired.First, result.EventSession, "%v expired before a new login succeeded, which is no loss",
			human.Plural(c.expired.Count, "session"))
	}
	if !c.Failures().Allows(c.failedLogins.Count, c.logins) && c.failedLogins.Count > 0 {
		j.AddHarm(c.failedLogins.First, c.failedLogins.Last, result.EventSession, c.loginsFailed().Text)
	}
	// A gate that allows for an outage must not hide a login that broke for good.
	if len(c.lockedOut) > 0 && !c.HasGateOn(gate.LoginsFailed) {
		j.AddMissingEvidence(loginStillFails)
	}
	switch {
	case c.lost.Count > 0:
	case c.probe != nil && c.probe.Unneeded():
		j.AddMissingEvidence(check.Findingf("login_unneeded", history.LoginUnneeded).WithNext(
			"Add a request that only a user who is logged in may make, " +
				"or an expect that only such a user's answer meets."))
	case c.doubt() == nil && c.DeployEnded(c.Started.Last) && c.Deploy.Succeeded():
		c.judgeSpanning(j)
	}
}

// judgeSpanning says how many sessions were used after the deploy, having begun
// before it.
func (c *sessionChecker) judgeSpanning(j *check.Judgement) {
	lasted := c.spanned
	for _, session := range c.listed {
		if c.spans(session) {
			lasted++
		}
	}
	switch {
	case lasted == 0:
		j.AddMissingEvidence(check.Findingf("no_session_spanned",
			"no session from before the deploy was used after it, so none was seen to outlast it").WithNext(
			"Let sessions last longer than the deploy: raise relogin, " +
				"or the life of the test users' cookies and tokens."))
	case c.probe != nil && c.probe.NeededBy == "":
		what := "whether " + human.Abridge(c.probe.Unknown,
			3) + " can show a lost session: no other request needs the login"
		j.AddUnchecked("login_unproven", what, "a GET that needs the login")
	default:
		j.AddProved(check.Findingf("sessions_kept", "%v of %v got through the deploy with no new login",
			lasted, human.Plural(c.expectedUsers(), "user")))
	}
}

func (c *sessionChecker) describeLosses(s *result.Summary) *result.Finding {
	signs := c.signsOfDeploy(s)
	users := map[int]bool{}
	var unexplained []time.Duration // the ages of the sessions in whose life nothing showed a deploy
	for _, session := range c.listed {
		if !session.lost {
			continue
		}
		users[session.user] = true
		beforeDeploy := c.HasDeploy() && !c.DeployBegun(session.ended)
		if beforeDeploy || !signs.Since(session.began) || signs.First > session.ended+signDelay {
			unexplained = append(unexplained, session.ended-session.began)
		}
	}
	loggedOut := int64(max(len(users), 1))
	f := check.Findingf("sessions_lost", "%v of %v got logged out", loggedOut, human.Plural(c.expectedUsers(), "user"))
	if c.lost.Count > loggedOut {
		f.Text += human.Sprintf(", %v times in all", c.lost.Count)
	}
	f.Text += human.Sprintf(" (%v on %v)", c.firstLoss.Status, c.firstLoss.Class)
	if len(unexplained) == 0 {
		return f.WithNext("Keep sessions and their signing key outside the process, in a form that both versions read.")
	}
	youngest := slices.Min(unexplained)
	f.Text += human.Sprintf("; %v ended with no sign of a deploy, from %v after the login, "+
		"so set relogin if they expire",
		human.Plural(len(unexplained), "session"), youngest)
	return f.WithNext(human.Sprintf("If sessions are meant to expire, give the scenario a relogin well under %v. "+
		"If not, look for replicas that do not share them.", youngest))
}

// signsOfDeploy returns the stretch in which anything showed a deploy.
func (c *sessionChecker) signsOfDeploy(s *result.Summary) timeline.Occurrences {
	signs := c.restartSigns
	if d := s.Deploy; d != nil {
		signs.AddUnordered(time.Duration(d.Start))
		signs.AddUnordered(time.Duration(*cmp.Or(d.End, &s.Duration)))
	}
	for _, version := range s.Versions[min(1, len(s.Versions)):] {
		signs.AddUnordered(time.Duration(version.First))
	}
	for _, at := range s.Restarts {
		signs.AddUnordered(time.Duration(at))
	}
	return signs
}
