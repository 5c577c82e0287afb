// Package notice finds, in a history, the deploys that something else starts, and the trouble that no deploy accounts
// for. It only dates them: package verdict judges. It uses no clock and no network.
package notice

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// baseline is how much of the time before a deploy it is judged against.
	baseline = 3 * time.Minute
	// Trouble may last this long before a sign and still be the deploy's doing: while the application is absent, as it
	// is when it boots, and while it answers for itself. After that, the deploy may be the fix.
	absentLead  = 2 * time.Minute
	presentLead = time.Minute
	// Up to this long, an absence may also be a slow boot or a migration, and nothing outside the service can tell.
	longestBoot = 10 * time.Minute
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
