// Package notice finds, in a history, the deploys that something else starts, and the trouble that no deploy accounts
// for. It only dates them: package verdict judges. It uses no clock and no network.
package notice

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
)

const (
	// baseline is how much of the time before a deploy it is judged against.
	baseline = 3 * time.Minute
	// Trouble may last this long before a sign and still be the deploy's doing: while the application is absent, as it
	// is when it boots, and while it answers for itself. After that, the deploy is more likely to be the fix.
	absentLead  = 10 * time.Minute
	presentLead = time.Minute
	// What shows within firstLook of a start was there before it.
	firstLook = time.Second
	// A deploy is dated at least this long before its sign, if other requests may have met it first.
	margin         = time.Second
	maxPopulations = 64
)

// Deploy is a deploy that was noticed.
type Deploy struct {
	Began time.Duration
	history.DeployNoticed
}

// Mark returns the mark that dates the deploy in a history.
func (d Deploy) Mark() history.Mark {
	return history.Mark{At: d.Began, Kind: d.Kind(), Event: &d.DeployNoticed}
}

// News is what a look at the history found.
type News struct {
	Deploy   *Deploy  // it may have begun before the last was judged
	Incident *Trouble // it is over, and no deploy accounts for it
	// KeepFrom is where the baseline of this deploy, or of the next, begins.
	KeepFrom time.Duration
}

// Detector is a history.Sink that notices deploys. It can be given one history after another, and remembers the service
// from each to the next. Its memory is bounded. It is not safe for concurrent use.
type Detector struct {
	history.Discard
	// Patience is how long, after a deploy that did not come to rest, new instances may still be a part of it.
	Patience time.Duration

	start   history.Start
	quiet   time.Duration // trouble is over after this long without any
	elapsed time.Duration // in the earlier histories; the populations' times count it too
	now     time.Duration
	order   order

	populations map[trait]*population
	sources     map[string]*source
	sure        *sign // the first since the last look
	// A workload's images stand for the version of a service that names none.
	imagesBefore, images string
	trouble              *troubleLog
	calmSince            time.Duration // the baseline has nothing from before it

	deploy *Deploy // the one that is being judged
	// inherits says that trouble which goes on from the handover, a sign or the history's start, is the last deploy's.
	inherits bool
	handover time.Duration
	// restlessUntil is when Patience runs out, if the last deploy has not come to rest.
	restlessUntil time.Duration
}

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

// Start implements history.Sink.
func (d *Detector) Start(start history.Start) error {
	if d.populations == nil {
		d.populations, d.sources = map[trait]*population{}, map[string]*source{}
		d.trouble = newTroubleLog(map[string]bool{})
	}
	// A deploy that never came to rest changes what is usual, and so does the one that follows it.
	if d.inherits || d.trouble.ailing {
		d.trouble = newTroubleLog(d.trouble.habits)
		d.trouble.ailing = d.inherits
	} else {
		d.trouble.end(d.trouble.current(d.known()), true)
		d.trouble.rebase(d.now, d.order.next)
	}
	d.start, d.quiet = start, start.Criteria.StableFor
	d.elapsed, d.now, d.calmSince = d.elapsed+d.now, 0, 0
	d.order, d.handover = order{waiting: map[int64]time.Duration{}}, 0
	return nil
}

// Records implements history.Sink.
func (d *Detector) Records(records []history.Record) error {
	for i := range records {
		r := &records[i]
		d.order.add(r)
		d.trouble.addRecord(r)
		if r.Outcome != history.OK && r.Version == "" && r.Instance == "" {
			continue
		}
		isPick := r.Conn == history.NewConn || d.start.Load.Conn == history.Reuse
		version := history.Sighting{Trait: history.TraitVersion, Value: r.Version, Sure: !r.VersionGuessed}
		if r.VersionGuessed {
			version.Where = r.Class
		}
		if d.start.Load.VersionURL != "" {
			version.Value = ""
		}
		instance := history.Sighting{Trait: history.TraitInstance, Value: r.Instance}
		d.see("class "+r.Class, r.Due, isPick, version, instance)
	}
	return nil
}

// Mark implements history.Sink.
func (d *Detector) Mark(m history.Mark) error {
	d.trouble.addMark(&m)
	if template, ok := m.Event.(*history.Template); ok && template.Images != d.images {
		d.imagesBefore, d.images = d.images, template.Images
	}
	sightings := m.Sightings()
	// Streams open too seldom to show who is rare, so they serve only where nothing else does.
	if opened, ok := m.Event.(*history.StreamOpened); ok && d.onlyStreams() && d.start.Load.VersionURL == "" {
		sightings = []history.Sighting{
			{Trait: history.TraitVersion, Value: opened.Version, Sure: true},
			{Trait: history.TraitInstance, Value: opened.Instance, Sure: m.At >= firstLook},
		}
	}
	if slices.ContainsFunc(sightings, func(s history.Sighting) bool { return s.Value != "" }) {
		d.see(string(m.Kind), m.At, true, sightings...)
	}
	return nil
}

