// Package fleet simulates replicas behind a balancer during a deploy, and a load
// against them, on a virtual clock. It knows the truth, so that tests can hold
// verdicts against it.
package fleet

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Fault is what goes wrong in a deploy.
type Fault string

// The faults.
const (
	None        Fault = "none"
	ShortStall  Fault = "short stall" // within the limit, so no harm
	LongStall   Fault = "long stall"
	Gap         Fault = "gap"         // a replica is routed to before it is ready
	ShortDrain  Fault = "short drain" // old replicas are killed with requests in flight
	Leftover    Fault = "leftover"    // some replicas keep the old version
	NoChange    Fault = "no change"
	Rollback    Fault = "rollback"
	CrashLoop   Fault = "crash loop" // new replicas restart, and the balancer hides it
	BrokenClass Fault = "broken class"
	Dies        Fault = "dies" // the new version stops answering for good
)

const (
	oldVersion = "v1"
	// NewVersion is the version that the deploy brings.
	NewVersion = "v2"
	// DeployAt is when the deploy command begins.
	DeployAt = 10 * time.Second

	forever = time.Duration(math.MaxInt64 / 2)
	horizon = 2 * time.Hour // no run lasts longer
	// A crash loop lasts this long, so that it goes on into the next runs.
	loopLength = 800 * time.Second
)

// process is one life of a replica.
type process struct {
	id, version string
	// The balancer routes to it from one time up to another.
	from, until time.Duration
	readyAt     time.Duration // it fails before this
	heldUntil   time.Duration // it holds requests before this
	killedAt    time.Duration // it fails from this on, in flight too
	broken      bool          // it fails a whole class
}

// Fleet is a service and the course of one deploy of it.
type Fleet struct {
	Fault Fault
	// Pins says that the balancer ties each connection to one replica.
	Pins       bool
	RoundRobin bool
	// Alone says that the load is the round robin's only traffic. Otherwise other
	// users take turns too, and can be harmed where the load is not.
	Alone bool
	// CommandEnd is when the deploy command returns, and RolledOut when the last
	// replica has been replaced.
	CommandEnd, RolledOut time.Duration
	// Life is how long each process of a crash loop lives.
	Life time.Duration

	oldVersion, newVersion string
	deploys                int // before this one
	deployAt               time.Duration
	replicas               [][]*process
	shares                 []float64 // of the traffic, for each replica
	random                 *rand.Rand
}

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return (low + time.Duration(random.Int64N(int64(high-low)))).Truncate(time.Microsecond)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// newFleet picks the fault itself, unless one is given.
func newFleet(random *rand.Rand, fault Fault) *Fleet {
	f := &Fleet{
		Fault: None, Pins: random.IntN(2) == 0, RoundRobin: random.IntN(2) == 0,
		oldVersion: oldVersion, newVersion: NewVersion, deployAt: DeployAt, random: random,
	}
	f.Alone = f.RoundRobin && random.IntN(2) == 0
	if fault == "" {
		f.Fault = pickFault(random)
	}
	count := oneOf(random, 1, 2, 2, 3, 4, 6, 12, 32)
	f.share(count)
	for i := range count {
		first := &process{id: fmt.Sprint(i), version: oldVersion, until: forever, killedAt: forever}
		f.replicas = append(f.replicas, []*process{first})
	}
	f.rollOut()
	return f
}

func pickFault(random *rand.Rand) Fault {
	if random.IntN(5) < 2 {
		return None
	}
	return oneOf(random,
		ShortStall, LongStall, Gap, ShortDrain, Leftover, NoChange, Rollback, CrashLoop, BrokenClass, Dies)
}

// rollOut plans the deploy.
func (f *Fleet) rollOut() {
	random, count := f.random, len(f.replicas)
	boot := between(random, 50*time.Millisecond, 4*time.Second)
	// Replicas are replaced all at once, or one after another.
	step := oneOf(random, 0, min(boot, 12*time.Second/time.Duration(count)))
	kept := 0
	switch f.Fault {
	case Leftover:
		kept = 1 + random.IntN(max(1, count/2))
	case NoChange:
		kept = count
	}
	f.RolledOut = f.deployAt + boot + time.Duration(count-1)*step
	f.Life = between(random, time.Second, 6*time.Second)
	troubleAt := f.RolledOut + between(random, 100*time.Millisecond, 10*time.Second)
	for i := kept; i < count; i++ {
		f.replicas[i] = f.replace(i, f.deployAt+boot+time.Duration(i)*step, troubleAt)
	}
	f.CommandEnd = f.RolledOut + 10*time.Millisecond
	if random.IntN(3) == 0 {
		f.CommandEnd = f.deployAt + 10*time.Millisecond // it does not wait for the rollout
	}
}

// share divides the traffic. The workers of one server may be far from equal,
// since the kernel favours the one that was busy last.
func (f *Fleet) share(count int) {
	fall := 1.0
	if !f.RoundRobin {
		fall = oneOf(f.random, 1, 1, 0.6)
	}
	var total float64
	for _, rank := range f.random.Perm(count) {
		f.shares = append(f.shares, math.Pow(fall, float64(rank)))
		total += math.Pow(fall, float64(rank))
	}
	for i := range f.shares {
		f.shares[i] /= total
	}
}

// replace gives a replica its lives from the deploy on.
func (f *Fleet) replace(replica int, at, troubleAt time.Duration) []*process {
	lives := slices.DeleteFunc(f.replicas[replica], func(p *process) bool { return p.from >= at })
	old := lives[len(lives)-1]
	restart := func(version string, at time.Duration) *process {
		lives[len(lives)-1].until = at
		id := fmt.Sprint(replica, ".", f.deploys, ".", len(lives))
		lives = append(lives, &process{id: id, version: version, from: at, until: forever, killedAt: forever})
		return lives[len(lives)-1]
	}
	replacement := restart(f.newVersion, at)
	replacement.broken = f.Fault == BrokenClass
	switch f.Fault {
	case ShortStall:
		replacement.heldUntil = at + between(f.random, 500*time.Millisecond, 4*time.Second)
	case LongStall:
		replacement.heldUntil = at + between(f.random, 6*time.Second, 26*time.Second)
	case Gap:
		replacement.readyAt = at + between(f.random, 20*time.Millisecond, 6*time.Second)
	case ShortDrain:
		old.killedAt = min(old.killedAt, at)
	case Rollback:
		restart(old.version, troubleAt)
	case Dies:
		replacement.killedAt = troubleAt
	case CrashLoop:
		for at += f.Life; at < loopLength; at += f.Life {
			restart(f.newVersion, at)
		}
	}
	return lives
}

// postpone makes a deploy with no fault of its own begin later.
func (f *Fleet) postpone(by time.Duration) {
	f.deployAt, f.CommandEnd, f.RolledOut = f.deployAt+by, f.CommandEnd+by, f.RolledOut+by
	for _, lives := range f.replicas {
		lives[0].until += by
		lives[1].from += by
	}
}

// routable returns the processes that a new connection may reach at a time.
func (f *Fleet) routable(at time.Duration, into []*process) []*process {
	for _, lives := range f.replicas {
		for _, p := range lives {
			if at < p.until {
				into = append(into, p)
				break
			}
		}
	}
	return into
}

// OldShare is the share of new connections that reach the old version at a time.
func (f *Fleet) OldShare(at time.Duration) float64 {
	var old float64
	for i, p := range f.routable(at, nil) {
		if p.version == f.oldVersion {
			old += f.shares[i]
		}
	}
	return old
}
