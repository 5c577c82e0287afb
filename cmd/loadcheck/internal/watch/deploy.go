// Package watch is what "loadcheck watch" does with its verdicts: it keeps them in a folder, serves them, and passes
// them to a command.
package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// running is the verdict of a deploy that has yet to be judged.
const running result.Verdict = "running"

// deploy is one entry of /deploys.
type deploy struct {
	ID        string         `json:"id"` // the name of its folder
	StartTime time.Time      `json:"start_time"`
	From      string         `json:"from"`
	To        string         `json:"to"`
	Sign      history.Trait  `json:"sign"`
	Verdict   result.Verdict `json:"verdict"`
	Headline  string         `json:"headline"`
	// Report is the path of its page, if that was saved.
	Report string `json:"report"`

	// These are null until they are known.
	AddedErrors *int64   `json:"added_errors"`
	RolloutMS   *float64 `json:"rollout_ms"` // until the last change or trouble
	// The latency is that of the busiest class, once the service had settled.
	P50 *float64 `json:"p50_ms"`
	P90 *float64 `json:"p90_ms"`
}

func (d *deploy) setRollout(r loadcheck.Rollout) {
	d.StartTime, d.From, d.To, d.Sign = r.Began.UTC().Truncate(time.Millisecond), r.From, r.To, r.Sign
}

// setResult takes what a run came to. The summary may be nil only with an error.
func (d *deploy) setResult(s *result.Summary, err error) {
	if s == nil {
		d.Verdict, d.Headline = result.Inconclusive, "the deploy could not be judged: "+err.Error()
		return
	}
	d.Verdict, d.Headline, d.AddedErrors = s.Verdict, s.Headline, new(s.AddedErrors())
	if err == nil {
		d.Report = "deploys/" + d.ID + "/" + reportFile
	}
	if s.Change != nil && s.Complete {
		d.RolloutMS = inMillis(new(s.Change.End - s.Change.Start))
	}
	var busiest result.Side
	for _, declared := range s.Start.Load.Classes {
		if class := s.Classes[declared.Name]; class != nil && class.Baseline != nil {
			if after := class.Baseline.After; after.Samples > busiest.Samples {
				busiest = after
			}
		}
	}
	d.P50, d.P90 = inMillis(busiest.Latency.P50), inMillis(busiest.Latency.P90)
}

func inMillis(m *result.Millis) *float64 {
	if m == nil {
		return nil
	}
	return new(float64(time.Duration(*m).Microseconds()) / 1000)
}

// brings reports whether the deploy is to a version, or to an image with that tag.
func (d *deploy) brings(version string) bool {
	hasTag := func(image string) bool { return strings.HasSuffix(strings.TrimSuffix(image, ","), ":"+version) }
	return verdict.SameVersion(d.To, safetext.Label(version)) ||
		d.Sign == history.TraitRollout && slices.ContainsFunc(strings.Fields(d.To), hasTag)
}

// change says in a few words what the deploy changed.
func (d *deploy) change() string {
	what := map[history.Trait]string{history.TraitInstance: "restart", history.TraitAssets: "new assets"}[d.Sign]
	switch {
	case d.From != d.To:
		return cmp.Or(d.From, "unknown") + " → " + d.To
	case d.To != "" && what != "":
		return d.To + ", " + what
	default:
		return cmp.Or(d.To, what, "deploy")
	}
}

// incident is trouble that no deploy accounts for.
type incident struct {
	StartTime time.Time `json:"start_time"`
	EndTime   time.Time `json:"end_time"`
	What      string    `json:"what"`
}
