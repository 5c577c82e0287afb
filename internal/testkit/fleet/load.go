package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	tick        = 100 * time.Millisecond
	pollEvery   = 50 * time.Millisecond
	idleTimeout = 1500 * time.Millisecond
	stallLimit  = 5 * time.Second
	// The most fresh connections a second under history.Auto.
	autoFreshRate = 50
)

// class is a kind of request, and how the service answers it.
type class struct {
	history.Class
	latency      time.Duration
	slowShare    float64 // of its requests take two seconds longer, all along
	namesVersion bool
}

// Run is one simulated run: a fleet, a load, and the truth about them.
type Run struct {
	*Fleet
	Service *Service // nil for one that is perfect but for the deploy
	Start   history.Start
	// Defaults says that the rate, the mix, the connections and the length are
	// those of the README's commands.
	Defaults     bool
	Instances    bool // responses carry an instance id
	ShowsVersion bool // some class or the polls name it
	Truth

	classes []class
	conns   []*conn // the one that was used last comes last
	turn    int     // of the round robin
	scratch []*process
}

// Truth is what really happened to the load, and what would have to others.
type Truth struct {
	End time.Duration
	// Harmed counts our requests that failed or were held past the limit.
	Harmed int
	// LongestExcess is the most that an answer took beyond its class's usual time.
	LongestExcess time.Duration
	// Exposure is how many of our requests a balancer that chose at random would
	// have brought to harm, on average. It is high when many users were harmed.
	Exposure float64
	// CleanOnNewConns counts the sightings of the new version on new connections
	// since the last of the old.
	CleanOnNewConns int
	// SawNew says that the new version was sighted, and LastOld is when the old one last was.
	SawNew  bool
	LastOld time.Duration
	// Signs counts the answers that named the new version, or an instance of it.
	Signs int
}

type conn struct {
	to     *process // only if the balancer pins
	freeAt time.Duration
}

// New makes up a run.
func New(seed uint64) *Run {
	random := rand.New(rand.NewPCG(seed, 0))
	r := &Run{Fleet: newFleet(random, ""), Defaults: random.IntN(2) == 0, Instances: random.IntN(3) > 0}
	load, criteria := defaultLoad(), defaultCriteria()
	r.classes = []class{{Class: history.Class{Name: "fast", Weight: 90}, latency: 2 * time.Millisecond}}
	r.classes[0].slowShare = oneOf(random, 0, 0, 0, 0.01, 0.1)
	if random.IntN(2) == 0 {
		latency := oneOf(random, 300*time.Millisecond, 3*time.Second)
		r.classes = append(r.classes, class{Class: history.Class{Name: "slow", Weight: 10}, latency: latency})
	}
	if !r.Defaults {
		load.RPS = oneOf(random, 1.0, 2, 5, 20, 50, 100, 300)
		load.Conn = oneOf(random, history.Auto, history.Auto, history.Auto, history.Reuse, history.Fresh)
		if random.IntN(2) == 0 {
			r.classes = append(r.classes, class{
				Class: history.Class{Name: "rare", Weight: 1}, latency: 20 * time.Millisecond,
			})
		}
		if random.IntN(3) == 0 {
			load.Duration = between(random, DeployAt+time.Second, time.Minute)
			criteria.StableFor, criteria.StableImplied = oneOf(random, 0, 5*time.Second), false
		}
	}
	r.start(seed, load, criteria)
	return r
}

func defaultLoad() history.Load {
	return history.Load{Target: "http://fleet.test/", RPS: 20, Conn: history.Auto, Stale: history.StaleFail}
}

func defaultCriteria() history.Criteria {
	return history.Criteria{Deploy: true, StableFor: 15 * time.Second, StableImplied: true}
}

func (r *Run) start(seed uint64, load history.Load, criteria history.Criteria) {
	r.chooseVersionSource(&load, &criteria)
	for _, c := range r.classes {
		load.Classes = append(load.Classes, c.Class)
	}
	r.Start = history.Start{RunID: fmt.Sprint(seed), Time: time.Unix(1e9, 0), Load: load, Criteria: criteria}
}

