package history

import "fmt"

//nolint:gochecknoinits // so that an event is added in one file
func init() {
	register(&Login{}, &LoginProbe{}, &SessionEnd{}, &ReadBacks{}, &OddWrite{}, &Asset{}, &Pages{}, &LastFetches{})
}

// The metrics of users.
var (
	SessionsLost = &Metric{Name: "sessions_lost_total", Help: "Users who were turned away after logging in."}
	WritesTotal  = &Metric{Name: "writes_total", Help: "Writes by what reading them back found.", Label: "result"}
	AssetsBroken = &Metric{Name: "assets_broken_total", Help: "Distinct assets that were found broken."}
)

// UserLoad says what a run does beyond single requests, and so what evidence its
// history must hold.
type UserLoad struct {
	Users    int          `json:"users,omitempty"` // of all shards together
	Relogin  Micros       `json:"relogin_us,omitempty"`
	Journeys []Journey    `json:"journeys,omitempty"`
	Writes   []WriteClass `json:"writes,omitempty"`
	Assets   bool         `json:"assets,omitempty"` // the assets of pages are fetched
}

// Journey is a request of the mix that has steps.
type Journey struct {
	Name    string   `json:"name"`
	Classes []string `json:"classes"` // of its steps, in order
}

// WriteClass is a class whose requests are read back after the load.
type WriteClass struct {
	Class string `json:"class"`
	// Counted says that a read-back counts copies, and so can find duplicates.
	Counted bool `json:"counted"`
}

// LoginUnneeded is the warning with which a run starts if no request needs its login.
const LoginUnneeded = "no request needs the login: each also worked without it, so a lost session cannot show"

// Login is a user's attempt to log in again. The logins before the load have no
// event, since a run begins only if all of them succeed.
type Login struct {
	User    int    `json:"user"`              // from 0
	Problem string `json:"problem,omitempty"` // the step and its answer, if the login failed
}

// Kind implements Event.
func (*Login) Kind() MarkKind { return "login" }

// Describe serves Mark.Describe.
func (e *Login) Describe() Description {
	if e.Problem == "" {
		return Description{}
	}
	return Description{Severity: Harmful, Text: "a login failed", Detail: e.Problem}
}

// LoginProbe is what the safe requests got when they were sent once without the
// login, before the load. With neither field set, no request needs the login.
type LoginProbe struct {
	// NeededBy is the first class that was found to need the login.
	NeededBy string `json:"needed_by,omitempty"`
	// Unknown are the classes that may need it: they are not safe to send, or their
	// answer did not tell.
	Unknown []string `json:"unknown,omitempty"`
}

// Kind implements Event.
func (*LoginProbe) Kind() MarkKind { return "login_probe" }

// Unneeded reports whether every request worked without the login.
func (p *LoginProbe) Unneeded() bool { return p.NeededBy == "" && len(p.Unknown) == 0 }

// SessionEnd is the end of one session of a user. Every user has at least one.
type SessionEnd struct {
	User   int           `json:"user"` // from 0
	Ending SessionEnding `json:"ending"`
	// Age is the time since the login, which may have been before the load.
	Age Micros `json:"age_us"`
	// Worked counts the session's requests that succeeded, and LastWorked is
	// when the last of them was due.
	Worked     int64  `json:"worked"`
	LastWorked Micros `json:"last_worked_us"`
	// Class and Status are those of the request that was turned away, if one was.
	Class  string `json:"class,omitempty"`
	Status int    `json:"status,omitempty"`
}

// Kind implements Event.
func (*SessionEnd) Kind() MarkKind { return "session_end" }

func (e *SessionEnd) since(origin Micros) Event {
	moved := *e
	moved.LastWorked = max(0, e.LastWorked-origin)
	return &moved
}

// Describe serves Mark.Describe.
func (e *SessionEnd) Describe() Description {
	if e.Ending != SessionLost {
		return Description{Severity: Minor}
	}
	return Description{
		Severity: Harmful,
		Text:     fmt.Sprintf("a user was turned away: %s got %d", e.Class, e.Status),
		Counts:   []Count{{SessionsLost, "", 1}},
	}
}

// SessionEnding says how a session ended.
type SessionEnding string

// The ways in which a session ends.
const (
	SessionKept    SessionEnding = "kept"    // it lasted until the user logged in again, or the load ended
	SessionLost    SessionEnding = "lost"    // it was turned away on a request that had worked in it, or as unknown
	SessionExpired SessionEnding = "expired" // it was turned away after the expiry that the server had announced
	SessionRefused SessionEnding = "refused" // it was turned away on a request that had worked only in other sessions
)

// ReadBacks counts the writes of one class that were read back as they should
// be, since the previous such event of that class and shard.
type ReadBacks struct {
	Class  string `json:"class"`
	Kept   int64  `json:"kept"`   // acknowledged, and stored once
	Absent int64  `json:"absent"` // not acknowledged, and not stored
	// Done and Total are this shard's progress through the writes of all classes.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Abandoned says why the rest of the class's writes are not read back.
	Abandoned string `json:"abandoned,omitempty"`
}

// Kind implements Event.
func (*ReadBacks) Kind() MarkKind { return "read_backs" }

