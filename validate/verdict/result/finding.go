package result

import "slices"

// Finding is one thing that a run has to say.
type Finding struct {
	// Kind names it for programs and tests. It stays the same when the text is reworded.
	Kind  Kind  `json:"kind"`
	Level Level `json:"level"`
	// Text has no capital and no full stop. It may quote the server.
	Text string `json:"text"`
	// Next says what to do about it, in whole sentences. For what was not checked, it is the flag
	// that would check it.
	Next string `json:"next"`
	// Fix is a strategic merge patch, in YAML, that makes the change which Next speaks of.
	Fix string `json:"fix,omitempty"`
	// Evidence is set for a failure that can be dated.
	Evidence *Evidence `json:"evidence,omitempty"`
}

// Evidence says when some harm began, and gives an example of it.
type Evidence struct {
	At     Millis   `json:"at_ms"`
	Time   Instant  `json:"time"`
	ID     string   `json:"id,omitempty"` // of a request
	Detail string   `json:"detail,omitempty"`
	Output *Excerpt `json:"output,omitempty"`
}

// WithNext returns a copy of the finding with a next step.
func (f Finding) WithNext(next string) *Finding {
	f.Next = next
	return &f
}

// At returns a copy of the finding at a level.
func (f Finding) At(level Level) Finding {
	f.Level = level
	return f
}

// IsAboutFailedRequests reports whether the finding is the one that tells of the run's failed requests.
func (f Finding) IsAboutFailedRequests() bool {
	return f.Kind == KindFailed || f.Kind == KindIdleCloses || f.Kind == KindErrorsRose
}

// Kind is the stable name of a Finding, such as "rolled_back".
type Kind string

// The kinds that an output treats apart. Each checker names its other kinds where it finds them.
const (
	KindFailed              Kind = "requests_failed"
	KindIdleCloses          Kind = "idle_closes"
	KindErrorsRose          Kind = "errors_rose"
	KindBackground          Kind = "background_errors"
	KindBaselineTooShort    Kind = "baseline_too_short"
	KindRepaired            Kind = "repaired"
	KindDemo                Kind = "demo"
	KindVersionUnchanged    Kind = "version_unchanged"
	KindStabilityUnverified Kind = "stability_unverified"
)

// Level says what a Finding means for the verdict.
type Level string

// The levels, from the most severe.
const (
	LevelFail         Level = "fail"
	LevelInconclusive Level = "inconclusive" // evidence that a pass needs is missing
	LevelWarning      Level = "warning"      // neither harm nor missing evidence
	LevelUnchecked    Level = "unchecked"    // the run did not look at it
	LevelCaveat       Level = "caveat"       // how finely the run looked
	LevelProved       Level = "proved"
)

// Find returns the run's first finding of a kind, at any level, or nil.
func (s *Summary) Find(kind Kind) *Finding {
	for _, f := range slices.Concat(s.Findings, s.Scope) {
		if f.Kind == kind {
			return &f
		}
	}
	return nil
}
