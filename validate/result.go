package validate

import "github.com/loadcheck/loadcheck/validate/history"

// Result is the judgement of one response.
type Result struct {
	Outcome history.Outcome
	Reason  history.Reason
	// Detail says what was expected and what came. It quotes the server at any
	// length, so whoever keeps it should cut it.
	Detail string

	Version, Instance string // cut to a length fit for a label
	Retries           int    // that the attempts header admits; -1 without one

	// VersionGuessed says that Version is a JSON field of the default name, which
	// may be the document's own version and not the service's.
	VersionGuessed bool

	Checked history.Checks // checks that applied, whether or not they held
	// TooLarge holds the checks that could not read the body: because of MaxBody,
	// or for a cause that a Warning has given.
	TooLarge history.Checks

	// Server is the Server header, if the outcome is HTTP or Request.KeepServer is set.
	Server string
	// Cache is the header by which a cache gave the response without asking the
	// application, as in "X-Cache: HIT". Stale says that its copy had expired.
	Cache string
	Stale bool
	// Warning says why bodies go unchecked, the first time that a Checker meets
	// each cause other than MaxBody. It may quote the server.
	Warning string
	// Body is the decoded body, if Request.KeepBody asked for it and it could be read.
	Body string
}

// fail keeps the first failure: checks run in their order of precedence.
func (r *Result) fail(reason history.Reason, detail string) {
	if r.Outcome == history.OK {
		r.Outcome = history.Invalid
		r.Reason, r.Detail = reason, detail
	}
}
