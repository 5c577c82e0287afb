package result

// Sessions says whether the run's users stayed logged in.
type Sessions struct {
	Users int64 `json:"users"`
	// Lost counts sessions, so a user who is logged out twice counts twice.
	Lost int64 `json:"lost"`
	// Logins counts those after the first of each user, with the failed ones.
	Logins       int64 `json:"logins"`
	LoginsFailed int64 `json:"logins_failed"`
}

// Journeys counts the requests of the mix that have steps.
type Journeys struct {
	Started   int64 `json:"started"`
	Completed int64 `json:"completed"` // every step was OK
	Broken    int64 `json:"broken"`    // a step failed
}

// Writes says what reading the writes back found. A write is in at most one of
// Kept, Lost, Duplicated, Recovered and Unknown. One that failed and was not
// stored is in none.
type Writes struct {
	Acknowledged int64 `json:"acknowledged"`
	Kept         int64 `json:"kept"`       // acknowledged, and stored once
	Lost         int64 `json:"lost"`       // acknowledged, and not stored
	Duplicated   int64 `json:"duplicated"` // stored more than once
	Recovered    int64 `json:"recovered"`  // failed for the client, yet stored once
	Unknown      int64 `json:"unknown"`    // could not be read back

	// The lists hold request ids in order of due time, and stop at 1,000.
	LostIDs       []string `json:"lost_ids"`
	DuplicatedIDs []string `json:"duplicated_ids"`
}

// Assets counts the distinct URLs of the scripts, stylesheets and preloads that
// the run's pages named.
type Assets struct {
	Checked int64 `json:"checked"`
	Broken  int64 `json:"broken"`
	// BrokenURLs are in the order that they broke, without their queries.
	BrokenURLs []string `json:"broken_urls"`
}

// The kinds of Event that tell of users.
const (
	EventSession EventKind = "session"
	EventJourney EventKind = "journey"
	EventWrite   EventKind = "write"
	EventAsset   EventKind = "asset"
)
