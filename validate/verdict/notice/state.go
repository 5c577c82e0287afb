package notice

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// IsMixed reports whether what was there before the deploy still answers beside what came with it.
func (d *Detector) IsMixed(traits ...history.Trait) bool {
	for key, p := range d.populations {
		if slices.Contains(traits, key.Trait) && p.isMixed(d.elapsed+d.now, d.quiet) {
			return true
		}
	}
	return false
}

// MixedUntil returns when what was there before the deploy last answered, among the traits that are mixed, or zero.
func (d *Detector) MixedUntil(traits ...history.Trait) (until time.Duration) {
	for key, p := range d.populations {
		if slices.Contains(traits, key.Trait) && p.isMixed(d.elapsed+d.now, d.quiet) {
			until = max(until, p.latestOld().last-d.elapsed)
		}
	}
	return until
}

// IsChanging reports whether anything new has answered lately.
func (d *Detector) IsChanging() bool { return d.hasArrivalSince(d.elapsed + d.now - d.quiet) }

func (d *Detector) hasArrivalSince(clock time.Duration) bool {
	for _, p := range d.populations {
		if p.arrived >= clock {
			return true
		}
	}
	return false
}

// Versions returns those that are answering, in order of their names.
func (d *Detector) Versions() (names []string) {
	if p := d.versions(); p != nil {
		for name, v := range p.values {
			if !p.isGone(v, d.elapsed+d.now, d.quiet) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Trouble returns the grave trouble that has not ended, or nil, and whether no deploy accounts for it.
func (d *Detector) Trouble() (trouble *Trouble, isIncident bool) {
	if t := d.trouble.failing.join(d.trouble.harm); t != nil && t.Grave {
		return t, d.isIncident(t)
	}
	return nil, false
}

// HasAnswered reports whether the service ever has.
func (d *Detector) HasAnswered() bool { return len(d.sources) > 0 }

// IsFailing reports whether many of the latest requests failed, whether or not that is usual.
func (d *Detector) IsFailing() bool { return d.trouble.isFailing(d.known(), d.quiet) }

// IsBlind reports whether the service answers, but shows nothing by which a deploy could be noticed.
func (d *Detector) IsBlind() bool {
	const enough = 2 * firstLook
	for _, src := range d.sources {
		if d.elapsed+d.now >= src.first+enough {
			return len(d.populations) == 0
		}
	}
	return false
}
