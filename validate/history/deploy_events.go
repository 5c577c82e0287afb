package history

//nolint:gochecknoinits // so that an event is added in one file
func init() { register(&VersionPoll{}, &Address{}, &OutputLine{}) }

// VersionPoll is one request to Load.VersionURL. Its mark is dated by the answer.
type VersionPoll struct {
	Due      Micros `json:"due_us"`
	Version  string `json:"version,omitempty"` // empty if the poll failed or found none
	Instance string `json:"instance,omitempty"`
	Problem  string `json:"problem,omitempty"` // why there is no version
	Cache    string `json:"cache,omitempty"`   // as in a Record
}

// Kind implements Event.
func (*VersionPoll) Kind() MarkKind { return "version_poll" }

func (e *VersionPoll) since(origin Micros) Event {
	moved := *e
	moved.Due -= origin
	return &moved
}

// Address says, at the run's end, how one address of a name was used. Only
// names with several addresses have these.
type Address struct {
	Name      string `json:"name"`    // host:port
	Address   string `json:"address"` // ip:port
	Connected int64  `json:"connected"`
	// Skipped counts the times that it refused or was unreachable, and the next
	// address was tried.
	Skipped int64 `json:"skipped"`
}

// Kind implements Event.
func (*Address) Kind() MarkKind { return "address" }

// OutputLine is a line that the deploy command or a followed command printed.
// The line itself is the mark's Text.
type OutputLine struct {
	// Follow is the command's position in Criteria.Follows, from 1. It is zero
	// for the deploy command.
	Follow int `json:"follow,omitempty"`
	// Printed is when the line came. Its mark may be later, since in a flood
	// lines are held back until it is known whether they are near a failure.
	Printed Micros `json:"printed_us"`
	// Dropped counts the lines before this one that a flood left no room for.
	Dropped int64 `json:"dropped,omitempty"`
}

// Kind implements Event.
func (*OutputLine) Kind() MarkKind { return "output_line" }

func (e *OutputLine) since(origin Micros) Event {
	moved := *e
	moved.Printed -= origin
	return &moved
}
