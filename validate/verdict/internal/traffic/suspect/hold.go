package suspect

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"
)

// Ends within this many seconds of each other count as simultaneous.
const together = 0.015

// hold is a sign that requests were kept waiting until an instant in
// [from, to]. A pause or a queue makes requests end together just as a restart
// does, but leaves such signs as well.
type hold struct {
	kind     holdKind
	from, to float64
	span     float64 // how long it lasted, at least
}

type holdKind int

const (
	// queued: requests waited for longer, or less long, than a restart explains.
	queued holdKind = iota
	// ended: late requests of a slow class ended at once. They were either
	// finished during a pause, or restarted a service time before.
	ended
	// lone: one quick request was late. That is all a short queue may show.
	lone
	// frozen: the generator itself stood still.
	frozen
)

// releases finds late requests that started apart and ended together.
func (s *search) releases() []hold {
	if s.obstacle == none {
		return s.simultaneous()
	}
	// With no service time to go by, any run of close ends will do.
	service := quick.Seconds()
	if len(s.modes) > 0 {
		service = max(service, s.usual().centre)
	}
	var found []hold
	first := 0
	for i, x := range s.late {
		if i+1 < len(s.late) && s.late[i+1].end()-x.end() < max(together, min(service, minService)/2) {
			continue
		}
		from := s.late[first].end()
		if span := startSpread(s.late[first : i+1]); span > max(2*(x.end()-from), 2*min(service, minService)) {
			found = append(found, hold{kind: queued, from: from - min(service, minService), to: x.end(), span: span})
		} else if s.obstacle == tooFast && i == first && x.took > minLoss+service {
			found = append(found, hold{kind: lone, from: from - service, to: from, span: x.took})
		}
		first = i + 1
	}
	return found
}

func (s *search) simultaneous() []hold {
	var found []hold
	noise := s.usual().sigma * s.usual().centre
	for i := 0; i < len(s.late); i++ {
		from := s.late[i].end()
		group := between(s.late[i:], sample.end, from, from+2*together)
		around := between(s.late, sample.end, from-noise, from+2*together+noise)
		// In a noisy class, a few ends coincide by chance.
		if len(group) < 2 || noise > together && (len(group) < 3 || 2*len(group) < len(around)) {
			continue
		}
		found = append(found, hold{kind: ended, from: from, to: group[len(group)-1].end(), span: startSpread(group)})
		i += len(group) - 1
	}
	return found
}

// releasedAt returns the instant at which most of the requests ended, if they
// did so closer together than their class's noise lets second attempts end.
func releasedAt(r restart) (at float64, released bool) {
	const (
		manyWithin, fewWithin = 3, 5         // ends are close within this fraction of the noise: a third, a fifth
		minNoise              = 3 * together // below this, second attempts end as close together
		minClose, mostOfThem  = 3, 0.7
	)
	noise := r.mode.sigma * r.mode.centre
	var ends []float64
	for _, x := range r.members {
		ends = append(ends, x.end())
	}
	at, _ = stats.Median(ends) // fails only on an empty input
	// Many responses take a while to go out, and many cannot be close by chance.
	width := noise / manyWithin
	if len(ends) < 2*briefMinRequests {
		width = min(together, noise/fewWithin)
	}
	near := len(slices.DeleteFunc(ends, func(end float64) bool { return math.Abs(end-at) > width }))
	return at, noise > minNoise && near >= minClose && float64(near) >= mostOfThem*float64(len(r.members))
}

// unlikeARestart reports whether the requests are not those that a dying replica
// would have had: all that it began in the last service time, or in the last
// two if a second replica died soon after.
func (s *search) unlikeARestart(r restart) bool {
	const (
		olderInQueue = 0.4   // the share of a queue's requests that began in its first half, at least
		fullReach    = 0.6   // of a service time: a burst that reaches back so far misses none
		alpha        = 0.005 // the chance that a restart hit none of the older requests in flight
	)
	shortest, longest := s.serviceTimes()
	first, last := r.members[0], r.members[len(r.members)-1]
	if last.start-first.start > longest.centre+longest.high {
		// A queue holds as many old requests as new ones, while only a few are
		// restarted again and again.
		older := slices.IndexFunc(r.members, func(x *sample) bool { return x.start > (first.start+last.start)/2 })
		return float64(older) >= olderInQueue*float64(len(r.members))
	}
	if r.at-first.start > fullReach*shortest.centre {
		return false
	}
	share := float64(len(r.members)) / float64(len(between(s.samples, startOf, first.start, last.start))+2)
	missed := len(between(s.samples, startOf, r.at-shortest.centre, first.start))
	return math.Pow(1-share, float64(missed)) < alpha
}

// explained reports whether a hold accounts for a burst: its requests either
// arrived during the hold and began when it ended, or were finished during it
// and delivered when it ended.
func (d *Detector) explained(b burst) bool {
	const (
		// A hold explains a burst if it lasted this share of the burst's span, by its kind.
		queueShare, loneShare, frozenShare = 0.3, 0.2, 0.7
		shortBurst                         = 0.6          // of a service time
		maxMargin                          = 6 * together // for a burst to be matched with a later one
	)
	end := b.at + b.usual
	// Two replicas killed one service time apart look like one pause of that
	// length, except that a pause would have held quick requests too.
	pairs := b.span < shortBurst*b.usual || !d.enoughQuickRequests(b.span)
	for _, h := range d.holds {
		atStart := b.at > h.from-b.margin && b.at < h.to+b.margin
		atEnd := end > h.from-b.margin && end < h.to+b.margin
		switch {
		case h.kind == queued && h.span > queueShare*b.span && (atStart || atEnd),
			h.kind == ended && h.span > queueShare*min(b.span, b.usual) && atStart && pairs,
			h.kind == lone && h.span > loneShare*b.span && h.span < b.usual &&
				(atStart || atEnd) && b.count <= briefMinRequests,
			h.kind == frozen && h.span > frozenShare*b.span && atEnd:
			return true
		}
	}
	if !pairs || b.margin > maxMargin {
		return false
	}
	for _, later := range d.bursts {
		if math.Abs(later.at-end) < b.margin && later.span > queueShare*b.span {
			return true
		}
	}
	return false
}

// enoughQuickRequests reports whether enough quick requests pass in this many
// seconds for a pause of one replica to catch some.
func (d *Detector) enoughQuickRequests(seconds float64) bool {
	const enough = 20
	var total int64
	for i := range d.classes {
		total += d.classes[i].quick
	}
	return float64(total)*seconds >= enough*d.latestStart.Seconds()
}

// withoutNewArrivals drops the newest of a burst's requests if they are a short
// unbroken run while the older ones are only one replica's share. A proxy that
// stalls over the restart holds every new request, and those run once.
func withoutNewArrivals(r restart) []*sample {
	const (
		minOlder = 3    // requests, to tell the replica's share by
		recent   = 3    // new arrivals are from the last third of a service time
		alpha    = 0.01 // the chance that so many in a row went to that replica
	)
	members := r.members
	older := len(members) - 1
	for older > 0 && members[older].nth-members[older-1].nth == 1 {
		older--
	}
	if older < minOlder || r.at-members[older].start > r.mode.centre/recent {
		return members
	}
	share := float64(older) / float64(members[older].nth-members[0].nth)
	if share > 0 && math.Pow(share, float64(len(members)-older-1)) < alpha {
		return members[:older]
	}
	return members
}
