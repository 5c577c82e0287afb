package answers

import "math"

// Something that the baseline always showed may yet be optional, and only rarely absent. The odds against that are
// how much better the answers since are foretold by "it has changed" than by the one rate of absence that best fits
// the whole run. Such odds are an e-process (Wasserman, Ramdas and Balakrishnan's universal inference): if nothing has
// changed, the chance that a forecaster's ever reach x is at most 1/x, however often one looks.
const (
	// A run has many fields, and optional ones are common. An answer is seldom wholly different by chance.
	oddsToProveField = 20_000
	oddsToProveWhole = 100
	// From these odds on, the run waits for more answers.
	oddsToSuspect = 20
	// A run that ends at these odds cannot pass.
	oddsToDoubt = 2000
)

// count is how many answers broke a rule, and how many kept it.
type count struct{ broke, kept float64 }

func (c *count) add(broke bool) {
	if broke {
		c.broke++
	} else {
		c.kept++
	}
}

// bestFit returns the log of the counts' likelihood at the rate that makes it highest.
func (c count) bestFit() (likelihood float64) {
	for _, n := range [...]float64{c.broke, c.kept} {
		if n > 0 {
			likelihood += n * math.Log(n/(c.broke+c.kept))
		}
	}
	return likelihood
}

// forecaster foretells each answer from the earlier ones of its group, by Krichevsky and Trofimov's estimator.
type forecaster[Group comparable] struct {
	groups     map[Group]count
	likelihood float64 // a log
}

func (f *forecaster[Group]) add(group Group, broke bool) {
	if f.groups == nil {
		f.groups = map[Group]count{}
	}
	c := f.groups[group]
	alike := c.kept
	if broke {
		alike = c.broke
	}
	f.likelihood += math.Log((alike + 0.5) / (c.broke + c.kept + 1))
	c.add(broke)
	f.groups[group] = c
}

// alwaysBroke reports whether some group broke the rule in each of at least so many answers.
func (f *forecaster[Group]) alwaysBroke(least float64) bool {
	for _, c := range f.groups {
		if c.kept == 0 && c.broke >= least {
			return true
		}
	}
	return false
}

// evidence weighs the answers that followed a baseline in which a rule always held.
type evidence struct {
	baseline float64
	since    count
	run      float64 // how many of the latest answers broke it

	// A change may show in a share of all answers, for a stretch of time, or in one version or replica.
	overall               forecaster[struct{}]
	byPrevious            forecaster[bool]
	byVersion, byInstance forecaster[label]

	odds, highestOdds float64
}

func (e *evidence) add(a *answer, broke bool) {
	e.overall.add(struct{}{}, broke)
	e.byPrevious.add(e.run > 0, broke)
	e.byVersion.add(a.version, broke)
	e.byInstance.add(a.instance, broke)
	e.since.add(broke)
	if e.run++; !broke {
		e.run = 0
	}
	changed := max(e.overall.likelihood, e.byPrevious.likelihood, e.byVersion.likelihood, e.byInstance.likelihood)
	e.odds = math.Exp(changed - count{e.since.broke, e.since.kept + e.baseline}.bestFit())
	e.highestOdds = max(e.highestOdds, e.odds)
}

// isAlwaysBroken reports whether at least so many answers broke the rule without exception: the latest ones, or all
// those of a version or a replica.
func (e *evidence) isAlwaysBroken(least float64) bool {
	return e.run >= least || e.byVersion.alwaysBroke(least) || e.byInstance.alwaysBroke(least)
}
