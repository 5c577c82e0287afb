package answers

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/loadcheck/loadcheck/validate/history"
)

// bodyPath is the path of a change to what the body is. No field has it, so allowing it allows no field to change.
const bodyPath = "(body)"

// maxForms is how many forms a baseline may have for another to be a surprise.
const maxForms = 4

// change is something that was always true of a baseline, and not of every answer since.
type change struct {
	class, path   string
	before, after string
	isWhole       bool // it is of the answer as a whole
	proved        bool
	odds          float64 // at the latest answer

	seenBefore, seenSince, broke int
	first, last                  time.Duration
	version                      string // of all the answers that broke it, if they had one
}

// comparison is a series' baseline, and its answers since.
type comparison struct {
	*series
	before, since []answer
}

func (c comparison) changes() (found []change) {
	if whole, differs := c.ofWhole(); differs {
		found = append(found, whole)
	}
	stride := clumping(c.before)
	for _, position := range slices.Sorted(maps.Keys(c.paths)) {
		if field, differs := c.ofField(position, stride); differs {
			found = append(found, field)
		}
	}
	return found
}

// weigh applies a rule to every so many of the answers since the baseline, and counts them all in the change.
func (c comparison) weigh(found *change, stride int, rule func(*answer) (applies, broke bool)) *evidence {
	found.class = c.class
	e := &evidence{baseline: float64(found.seenBefore / stride)}
	for i := range c.since {
		a := &c.since[i]
		applies, broke := rule(a)
		if !applies {
			continue
		}
		if found.seenSince%stride == 0 {
			e.add(a, broke)
		}
		found.seenSince++
		if !broke {
			continue
		}
		if found.broke == 0 {
			found.first, found.version = a.at, a.version.Value()
		} else if found.version != a.version.Value() {
			found.version = ""
		}
		found.broke++
		found.last = a.at
	}
	found.odds = e.odds
	return e
}

// ofWhole looks for answers of a form that the baseline never had.
func (c comparison) ofWhole() (change, bool) {
	var usual []form
	for _, a := range c.before {
		if f := a.form.Value(); !slices.Contains(usual, f) && len(usual) <= maxForms {
			usual = append(usual, f)
		}
	}
	wasContent := slices.ContainsFunc(usual, form.isContent)
	found := change{path: bodyPath, isWhole: true, seenBefore: len(c.before), before: describeForms(usual)}
	e := c.weigh(&found, 1, func(a *answer) (applies, broke bool) {
		f := a.form.Value()
		switch {
		case slices.Contains(usual, f):
		case f.isPlaceholder():
			broke = true
		case len(usual) <= maxForms:
			// A placeholder that gives way is a repair, and nothing is known of other bodies.
			broke = wasContent || f.isPage() && !usual[0].isPlaceholder()
		}
		if broke && found.after == "" {
			found.after = f.describe()
			if f.isPage() && slices.ContainsFunc(usual, form.isPage) {
				found.after = "a wholly different page"
			}
		}
		return true, broke
	})
	found.proved = e.highestOdds >= oddsToProveWhole
	return found, found.broke > 0
}

func (f form) isPage() bool { return f.body == history.BodyPage }

func (f form) isContent() bool { return f.isPage() || f.body == history.BodyJSON }

func (f form) isPlaceholder() bool {
	return f.body == history.BodyMaintenance || f.body == history.BodyDefaultPage
}

func (f form) describe() string {
	switch f.body {
	case history.BodyJSON:
		return "JSON"
	case history.BodyPage:
		return "a page"
	case history.BodyMaintenance:
		return "a maintenance page"
	case history.BodyDefaultPage:
		return "a web server's default page"
	case history.BodyEmpty:
		return "empty"
	default:
		return "neither JSON nor HTML"
	}
}

func describeForms(forms []form) string {
	var texts []string
	for _, f := range forms {
		texts = append(texts, f.describe())
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(texts))), " or ")
}

// ofField looks for answers in which a field that was always there has none of the types that it had.
func (c comparison) ofField(position, stride int) (change, bool) {
	found := change{path: c.paths[position]}
	var usual, instead history.Types
	for _, a := range c.before {
		if types := a.fields.Value().At(position); types != 0 {
			usual |= types
			found.seenBefore++
		}
	}
	addedAt, wasAdded := c.added[position]
	isOptional := usual&history.TypeMissing != 0 || wasAdded && addedAt > c.before[0].at
	if isOptional || found.seenBefore < history.MinSightings {
		return found, false
	}
	allowed := usual
	if usual == history.TypeNull { // its type was never seen
		allowed = ^history.TypeMissing
	}
	if usual&history.TypeEmptyList != 0 {
		allowed |= history.TypeList
	}
	stride = min(stride, found.seenBefore/history.MinSightings)
	e := c.weigh(&found, stride, func(a *answer) (applies, broke bool) {
		types := a.fields.Value().At(position)
		if types&allowed == 0 {
			instead |= types
		}
		return types != 0, types&allowed == 0
	})
	found.before, found.after = usual.String(), instead.String()
	found.proved = e.highestOdds >= oddsToProveField
	if instead == history.TypeEmptyList && usual&history.TypeList != 0 { // lists do run empty now and then
		found.proved = found.proved && e.isAlwaysBroken(history.MinSightings)
		if !e.isAlwaysBroken(1) {
			found.odds = 0
		}
	}
	return found, found.broke > 0
}

// clumping returns how many answers in a row count as one. Those that come from a cache, or that show data which
// changes slowly, are no independent draws, and their shape changes less often than its variety would have it.
func clumping(answers []answer) int {
	const least = 3 // below this, chance explains it
	counts, changes := map[unique.Handle[history.Fields]]float64{}, 0.0
	for i, a := range answers {
		counts[a.fields]++
		if i > 0 && a.fields != answers[i-1].fields {
			changes++
		}
	}
	n := float64(len(answers))
	squares := 0.0
	for _, count := range counts {
		squares += count * count
	}
	if ratio := (n - squares/n) / max(changes, 1); ratio >= least {
		return int(math.Ceil(ratio))
	}
	return 1
}
