package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// What keeps a run from showing that its users stayed logged in.
const (
	NoSessionWorked Fixed = "no request succeeded for any user, so no session was seen to work"
	LoginStillFails Fixed = "a user's last login failed, so the run did not show that logging in works again"
)

// NoSessionSpanned is said when every user logged in again during the deploy, or
// sent nothing after it.
type NoSessionSpanned struct{}

func (NoSessionSpanned) String() string {
	return "no session from before the deploy was used after it, so none was seen to outlast it"
}

// Next implements Actionable.
func (NoSessionSpanned) Next() string {
	return "Let sessions last longer than the deploy: raise relogin, or the life of the test users' cookies and tokens."
}

// LoginUnneeded is a run whose every request also worked without the login.
type LoginUnneeded struct{}

func (LoginUnneeded) String() string {
	return history.LoginUnneeded
}

// Next implements Actionable.
func (LoginUnneeded) Next() string {
	return "Add a request that only a user who is logged in may make, or an expect that only such a user's answer meets."
}

// LoginUnproven is a run in which only requests that could not be tried without
// the login may need it.
type LoginUnproven struct{ Classes []string }

func (f LoginUnproven) String() string {
	return "whether " + human.Abridge(f.Classes, 3) + " can show a lost session: no other request needs the login"
}

// Flag implements Unchecked.
func (LoginUnproven) Flag() string { return "a GET that needs the login" }

// SessionsLost is users who were logged in, and then turned away.
type SessionsLost struct {
	Sessions  int64
	Users, Of int64
	// Class and Status are those of the first request that was turned away.
	Class  string
	Status int
	// Unexplained counts the sessions in whose life nothing showed a deploy, and
	// Youngest is the least age at which one of those ended.
	Unexplained int64
	Youngest    time.Duration
}

func (f SessionsLost) String() string {
	text := fmt.Sprintf("%s of %s got logged out", count(f.Users), plural(f.Of, "user"))
	if f.Sessions > f.Users {
		text += ", " + count(f.Sessions) + " times in all"
	}
	text += fmt.Sprintf(" (%d on %s)", f.Status, f.Class)
	if f.Unexplained == 0 {
		return text
	}
	return fmt.Sprintf("%s; %s ended with no sign of a deploy, from %s after the login, so set relogin if they expire",
		text, plural(f.Unexplained, "session"), span(f.Youngest))
}

// Next implements Actionable.
func (f SessionsLost) Next() string {
	if f.Unexplained == 0 {
		return "Keep sessions and their signing key outside the process, in a form that both versions read."
	}
	return "If sessions are meant to expire, give the scenario a relogin well under " + span(f.Youngest) +
		". If not, look for replicas that do not share them."
}

// SessionsRefused is sessions that were turned away with no proof of a loss.
type SessionsRefused struct{ Sessions int64 }

func (f SessionsRefused) String() string {
	return plural(f.Sessions, "session") + " got turned away on a request that had worked only in others"
}

// SessionsExpired is sessions that ran out before their users could log in again.
type SessionsExpired struct{ Sessions int64 }

func (f SessionsExpired) String() string {
	return plural(f.Sessions, "session") + " expired before a new login succeeded, which is no loss"
}

// SessionsLasted is sessions that began before the deploy and worked after it.
type SessionsLasted struct{ Sessions, Users int64 }

func (f SessionsLasted) String() string {
	return fmt.Sprintf("%s of %s got through the deploy with no new login", count(f.Sessions), plural(f.Users, "user"))
}

// UsersUnheardOf is users of whose sessions the history says nothing.
type UsersUnheardOf struct{ Users int64 }

func (f UsersUnheardOf) String() string {
	return "the history does not say what became of " + plural(f.Users, "user")
}

// LoginsFailed is logins during the run that failed.
type LoginsFailed struct {
	Failed, Of int64
	First      string // its step and answer
}

func (f LoginsFailed) String() string {
	return fmt.Sprintf("%s of %s failed, the first at %s", count(f.Failed), plural(f.Of, "new login"), f.First)
}

// Next implements Actionable.
func (LoginsFailed) Next() string { return "Try the login against the new version, with --once." }