// Describe serves Mark.Describe.
func (e *ReadBacks) Describe() Description {
	return Description{Counts: []Count{{WritesTotal, "kept", e.Kept}}}
}

// OddWrite is a write that ReadBacks does not count: it was lost, duplicated or
// stored in spite of failing, or its read-back failed.
type OddWrite struct {
	ID           string `json:"id"`
	Class        string `json:"class"`
	Due          Micros `json:"due_us"`
	Acknowledged bool   `json:"acknowledged"`
	Copies       int64  `json:"copies"`            // or Unknown
	Problem      string `json:"problem,omitempty"` // why Copies is Unknown
}

// Kind implements Event.
func (*OddWrite) Kind() MarkKind { return "odd_write" }

func (e *OddWrite) since(origin Micros) Event {
	moved := *e
	moved.Due -= origin
	return &moved
}

// Describe serves Mark.Describe.
func (e *OddWrite) Describe() Description {
	result := "recovered"
	switch {
	case e.Copies == Unknown:
		result = "unknown"
	case e.Copies > 1:
		result = "duplicated"
	case e.Copies == 0:
		result = "lost"
	}
	return Description{Counts: []Count{{WritesTotal, result, 1}}}
}

// Asset is what is known of a script, stylesheet or preload that a page named.
// It is marked when the asset first breaks, and again at the run's end.
type Asset struct {
	URL string `json:"url"` // without its query, and without its origin if that is the page's
	Key string `json:"key"` // a hash of the whole URL
	// Added says that the first version of its page did not name it, and Dropped
	// that the latest version of no page does.
	Added   bool `json:"added,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// Lazy says that no page needs it at once. A tab may load it later or never, and its URL may be a wrong guess.
	Lazy bool `json:"lazy,omitempty"`
	// Since is when the version that leads to it was first seen.
	Since Micros `json:"since_us,omitempty"`

	// The counts are of fetches. An unanswered one showed nothing either way.
	Good       int64 `json:"good"`
	Broken     int64 `json:"broken"`
	Unanswered int64 `json:"unanswered"`

	// Failed counts the unanswered fetches that would have failed a user too, and
	// Failure is what the first of them got.
	Failed      int64  `json:"failed,omitempty"`
	Failure     string `json:"failure,omitempty"`
	FirstFailed Micros `json:"first_failed_us,omitempty"`
	LastFailed  Micros `json:"last_failed_us,omitempty"`

	// These are set if any fetch found it broken.
	Problem      string  `json:"problem,omitempty"` // what the first of them got
	Refusal      Refusal `json:"refusal,omitempty"`
	FirstBroken  Micros  `json:"first_broken_us,omitempty"`
	LastBroken   Micros  `json:"last_broken_us,omitempty"`
	WorkedBefore bool    `json:"worked_before,omitempty"` // a good fetch came before the first
	WorkedAfter  bool    `json:"worked_after,omitempty"`  // and one after the last

	// Final says that this is the mark at the run's end. Doubt says why the last
	// fetch showed nothing, if it did not.
	Final bool   `json:"final,omitempty"`
	Doubt string `json:"doubt,omitempty"`
}

// Refusal is why a browser would not use an asset that is there.
type Refusal string

// The refusals.
const (
	WrongContent Refusal = "integrity"
	WrongType    Refusal = "type"
	NoCORS       Refusal = "cors"
)

// Kind implements Event.
func (*Asset) Kind() MarkKind { return "asset" }

func (e *Asset) since(origin Micros) Event {
	moved := *e
	for _, at := range []*Micros{
		&moved.Since, &moved.FirstFailed, &moved.LastFailed, &moved.FirstBroken, &moved.LastBroken,
	} {
		*at = max(0, *at-origin)
	}
	return &moved
}

// Describe serves Mark.Describe.
func (e *Asset) Describe() Description {
	if e.Final {
		return Description{Severity: Minor}
	}
	return Description{
		Severity: Harmful,
		Text:     "the asset " + e.URL + " broke",
		Detail:   e.Problem,
		Counts:   []Count{{AssetsBroken, "", 1}},
	}
}

// Pages sums up a shard's search for assets, after its last Asset event.
type Pages struct {
	Read     int64 `json:"read"`            // HTML responses that were searched
	TooLarge int64 `json:"too_large"`       // and those whose body could not be kept
	Assets   int   `json:"assets"`          // how many final Asset events there were
	Limit    int   `json:"limit,omitempty"` // the most assets that are followed, if the pages named more
	// OtherOrigins are some of the origins whose assets were not fetched.
	OtherOrigins []string `json:"other_origins,omitempty"`
	// Replaced is one of those on which a page replaced an asset, if there is one.
	Replaced string `json:"replaced,omitempty"`
	// LazyLimit is the most lazy assets that are followed, if there were more.
	LazyLimit int `json:"lazy_limit,omitempty"`
	// Unfollowed names some of the files that may load more than was found, each with the reason.
	Unfollowed []string `json:"unfollowed,omitempty"`
}

// Kind implements Event.
func (*Pages) Kind() MarkKind { return "pages" }

// LastFetches is the progress of the fetches of assets after the load.
type LastFetches struct {
	Begun int `json:"begun"`
	Total int `json:"total"`
}

// Kind implements Event.
func (*LastFetches) Kind() MarkKind { return "last_fetches" }
