package timeline

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// At least this many instances are remembered, the most recently seen. One
	// that was forgotten counts as new again, which errs towards unstable.
	instanceMemory = 1 << 14

	// A run first meets the replicas that were there before it began. It has met
	// them all once it has lasted discoveryTime, and has had discoveryPicks picks for
	// each known replica without finding another.
	discoveryTime  = time.Second
	discoveryPicks = 10
	maxOriginals   = 1024

	maxRestarts  = 100 // listed
	maxNewcomers = 256

	// A replica is rare if it has under this share of the picks.
	rareShare = 0.1
	// vanishAlpha is the chance that replicas which all stayed seem to have gone, and goneAlpha the
	// same for a single one.
	vanishAlpha = 1e-5
	goneAlpha   = 0.018
)

// instance is one process of the service.
type instance struct {
	original bool // the run began with it
	seen     Occurrences
	// These count in picks: how often it was picked, and when first and last.
	picked, firstPick, lastPick int64
	active                      bool // it has answered since the deploy began
}

// instanceLog notices restarts: instance ids that the run had not seen.
//
// An id may also be new only because no request had reached its replica yet. To
// tell the two apart the log counts picks, the answers for which the balancer
// was free to choose any replica. An answer on a new connection is a pick. One on
// a reused connection is too, once the balancer has shown that it does not tie
// connections to replicas.
type instanceLog struct {
	*Timeline
	Seen        Occurrences     // of any id
	Restarts    Occurrences     // of new ids
	sure        Occurrences     // of new ids that would have been met sooner, had they been there
	FirstAnswer time.Duration   // of a new id
	newest      []result.Millis // the latest restarts, and up to as many again

	recent, older map[uint64]*instance
	originals     []*instance
	newcomers     []*instance // the latest that no deploy command accounts for
	latestFound   []*instance // the latest three of any kind
	discovered    bool

	unpinned            bool // a new id has answered on a reused connection
	picks               int64
	answers, onNewConns answerCounts
	active              int64 // how many instances are
}

// answerCounts are how many answers came after the deploy command's end, and how
// many since the latest id that was not known.
type answerCounts struct{ afterDeploy, sinceUnknown int64 }

func (c *answerCounts) add(afterDeploy bool) {
	c.sinceUnknown++
	c.afterDeploy += int64(bit(afterDeploy))
}

func newInstanceLog(t *Timeline) instanceLog {
	return instanceLog{Timeline: t, recent: map[uint64]*instance{}, older: map[uint64]*instance{}}
}

// add takes an answer, and reports whether it came from a new instance.
func (l *instanceLog) add(id uint64, due, answered time.Duration, onNewConn bool) (isNew bool) {
	l.Seen.Add(due)
	if !l.discovered {
		metEnough := due-l.Seen.First >= discoveryTime &&
			l.answers.sinceUnknown >= discoveryPicks*int64(len(l.originals))
		l.discovered = metEnough || l.DeployBegun(answered) || len(l.originals) >= maxOriginals
	}
	i, known := l.find(id)
	if !i.original && (l.Restarts.Count == 0 || answered < l.FirstAnswer) {
		l.FirstAnswer = answered
	}
	if !known {
		// An awaited deploy's history begins in the middle of a load, so its first connections may be older than it.
		mayBeOlder := i.original && l.Criteria.Awaited
		l.unpinned = l.unpinned || !onNewConn && !mayBeOlder
		l.addNew(i, due)
	}
	i.seen.Add(due)
	if !i.active && (l.DeployBegun(answered) || !l.HasDeploy()) {
		i.active = true
		l.active++
	}
	l.answers.add(l.afterDeploy(due))
	if onNewConn {
		l.onNewConns.add(l.afterDeploy(due))
	}
	if onNewConn || l.unpinned {
		l.pick(i)
	}
	return !known && !i.original
}

func (l *instanceLog) afterDeploy(due time.Duration) bool {
	return l.DeployEnded(due) || !l.HasDeploy()
}

// find looks an id up, and remembers it.
func (l *instanceLog) find(id uint64) (i *instance, known bool) {
	if i, known = l.recent[id]; known {
		return i, true
	}
	if i, known = l.older[id]; !known {
		i = &instance{original: !l.discovered}
	}
	if len(l.recent) >= instanceMemory {
		clear(l.older)
		l.recent, l.older = l.older, l.recent
	}
	l.recent[id] = i
	return i, known
}

