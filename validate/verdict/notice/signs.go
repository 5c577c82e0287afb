package notice

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
)

// trait names a population.
type trait struct {
	history.Trait
	where string
}

// source is a class of requests or a kind of event. Two may reach different services.
type source struct {
	first   time.Duration // sighting, or answer without one
	version string        // the latest
}

// sign is a value whose coming shows a deploy.
type sign struct {
	trait
	*value
	replaces string // the version that its source last showed
	// isHurried says that another had only just come, as when the value is really a timestamp.
	isHurried bool
}

func (d *Detector) see(from string, at time.Duration, isPick bool, sightings ...history.Sighting) {
	at += d.elapsed
	if d.sources[from] == nil {
		d.sources[from] = &source{first: at}
	}
	src := d.sources[from]
	for _, s := range sightings {
		key := trait{s.Trait, s.Where}
		// A cluster says when it rolls out, so a new instance is otherwise only a restart or a scale-up.
		isMoot := s.Trait == history.TraitInstance && d.start.Criteria.Kube != ""
		if s.Value == "" || isMoot || d.populations[key] == nil && len(d.populations) == maxPopulations {
			continue
		}
		if d.populations[key] == nil {
			d.populations[key] = &population{values: map[string]*value{}}
		}
		isHurried := at-d.populations[key].arrived < 2*firstLook
		unknown := d.populations[key].add(s.Value, at, isPick, d.quiet)
		if unknown != nil && s.Sure && at >= src.first+firstLook && d.sure == nil {
			d.sure = &sign{key, unknown, src.version, isHurried}
		}
		if s.Trait == history.TraitVersion {
			src.version = s.Value
		}
	}
}

// findSign returns the sign of a deploy other than the one in hand, or nil.
func (d *Detector) findSign(trouble *Trouble) *sign {
	found := cmp.Or(d.sure, d.expected())
	d.sure = nil
	if d.deploy != nil {
		return d.followDeploy(found)
	}
	clock := d.elapsed + d.now
	d.followAftermath(clock)
	for _, key := range d.traits() {
		var v *value
		if p := d.populations[key]; d.restlessUntil > 0 && key.Trait == history.TraitInstance {
			v = p.newcomer(clock, d.quiet)
		} else {
			v = cmp.Or(p.newcomer(clock, 0), p.influx())
		}
		if v != nil && (found == nil || v.at < found.at) {
			found = &sign{trait: key, value: v}
		}
	}
	return cmp.Or(found, d.restartIn(trouble))
}

// restartIn finds an instance that came with grave trouble, or with others that led up to it. That asks for less proof,
// since it may not answer for long.
func (d *Detector) restartIn(t *Trouble) (found *sign) {
	key := trait{Trait: history.TraitInstance}
	p := d.populations[key]
	if p == nil || t == nil || !t.Grave || d.restlessUntil > 0 {
		return nil
	}
	since := d.elapsed + t.From
	for _, v := range slices.Backward(p.arrivals) {
		if v.at < since-d.quiet {
			break
		}
		if since = min(since, v.at); p.isUnexpected(v) {
			found = &sign{trait: key, value: v}
		}
	}
	return found
}

// followAftermath keeps a deploy that did not come to rest from being noticed again: in the rest of its rollout, or in
// each turn of its crash loop.
func (d *Detector) followAftermath(clock time.Duration) {
	if d.restlessUntil == 0 {
		return
	}
	isRolling := d.IsMixed(history.TraitVersion) ||
		d.versions() == nil && d.IsMixed(history.TraitInstance) && d.IsChanging()
	if clock > d.restlessUntil || !isRolling && !d.IsChanging() {
		d.restlessUntil = 0
	}
	switch instances := d.populations[trait{Trait: history.TraitInstance}]; {
	case instances == nil:
	case isRolling:
		instances.accept()
	case d.restlessUntil == 0:
		instances.dropBrief(d.quiet / 2)
	}
}

// traits has the versions first, since they say the most.
func (d *Detector) traits() []trait {
	return slices.SortedFunc(maps.Keys(d.populations), func(a, b trait) int {
		return cmp.Or(cmp.Compare(b.Trait, a.Trait), cmp.Compare(a.where, b.where))
	})
}

// expected finds a deploy that was under way at the start: the expected version answers, and so has another.
func (d *Detector) expected() *sign {
	key := trait{Trait: history.TraitVersion}
	p, name := d.populations[key], d.start.Criteria.ExpectVersion
	if p == nil || name == "" || len(p.values) < 2 || d.deploy != nil {
		return nil
	}
	for _, v := range p.values {
		if timeline.SameVersion(v.name, name) {
			return &sign{trait: key, value: v}
		}
	}
	return nil
}

// followDeploy puts all that arrives down to the deploy in hand, but for a version that replaces that deploy's own.
func (d *Detector) followDeploy(found *sign) *sign {
	hasVersion := d.deploy.To != d.deploy.From
	if found != nil && found.Trait == history.TraitVersion && hasVersion &&
		(found.replaces == d.deploy.To || found.replaces == d.deploy.From) {
		if !found.isHurried {
			return found
		}
		d.deploy.To = found.name
	}
	if p := d.versions(); p != nil && !hasVersion && len(p.arrivals) > 0 {
		d.deploy.To = p.arrivals[0].name
	}
	if d.versions() == nil && d.images != d.deploy.From {
		d.deploy.To = d.images
	}
	for _, p := range d.populations {
		p.accept()
	}
	return nil
}

// versions returns the population that best names the service's version, or nil.
func (d *Detector) versions() *population {
	for _, key := range d.traits() {
		if key.Trait == history.TraitVersion {
			return d.populations[key]
		}
	}
	return nil
}
