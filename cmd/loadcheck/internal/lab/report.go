package lab

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Report is all that the lab measured. Its JSON form is the --json output.
// Text in it may come from an experiment file or a proxy, so whoever shows it
// must escape it.
type Report struct {
	Schema int    `json:"schema"`
	Tool   string `json:"tool"` // the version of loadcheck
	Quick  bool   `json:"quick"`
	Repeat int    `json:"repeat"`
	// Verdict is about the findings, not about the deploys, many of which are
	// meant to fail.
	Verdict result.Verdict `json:"verdict"`
	Results []*Result      `json:"experiments"`
	Skipped []Skipped      `json:"skipped"`
	// Warnings name what the lab made and could not remove.
	Warnings []string `json:"warnings"`
}

// Skipped is an experiment that was not run.
type Skipped struct {
	Name string `json:"name"`
	// Missing has a sentence for each program that it lacks, with how to install it.
	Missing []string `json:"missing"`
}

// Result is what one experiment measured.
type Result struct {
	Name         string    `json:"name"`
	Title        string    `json:"title"`
	Proxy        string    `json:"proxy"`
	ProxyVersion string    `json:"proxy_version"`
	Programs     []Program `json:"programs"` // the proxy is among them

	Finding string `json:"finding"` // what the experiment is there to show
	// Verdict is inconclusive if a run has an error or did not take place, and
	// otherwise says whether every check held.
	Verdict result.Verdict `json:"verdict"`
	Checks  []Check        `json:"checks"`

	Columns []Figure `json:"columns"`
	Rows    []Row    `json:"rows"`  // one for each case, and for each case's rollback
	Total   Row      `json:"total"` // every run but the rollbacks
	// Published holds others' figures, to be read beside Total's Overall.
	Published     map[Figure]float64 `json:"published,omitempty"`
	PublishedNote string             `json:"published_note,omitempty"`

	Trials []*Trial `json:"runs"`
}

// Row sums up the runs of one case, but for those with an error.
type Row struct {
	Case     string                 `json:"case"`
	Runs     int                    `json:"runs"`
	Verdicts map[result.Verdict]int `json:"verdicts"`
	Cells    map[Figure]*Cell       `json:"figures"` // nil where no run measured it

	Outcome Outcome `json:"outcome,omitempty"` // empty for a total
	Why     string  `json:"why,omitempty"`     // what was lost, or what is not known

	Title  string   `json:"-"`
	Recipe Recipe   `json:"-"`
	Client string   `json:"-"` // how its load was sent
	Trials []*Trial `json:"-"`
}

// Cell is one figure over repeats. Times are in seconds.
type Cell struct {
	Runs    int     `json:"runs"` // that measured it
	Median  float64 `json:"median"`
	Min     float64 `json:"min"`
	Max     float64 `json:"max"`
	Overall float64 `json:"overall"` // the sum of counts, or the median of times
}

// Check is one condition of a finding, judged on the runs' Overall.
type Check struct {
	Case  string   `json:"case"` // empty for all cases together
	Expr  string   `json:"expr"`
	Value *float64 `json:"value"`
	Held  bool     `json:"held"`
}

// Trial is one run under load.
type Trial struct {
	Experiment string `json:"-"`
	Case       string `json:"case"`
	Repeat     int    `json:"repeat"` // from 1; also the seed
	Rollback   bool   `json:"rollback"`
	// Error says why the run proves nothing. It is then left out of all figures.
	Error string `json:"error,omitempty"`
	Log   string `json:"log,omitempty"` // the path of its log, if that was kept
	// RanTwice counts, by method, the requests that the backends started more
	// than once. It comes from their log alone, not from the analysis.
	RanTwice map[string]int64 `json:"ran_twice"`
	// Served counts the requests that the servers' logs show as answered.
	Served int64 `json:"served"`
	// NotDeployed says that a version was installed, and never answered.
	NotDeployed bool `json:"not_deployed"`

	Summary *result.Summary `json:"summary"` // may be nil if there is an Error
	Plot    *report.Plot    `json:"-"`       // nil if Summary is
}

// Label names the trial's row.
func (t *Trial) Label() string {
	if t.Rollback {
		return t.Case + ", rollback"
	}
	return t.Case
}

func measure(f Figure, trials []*Trial) *Cell {
	var values stats.Float64Data
	for _, t := range trials {
		if value, known := f.read(t); known {
			values = append(values, value)
		}
	}
	median, err := values.Median()
	if err != nil {
		return nil
	}
	cell := &Cell{Runs: len(values), Median: median, Overall: median, Min: slices.Min(values), Max: slices.Max(values)}
	if !f.isTime() {
		cell.Overall, _ = values.Sum() // there are values
	}
	return cell
}

// tally fills in the figures and the verdict from r.Trials.
func (r *Result) tally(e *Experiment, repeat int) {
	var deploys []*Trial
	for _, c := range e.Cases {
		runs := r.validTrials(c.Name, false)
		deploys = append(deploys, runs...)
		recipe, _ := e.recipe(c.Setup, c.Setup.Deploy) // it rendered when the file was read
		client := c.Setup.describeClient()
		r.addRow(runs, c.Expect, cmp.Or(c.Title, e.Title), recipe, client)
		if e.Rollback != nil {
			recipe, _ = e.recipe(c.Setup, e.Rollback.Deploy)
			r.addRow(r.validTrials(c.Name, true), e.Rollback.Expect, "Roll back after the failure", recipe, client)
		}
	}
	r.Total = r.row("all runs", deploys)

	r.Verdict = result.Pass
	anyError := slices.ContainsFunc(r.Trials, func(t *Trial) bool { return t.Error != "" })
	if anyError || len(deploys) < repeat*len(e.Cases) {
		// The missing runs might have been the ones to meet a condition.
		r.Verdict = result.Inconclusive
		r.Checks = []Check{}
		return
	}
	for _, c := range e.Expect {
		r.Checks = append(r.Checks, c.check("", deploys))
	}
	if slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.Held }) {
		r.Verdict = result.Fail
	}
}