func (r *Run) chooseVersionSource(load *history.Load, criteria *history.Criteria) {
	switch r.random.IntN(5) {
	case 0:
		return // the service shows none
	case 1:
		load.VersionURL = "http://fleet.test/version"
	case 2:
		r.classes[len(r.classes)-1].namesVersion = true
	default:
		for i := range r.classes {
			r.classes[i].namesVersion = true
		}
	}
	r.ShowsVersion = true
	switch r.random.IntN(4) {
	case 0, 2:
	case 1:
		criteria.ExpectChange = true
	default:
		criteria.ExpectVersion = NewVersion
	}
}

// Play delivers the run's history as a live run would. With a Service, wait is asked whether to put the deploy off. In
// a run without a duration, done is asked at each tick after the command's end whether to stop, and from the start if
// the run awaits its deploy.
func (r *Run) Play(sink history.Sink, wait, done func(now time.Duration) bool) error {
	err := sink.Start(r.Start)
	var marks []history.Mark
	var inFlight []history.Record
	var seq int64
	var polled time.Duration
	isAwaited := r.Start.Criteria.Awaited
	r.End = cmp.Or(r.Start.Load.Duration, horizon)
	for now := tick; now < r.End+tick || len(inFlight)+len(marks) > 0; now += tick {
		if now == r.deployAt && r.Service != nil && wait(now) {
			r.postpone(time.Second)
		} else if now == r.deployAt && !isAwaited {
			marks = append(marks, history.Mark{At: now, Kind: history.DeployStart},
				history.Mark{At: r.CommandEnd, Kind: history.DeployEnd})
		}
		for ; r.due(seq) < min(now, r.End); seq++ {
			inFlight = append(inFlight, r.send(seq))
		}
		for ; r.Start.Load.VersionURL != "" && polled < min(now, r.End); polled += pollEvery {
			marks = append(marks, r.poll(polled))
		}
		slices.SortStableFunc(marks, func(a, b history.Mark) int { return cmp.Compare(a.At, b.At) })
		for ; len(marks) > 0 && marks[0].At <= now; marks = marks[1:] {
			err = errors.Join(err, sink.Mark(marks[0]))
		}
		var ended []history.Record
		inFlight = slices.DeleteFunc(inFlight, func(record history.Record) bool {
			if record.Due+record.Latency > now {
				return false
			}
			ended = append(ended, record)
			return true
		})
		err = errors.Join(err, sink.Records(ended))
		if r.Start.Load.Duration == 0 && (now > r.CommandEnd || isAwaited) && now < r.End && done(now) {
			r.End = now
		}
	}
	return errors.Join(err, sink.End(history.End{At: r.End, Scheduled: seq}))
}

func (r *Run) due(seq int64) time.Duration {
	return time.Duration(float64(seq)*1e6/r.Start.Load.RPS) * time.Microsecond
}

func (r *Run) pickClass() *class {
	total := 0
	for _, c := range r.classes {
		total += c.Weight
	}
	i := 0
	for left := r.random.IntN(total); left >= r.classes[i].Weight; i++ {
		left -= r.classes[i].Weight
	}
	return &r.classes[i]
}

func (r *Run) balance(routable []*process) *process {
	if !r.RoundRobin {
		i := 0
		for left := r.random.Float64(); left > r.shares[i] && i < len(routable)-1; i++ {
			left -= r.shares[i]
		}
		return routable[i]
	}
	r.turn++
	if !r.Alone {
		r.turn += r.random.IntN(8)
	}
	return routable[r.turn%len(routable)]
}

// takeConn returns the idle connection that was used last, or nil. The balancer
// has closed those to a replica that left, in good order.
func (r *Run) takeConn(at time.Duration) *conn {
	r.conns = slices.DeleteFunc(r.conns, func(c *conn) bool {
		return at-c.freeAt > idleTimeout || r.Pins && at >= c.to.until
	})
	for i, c := range slices.Backward(r.conns) {
		if c.freeAt <= at {
			r.conns = slices.Delete(r.conns, i, i+1)
			return c
		}
	}
	return nil
}

