package history

//nolint:gochecknoinits // so that an event is added in one file
func init() { register(&BaselineAnswer{}) }

// MaxBaselineAnswers is about how many turns a second have a BaselineAnswer at most. See Load.KeepsBaseline.
const MaxBaselineAnswers = 2000

// BaselineAnswer is what became of one request to Load.Against. It has the Seq, Step and Class of the target's record
// of the same turn. A class that must not go to a live service has none. Its mark is dated by the answer.
type BaselineAnswer struct {
	Seq    int64  `json:"seq"`
	Step   int    `json:"step,omitempty"`
	Class  string `json:"class"`
	Warmup bool   `json:"warmup,omitempty"`

	// These are as in a Record. The outcome is Unsent if all of the baseline's own slots were taken.
	Due     Micros   `json:"due_us"`
	Lag     Micros   `json:"lag_us"`
	Latency Micros   `json:"latency_us"`
	Outcome Outcome  `json:"outcome"`
	Reason  Reason   `json:"reason,omitempty"`
	Detail  string   `json:"detail,omitempty"`
	Status  int      `json:"status,omitempty"`
	Mode    ConnMode `json:"mode,omitempty"`
}

// Kind implements Event.
func (*BaselineAnswer) Kind() MarkKind { return "baseline_answer" }

func (e *BaselineAnswer) since(origin Micros) Event {
	moved := *e
	moved.Due -= origin
	return &moved
}

// KeepsBaseline reports whether the history keeps what Against answered in the turn with this Seq. It keeps every
// turn up to a rate of MaxBaselineAnswers, and above that an even sample, whatever the outcomes.
func (l *Load) KeepsBaseline(seq int64) bool {
	// Multiples of the golden ratio spread evenly, and keep no step with the mix or the shards.
	const goldenRatio = 0x9e3779b97f4a7c15
	return float64(uint64(seq)*goldenRatio>>11)/(1<<53)*l.RPS < MaxBaselineAnswers
}