// validTrials returns the runs of a case that have no error.
func (r *Result) validTrials(name string, rollback bool) []*Trial {
	return slices.DeleteFunc(slices.Clone(r.Trials), func(t *Trial) bool {
		return t.Error != "" || t.Case != name || t.Rollback != rollback
	})
}

func (r *Result) addRow(trials []*Trial, expect []condition, title string, recipe Recipe, client string) {
	if len(trials) == 0 {
		return
	}
	row := r.row(trials[0].Label(), trials)
	row.Title = title
	row.Recipe = recipe
	row.Client = client
	incomplete := slices.ContainsFunc(r.Trials, func(t *Trial) bool { return t.Error != "" && t.Label() == row.Case })
	row.Outcome, row.Why = judgeOutcome(trials, incomplete)
	r.Rows = append(r.Rows, row)
	for _, c := range expect {
		r.Checks = append(r.Checks, c.check(row.Case, trials))
	}
}

func (r *Result) row(label string, trials []*Trial) Row {
	row := Row{
		Case: label, Runs: len(trials), Trials: trials, Verdicts: map[result.Verdict]int{}, Cells: map[Figure]*Cell{},
	}
	for _, t := range trials {
		row.Verdicts[t.Summary.Verdict]++
	}
	for _, f := range r.Columns {
		row.Cells[f] = measure(f, trials)
	}
	return row
}

// Outcome is what a case's rollout did to its users.
type Outcome string

// The outcomes.
const (
	LostNothing   Outcome = "lost_nothing"
	LostSomething Outcome = "lost_something"
	NotKnown      Outcome = "not_known" // nothing was seen to be lost, but the runs do not prove it
)

// losses are the figures that count harm, with how to say each.
var losses = []struct {
	figure       Figure
	noun, phrase string
}{
	{"unstable", "run", "never became stable"},
	{"errors", "request", "failed"},
	{"executed_twice", "request", "ran twice"},
	{"writes_duplicated", "write", "got stored twice"},
	{"writes_lost", "write", "got lost"},
	{"streams_cut", "stream", "got cut"},
	{"messages_missed", "message", "never came"},
}

// judgeOutcome returns the outcome of a case's valid runs, and why. If incomplete,
// the case had other runs that ended in an error.
func judgeOutcome(trials []*Trial, incomplete bool) (Outcome, string) {
	if lost := describeLosses(trials); lost != "" {
		return LostSomething, lost
	}
	withVerdict := func(result result.Verdict) int {
		return slices.IndexFunc(trials, func(t *Trial) bool { return t.Summary.Verdict == result })
	}
	if i := withVerdict(result.Fail); i >= 0 {
		return LostSomething, trials[i].Summary.Headline
	}
	if slices.ContainsFunc(trials, func(t *Trial) bool { return t.NotDeployed }) {
		return NotKnown, "nothing was deployed: the new version never answered"
	}
	if i := withVerdict(result.Inconclusive); i >= 0 {
		return NotKnown, trials[i].Summary.Headline
	}
	if incomplete {
		return NotKnown, "a run ended in an error"
	}
	return LostNothing, describeKept(trials)
}

// describeKept names all that the runs put at risk, and did not lose.
func describeKept(trials []*Trial) string {
	var streams, writes int64
	for _, t := range trials {
		if s := t.Summary.Streams; s != nil {
			streams += s.Opened
		}
		if w := t.Summary.Writes; w != nil {
			writes += w.Acknowledged
		}
	}
	phrases := []string{"none of " + human.Plural(total("requests", trials), "request") + " failed or ran twice"}
	if streams > 0 {
		phrases = append(phrases, fmt.Sprintf("none of %s got cut (%s closed in good order)",
			human.Plural(streams, "stream"), human.Count(total("streams_closed", trials))))
	}
	if writes > 0 {
		phrases = append(phrases, "none of "+human.Plural(writes, "write")+" got lost")
	}
	return human.List(phrases)
}

func (row Row) isRollback() bool { return len(row.Trials) > 0 && row.Trials[0].Rollback }

func describeLosses(trials []*Trial) string {
	var phrases []string
	for _, loss := range losses {
		count := total(loss.figure, trials)
		if count == 0 {
			continue
		}
		phrase := fmt.Sprint(human.Plural(count, loss.noun), " ", loss.phrase)
		if loss.figure == "unstable" && slices.ContainsFunc(trials, keptRestarting) {
			phrase += " (a crash loop)"
		}
		phrases = append(phrases, phrase)
	}
	return human.List(phrases)
}

// keptRestarting reports whether new instances went on appearing after the deploy.
func keptRestarting(t *Trial) bool {
	restarts, deploy := t.Summary.Restarts, t.Summary.Deploy
	return len(restarts) > 1 && deploy != nil && deploy.End != nil && restarts[len(restarts)-2] > *deploy.End
}

// total adds up a count over the runs that measured it.
func total(f Figure, trials []*Trial) int64 {
	if cell := measure(f, trials); cell != nil {
		return int64(cell.Overall)
	}
	return 0
}
