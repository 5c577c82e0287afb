package notice

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// isOver waits for an arrival that came with the trouble, since that may yet prove to be a sign.
func (d *Detector) isOver(t *Trouble) bool {
	for _, p := range d.populations {
		cameWithIt := func(v *value) bool {
			at := v.at - d.elapsed
			return v.firstPick > 0 && t.From <= at && at <= t.Last+d.quiet
		}
		if slices.ContainsFunc(p.arrivals, cameWithIt) {
			return false
		}
	}
	return d.known()-t.Last > d.quiet
}

func (d *Detector) isInherited(t *Trouble) bool {
	return d.inherits && t.From <= d.handover+2*firstLook
}

// mayLead reports whether a sign that came now would make the trouble the deploy's.
func (d *Detector) mayLead(t *Trouble) bool {
	lead := presentLead
	if d.mayBeBooting() {
		lead = absentLead
	}
	return t != nil && !d.isInherited(t) && d.now-t.From <= lead
}

// mayBeBooting reports whether the trouble could be a new version's start. A cluster would have told of that.
func (d *Detector) mayBeBooting() bool {
	isAbsent := d.trouble.absent > 0 || d.now-d.known() > d.quiet // requests that hang have yet to say
	return isAbsent && d.start.Criteria.Kube == ""
}

func (d *Detector) isIncident(t *Trouble) bool {
	return t.Grave && !d.isInherited(t) && d.deploy == nil && d.restlessUntil == 0
}

// begin dates a deploy: before its sign, any request that it may be holding, and the trouble that led to it.
func (d *Detector) begin(found *sign, trouble *Trouble) *Deploy {
	seen := max(0, found.at-d.elapsed)
	before := found.at - found.follows
	if len(d.sources) > 1 || found.Trait != history.TraitVersion || d.onlyStreams() {
		before = max(before, margin)
	}
	deploy := &Deploy{Began: seen - max(0, min(before, d.quiet, (seen-d.calmSince)/4))}
	if d.order.isWaiting() {
		deploy.Began = min(deploy.Began, d.known())
	}
	if d.mayLead(trouble) {
		deploy.Began = min(deploy.Began, trouble.From-time.Microsecond)
	} else if trouble != nil && !d.isInherited(trouble) && d.mayBeBooting() && d.now-trouble.From <= longestBoot {
		deploy.FailingFor = history.Micros(max(0, seen-trouble.From))
	}
	// In the baseline, a deploy's first failure would excuse the rest.
	if a := d.trouble.absence; trouble == nil && a != nil && deploy.Began-a.Last < absenceGap {
		deploy.Began = min(deploy.Began, max(a.From, seen-d.quiet, d.calmSince)-time.Microsecond)
	}
	deploy.Began = max(0, deploy.Began).Truncate(time.Microsecond)
	deploy.Sign, deploy.Seen = found.Trait, history.Micros(seen)

	for _, p := range d.populations {
		p.beginDeploy(min(found.at, d.elapsed+max(deploy.Began, d.calmSince+1)))
	}
	if p := d.versions(); p != nil {
		deploy.From = cmp.Or(found.replaces, p.latestOld().name)
		deploy.To = deploy.From
		if !p.latest.old {
			deploy.To = p.latest.name
		}
	} else {
		deploy.From = cmp.Or(d.imagesBefore, d.images)
		deploy.To = deploy.From
	}
	if found.Trait == history.TraitVersion {
		deploy.To = found.name
	}
	if d.deploy != nil {
		deploy.From = d.deploy.To
	}
	d.deploy, d.restlessUntil = deploy, 0
	d.followDeploy(nil)
	return deploy
}