// addNew files an instance that answers for the first time.
func (l *instanceLog) addNew(i *instance, due time.Duration) {
	if l.afterDeploy(due) {
		l.newcomers = append(l.newcomers[max(0, len(l.newcomers)-maxNewcomers):], i)
	}
	picks := l.onNewConns
	if l.unpinned {
		picks = l.answers
	}
	wouldHaveMet := max(2*picks.sinceUnknown, picks.afterDeploy) >= discoveryPicks*l.active && !l.hasRareReplicas()
	l.latestFound = append(l.latestFound[max(0, len(l.latestFound)-2):], i)
	l.answers.sinceUnknown, l.onNewConns.sinceUnknown = 0, 0
	if i.original {
		l.originals = append(l.originals, i)
		return
	}
	l.Restarts.Add(due)
	if wouldHaveMet {
		l.sure.Add(due)
	}
	if len(l.newest) == 2*maxRestarts {
		l.newest = slices.Delete(l.newest, 0, maxRestarts)
	}
	l.newest = append(l.newest, result.Millis(due))
}

// hasRareReplicas reports whether some replicas get so little traffic that a
// still rarer one may have gone unseen. Those are the ones that were found last.
func (l *instanceLog) hasRareReplicas() bool {
	isRare := func(i *instance) bool {
		return i.picked < discoveryPicks && float64(i.picked) < rareShare*float64(l.picks)
	}
	return l.active <= maxOriginals && slices.ContainsFunc(l.latestFound, isRare)
}

func (l *instanceLog) pick(i *instance) {
	l.picks++
	if i.picked == 0 {
		i.firstPick = l.picks
	}
	i.picked++
	i.lastPick = l.picks
}

// SureRestarts returns the new ids that cannot be replicas which the run was
// slow to meet.
func (l *instanceLog) SureRestarts() Occurrences {
	if l.newcomersVanish() || l.newcomersTakeTurns() {
		return l.Restarts
	}
	return l.sure
}

// newcomersVanish reports whether new instances stop answering, by more than chance explains. It
// combines their p-values by Fisher's method.
func (l *instanceLog) newcomersVanish() bool {
	var logSum, tested float64
	for _, i := range l.newcomers {
		if i.picked > 1 {
			logSum += i.logStillThere(l.picks)
			tested++
		}
	}
	return tested > 0 && mathext.GammaIncRegComp(tested, -logSum) < vanishAlpha
}

// newcomersTakeTurns reports whether several new instances each answered for a
// while, and never again once the next had come. That shows a crash loop even
// where picks are few. Long-lived connections that a balancer ties to replicas
// look just the same.
func (l *instanceLog) newcomersTakeTurns() bool {
	const several = 4
	if len(l.newcomers) < several || !l.unpinned && !l.OpensConnections() {
		return false
	}
	for n, next := range l.newcomers[1:] {
		if seen := l.newcomers[n].seen; seen.Count < 2 || seen.Last > next.seen.First {
			return false
		}
	}
	return true
}

// logStillThere is the logarithm of a p-value: the chance that a replica which is still there, with
// its picks spread evenly up to the run's latest, was last picked so long ago.
func (i *instance) logStillThere(picks int64) float64 {
	return float64(i.picked-1) * math.Log(float64(i.lastPick-i.firstPick)/float64(picks-i.firstPick))
}

// CrashLoop reports whether at least two instances came and went, and how long they lived on average.
func (l *instanceLog) CrashLoop() (life time.Duration, isLoop bool) {
	var gone int64
	var lived time.Duration
	for _, i := range l.newcomers {
		if i.picked > 1 && i.logStillThere(l.picks) < math.Log(goneAlpha) && !i.original {
			gone++
			lived += i.seen.Last - i.seen.First
		}
	}
	if gone < 2 || !l.newcomersVanish() {
		return 0, false
	}
	return lived / time.Duration(gone), true
}

// finish returns the newest restarts.
//
// At a low rate, a crash loop brings new ids faster than the run can finish
// meeting its replicas, so all of them are taken for originals. An original
// that first answered after another had gone for good is therefore a restart.
// That is not for a run with a deploy command, whose originals do go.
func (l *instanceLog) finish() []result.Millis {
	firstGone := l.Seen.Last
	for _, original := range l.originals {
		if first := original.seen.First; first > firstGone && (!l.HasDeploy() || !l.OpensConnections()) {
			if l.Restarts.Count == 0 || first < l.Restarts.First {
				l.Restarts.First, l.FirstAnswer = first, first
			}
			l.Restarts.Count++
			l.Restarts.Last = max(l.Restarts.Last, first)
			l.newest = append(l.newest, result.Millis(first))
		}
		firstGone = min(firstGone, original.seen.Last)
	}
	slices.Sort(l.newest)
	// A request that was held may be due long before the instance that answers it.
	restarts := []result.Millis{}
	for _, at := range l.newest[max(0, len(l.newest)-maxRestarts):] {
		restarts = append(restarts, max(at, result.Millis(l.FirstAnswer)))
	}
	return restarts
}