func (d *Detector) onlyStreams() bool { return len(d.start.Load.Classes) == 0 }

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

// Look says what has happened since the last look. Call it several times a second.
func (d *Detector) Look(now time.Duration) (news News) {
	d.now = now
	trouble := d.trouble.current(d.known())
	if found := d.findSign(trouble); found != nil {
		if trouble != nil && !d.mayLead(trouble) && d.isIncident(trouble) {
			news.Incident = trouble
		}
		news.Deploy = d.begin(found, trouble)
		news.KeepFrom = max(d.calmSince, news.Deploy.Began-baseline)
		d.trouble.end(trouble, true)
		d.calmSince, d.handover, d.inherits = time.Duration(news.Deploy.Seen), now, true
		return news
	}
	if trouble != nil && d.isOver(trouble) {
		if d.isIncident(trouble) {
			news.Incident = trouble
		}
		if d.trouble.end(trouble, d.deploy != nil) {
			d.calmSince = d.trouble.calmSince
		}
		trouble = nil
	}
	earliest := d.known()
	if d.mayLead(trouble) {
		earliest = min(earliest, trouble.From)
	}
	news.KeepFrom = max(d.calmSince, earliest-baseline)
	return news
}

// known returns the time before which every request has come.
func (d *Detector) known() time.Duration {
	if d.onlyStreams() {
		return d.now
	}
	return d.order.known
}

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
	if d.trouble.absent > 0 || d.now-d.known() > d.quiet { // requests that hang have yet to say
		lead = absentLead
	}
	return t != nil && !d.isInherited(t) && d.now-t.From <= lead
}

func (d *Detector) isIncident(t *Trouble) bool {
	return t.Grave && !d.isInherited(t) && d.deploy == nil && d.restlessUntil == 0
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
		var leastLife time.Duration
		if d.restlessUntil > 0 && key.Trait == history.TraitInstance {
			leastLife = d.quiet
		}
		if v := d.populations[key].newcomer(clock, leastLife); v != nil && (found == nil || v.at < found.at) {
			found = &sign{trait: key, value: v}
		}
	}
	return cmp.Or(found, d.restartIn(trouble))
}

// restartIn finds an instance that came with grave trouble. That asks for less proof, since it may not answer for long.
func (d *Detector) restartIn(t *Trouble) *sign {
	key := trait{Trait: history.TraitInstance}
	p := d.populations[key]
	if p == nil || t == nil || !t.Grave || d.restlessUntil > 0 {
		return nil
	}
	for _, v := range p.arrivals {
		if v.at-d.elapsed >= t.From-d.quiet && p.isUnexpected(v) {
			return &sign{trait: key, value: v}
		}
	}
	return nil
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
		deploy.From = cmp.Or(found.replaces, p.latestOld())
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

// Judged says that the deploy in hand has had its verdict, and whether the service had come to rest.
func (d *Detector) Judged(atRest bool) {
	if d.deploy == nil {
		return
	}
	d.followDeploy(nil)
	clock := d.elapsed + d.now
	d.deploy, d.sure, d.inherits, d.imagesBefore = nil, nil, !atRest, ""
	for _, p := range d.populations {
		p.retire(clock - d.quiet)
	}
	if !atRest {
		d.restlessUntil = clock + d.Patience
	}
}

// IsMixed reports whether what was there before the deploy still answers beside what came with it.
func (d *Detector) IsMixed(traits ...history.Trait) bool {
	for key, p := range d.populations {
		if slices.Contains(traits, key.Trait) && p.isMixed(d.elapsed+d.now, d.quiet) {
			return true
		}
	}
	return false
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

// order follows how far a history is whole.
type order struct {
	next    int64
	known   time.Duration           // when the request before next was due
	waiting map[int64]time.Duration // the due times of those that came early
}

func (o *order) add(r *history.Record) {
	if r.Step == 0 {
		o.waiting[r.Seq] = r.Due
	}
	for due, came := o.waiting[o.next]; came; due, came = o.waiting[o.next] {
		delete(o.waiting, o.next)
		o.next, o.known = o.next+1, due
	}
}

// isWaiting reports whether a request is still in flight that a later one has overtaken.
func (o *order) isWaiting() bool { return len(o.waiting) > 0 }