func (r *Run) send(seq int64) history.Record {
	c, load := r.pickClass(), r.Start.Load
	record := history.Record{
		Seq: seq, ID: fmt.Sprint(seq), Class: c.Name, Due: r.due(seq), Mode: history.Reuse, Conn: history.NewConn,
		Retries: history.Unknown,
	}
	if load.Conn == history.Fresh || load.Conn == history.Auto && r.random.Float64() < min(0.5, autoFreshRate/load.RPS) {
		record.Mode = history.Fresh
	}
	r.scratch = r.routable(record.Due, r.scratch[:0])
	var used *conn
	if record.Mode == history.Reuse {
		used = r.takeConn(record.Due)
	}
	if used != nil {
		record.Conn = history.ReusedConn
	}
	if used == nil || !r.Pins {
		used = &conn{to: r.balance(r.scratch)}
	}

	work := time.Duration(float64(c.latency) * math.Exp(0.1*r.random.NormFloat64())).Truncate(time.Microsecond)
	if r.random.Float64() < c.slowShare {
		work += 2 * time.Second
	}
	if r.Service != nil {
		work = r.Service.work(r.Fleet, used.to, c.latency, record.Due)
	}
	for i, p := range r.scratch {
		if r.answer(p, c, record.Due, work).harms(c) {
			r.Exposure += r.shares[i]
		}
	}
	r.fillIn(&record, used.to, c, r.answer(used.to, c, record.Due, work))
	if r.Service != nil {
		if status := r.Service.failure(r.Fleet, used.to, record.Due, record.Latency); status != 0 {
			record.Outcome, record.Reason, record.Status = history.HTTP, history.Status, status
		}
	}
	if used.freeAt = record.Due + record.Latency; record.Mode == history.Reuse {
		r.conns = append(r.conns, used)
	}
	return record
}

type answer struct {
	took, held time.Duration
	failed     bool
}

// harms allows for the limit being counted from a class's slowest, if it is erratic.
func (a answer) harms(c *class) bool {
	if c.slowShare > 0 || c.latency > time.Second {
		return a.failed || a.held > stallLimit+2500*time.Millisecond
	}
	return a.failed || a.held > stallLimit+200*time.Millisecond
}

func (r *Run) answer(p *process, c *class, at, work time.Duration) answer {
	held := max(0, p.heldUntil-at)
	isBroken := p.broken && c == &r.classes[len(r.classes)-1]
	switch {
	case at < p.readyAt || at >= p.killedAt || isBroken:
		return answer{took: time.Millisecond, failed: true}
	case at+work > p.killedAt:
		return answer{took: p.killedAt - at, failed: true}
	default:
		return answer{took: held + work, held: held}
	}
}

func (r *Run) fillIn(record *history.Record, p *process, c *class, a answer) {
	record.Latency = a.took
	r.LongestExcess = max(r.LongestExcess, a.took-c.latency*9/10)
	if a.harms(c) {
		r.Harmed++
	}
	if a.failed {
		record.Outcome, record.Reason, record.Status = history.HTTP, history.Status, 502
		return
	}
	record.Outcome, record.Status = history.OK, 200
	if r.Instances {
		record.Instance = p.id
		r.countSign(p)
	}
	if c.namesVersion {
		record.Version = p.version
		r.sight(p, record.Due, record.Conn == history.NewConn)
	}
}

func (r *Run) countSign(p *process) {
	if p.version == r.newVersion {
		r.Signs++
	}
}

func (r *Run) sight(p *process, at time.Duration, onNewConn bool) {
	r.countSign(p)
	r.SawNew = r.SawNew || p.version == r.newVersion
	switch {
	case p.version == r.oldVersion:
		r.CleanOnNewConns, r.LastOld = 0, at
	case onNewConn:
		r.CleanOnNewConns++
	}
}

func (r *Run) poll(at time.Duration) history.Mark {
	r.scratch = r.routable(at, r.scratch[:0])
	p := r.balance(r.scratch)
	a := r.answer(p, &class{}, at, time.Millisecond)
	poll := &history.VersionPoll{Due: history.Micros(at), Problem: "502"}
	if !a.failed {
		poll.Version, poll.Problem = p.version, ""
		r.sight(p, at, true)
	}
	return history.Mark{At: at + a.took, Kind: poll.Kind(), Event: poll}
}
