package loadcheck

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	second = time.Second
	minute = time.Minute
)

var watchedDays = flag.Float64("days", 0.1, "how long the watch of the test of memory lasts")

// answer is what a scripted service does with a request.
type answer struct {
	version, instance string
	status            int // zero is 200
	guessed           bool
	held              time.Duration
}

// scripted is a watch of a service whose answers are a function of time, at 5 requests a second on a virtual clock.
type scripted struct {
	*watcher
	*notebook
	t       *testing.T
	answer  func(at time.Duration) answer
	now     time.Duration
	jumped  time.Duration // of the wall clock
	current *round
	began   time.Duration // of that round
	seq     int64
	flying  []history.Record
}

var epoch = time.Unix(1e9, 0).UTC()

func script(t *testing.T, answer func(at time.Duration) answer) *scripted {
	s := &scripted{t: t, answer: answer}
	s.watcher, s.notebook = simulatedWatcher(t)
	s.clock = func() (time.Time, time.Duration) { return epoch.Add(s.now + s.jumped), s.now }
	return s
}

func (s *scripted) until(end time.Duration) *scripted {
	const step = 200 * time.Millisecond
	for ; s.now < end; s.now += step {
		if s.current == nil {
			s.current, s.began, s.seq = s.newRound(), s.now, 0
			load := history.Load{RPS: 5, Conn: history.Auto, Classes: []history.Class{{Name: "default", Weight: 1}}}
			assert.NilError(s.t, s.current.Start(history.Start{
				Time: epoch.Add(s.now + s.jumped), Load: load, Criteria: s.plan.Load.Criteria,
			}))
		}
		now := s.now - s.began
		s.send(now)
		s.deliver(now + step)
		if s.current.look(now+step, func(history.Horizon) {}) {
			s.deliver(now + time.Hour)
			assert.NilError(s.t, s.current.End(history.End{At: now + step, Scheduled: s.seq}))
			s.current = nil
		}
	}
	return s
}

func (s *scripted) send(due time.Duration) {
	a := s.answer(s.now)
	r := history.Record{
		Seq: s.seq, ID: fmt.Sprint(s.now), Class: "default", Due: due, Latency: 5*time.Millisecond + a.held,
		Outcome: history.OK, Status: cmp.Or(a.status, 200), Conn: history.NewConn + history.ConnUse(s.seq%2),
		Version: a.version, VersionGuessed: a.guessed, Instance: a.instance, Retries: history.Unknown,
	}
	if a.status != 0 {
		r.Outcome, r.Reason = history.HTTP, history.Status
	}
	s.seq++
	s.flying = append(s.flying, r)
}

func (s *scripted) deliver(until time.Duration) {
	s.flying = slices.DeleteFunc(s.flying, func(r history.Record) bool {
		if r.Due+r.Latency > until {
			return false
		}
		if err := s.current.Records([]history.Record{r}); err != nil {
			s.t.Fatal(err)
		}
		return true
	})
}

// want checks each verdict, written as "v1>v2 pass", and how many incidents there were.
func (s *scripted) want(incidents int, verdicts ...string) {
	s.t.Helper()
	var got, headlines []string
	for _, v := range s.verdicts {
		got = append(got, fmt.Sprint(v.From, ">", v.To, " ", v.Verdict))
		headlines = append(headlines, fmt.Sprint(v.Began.Sub(epoch), " for ", v.Duration, ": ", v.Headline))
	}
	if !slices.Equal(got, verdicts) || len(s.incidents) != incidents {
		s.t.Fatalf("got %q (%q) and the incidents %v, want %q and %d", got, headlines, s.incidents, verdicts, incidents)
	}
}

// stretch is how a service answers from a time on.
type stretch struct {
	from time.Duration
	answer
}

func stretches(all ...stretch) func(time.Duration) answer {
	return func(at time.Duration) (a answer) {
		for _, s := range all {
			if s.from <= at {
				a = s.answer
			}
		}
		return a
	}
}

var (
	v1, v2, v3 = answer{version: "v1"}, answer{version: "v2"}, answer{version: "v3"}
	down       = answer{status: 502}
	brokenV2   = answer{version: "v2", status: 500}
)

func TestWhatAWatchMakesOfAService(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		service   []stretch
		incidents int
		verdicts  []string
	}{
		"nothing happens": {[]stretch{{0, v1}}, 0, nil},
		"two deploys": {
			[]stretch{{0, v1}, {minute, v2}, {9 * minute, v3}}, 0, []string{"v1>v2 pass", "v2>v3 pass"},
		},
		"a gap":       {[]stretch{{0, v1}, {minute, down}, {63 * second, v2}}, 0, []string{"v1>v2 fail"}},
		"a slow boot": {[]stretch{{0, v1}, {minute, down}, {170 * second, v2}}, 0, []string{"v1>v2 fail"}},
		"a very slow boot, or the fix of an outage": {
			[]stretch{{0, v1}, {minute, down}, {6 * minute, v2}}, 1, []string{"v1>v2 inconclusive"},
		},
		"either of those, and then harm": {
			[]stretch{{0, v1}, {minute, down}, {6 * minute, v2}, {365 * second, down}, {367 * second, v2}},
			1, []string{"v1>v2 fail"},
		},
		"one lost request before the sign": {
			[]stretch{{0, v1}, {minute, down}, {minute + 1, v1}, {70 * second, v2}}, 0, []string{"v1>v2 fail"},
		},
		"a stall before the sign": {
			[]stretch{{0, v1}, {minute, answer{version: "v1", held: 8 * second}}, {62 * second, v1}, {75 * second, v2}},
			0, []string{"v1>v2 fail"},
		},
		"an incident is not blamed": {
			[]stretch{{0, v1}, {minute, down}, {65 * second, v1}, {90 * second, v2}}, 1, []string{"v1>v2 pass"},
		},
		"incidents excuse nothing": {
			[]stretch{
				{0, v1}, {60 * second, down}, {65 * second, v1}, {90 * second, down}, {95 * second, v1},
				{120 * second, down}, {122 * second, v2},
			}, 2, []string{"v1>v2 fail"},
		},
		"a deploy ends a long incident": {
			[]stretch{{0, v1}, {minute, down}, {15 * minute, v2}}, 1, []string{"v1>v2 pass"},
		},
		"a deploy fixes the old version's errors": {
			[]stretch{{0, v1}, {minute, answer{version: "v1", status: 500}}, {4 * minute, v2}}, 1, []string{"v1>v2 pass"},
		},
		"the old version drains badly": {
			[]stretch{{0, v1}, {minute, answer{version: "v1", status: 503}}, {90 * second, v2}}, 0, []string{"v1>v2 fail"},
		},
		"a long boot behind timeouts": {
			[]stretch{{0, v1}, {minute, answer{status: 504, held: 30 * second}}, {150 * second, v2}},
			0, []string{"v1>v2 fail"},
		},
		"down from the start": {[]stretch{{0, down}, {minute, v1}, {2 * minute, v2}}, 1, []string{"v1>v2 pass"}},
		"rolled back at once": {[]stretch{{0, v1}, {minute, v2}, {66 * second, v1}}, 0, []string{"v1>v2 fail"}},
		"rolled back later, and forward again": {
			[]stretch{{0, v1}, {minute, v2}, {2 * minute, v1}, {3 * minute, v2}, {4 * minute, v1}}, 0,
			[]string{"v1>v2 pass", "v2>v1 pass", "v1>v2 pass", "v2>v1 pass"},
		},
		"a rollback is not blamed for what it ends": {
			[]stretch{{0, v1}, {minute, brokenV2}, {3 * minute, v1}}, 0, []string{"v1>v2 fail", "v2>v1 pass"},
		},
		"overtaken": {
			[]stretch{{0, v1}, {minute, v2}, {68 * second, v3}}, 0, []string{"v1>v2 inconclusive", "v2>v3 pass"},
		},
		"overtaken by its fix": {
			[]stretch{{0, v1}, {minute, brokenV2}, {80 * second, v3}}, 0, []string{"v1>v2 fail", "v2>v3 pass"},
		},
		"overtaken by one with a gap": {
			[]stretch{{0, v1}, {minute, v2}, {68 * second, down}, {70 * second, v3}}, 0,
			[]string{"v1>v2 fail", "v2>v3 fail"},
		},
		"a restart": {
			[]stretch{{0, answer{instance: "a"}}, {minute, answer{instance: "b"}}}, 0, []string{"> pass"},
		},
		"the first version to name itself": {[]stretch{{0, answer{}}, {minute, v2}}, 0, []string{">v2 pass"}},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, stretches(c.service...)).until(20*minute).want(c.incidents, c.verdicts...)
		})
	}
}

// canary gives v2 a tenth of the requests from the first minute up to a time.
func canary(until time.Duration, candidate, after answer) func(time.Duration) answer {
	random := rand.New(rand.NewPCG(1, 1))
	return func(at time.Duration) answer {
		switch {
		case at >= until:
			return after
		case at >= minute && random.IntN(10) == 0:
			return candidate
		default:
			return v1
		}
	}
}

func TestALongCanaryGetsOneVerdict(t *testing.T) {
	t.Parallel()
	script(t, canary(20*minute, v2, v2)).until(25*minute).want(0, "v1>v2 pass")
	script(t, canary(20*minute, v2, v1)).until(25*minute).want(0, "v1>v2 fail")
	script(t, canary(24*time.Hour, v2, v2)).until(70*minute).want(0, "v1>v2 fail")

	harmful := script(t, canary(20*minute, brokenV2, v1))
	harmful.until(2*minute).want(0, "v1>v2 fail") // in time to stop it
	harmful.until(25*minute).want(0, "v1>v2 fail")
}

func TestOneOldReplicaOfManyIsNotTakenForGone(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	s := script(t, func(at time.Duration) answer {
		// It answers every 10 s at first. Later it misses 15 s now and then, by chance.
		if at < minute || at < 2*minute && at%(10*second) == 0 || at >= 2*minute && random.IntN(50) == 0 {
			return v1
		}
		return v2
	})
	s.plan.Deploy.Timeout = 10 * minute
	s.until(13*minute).want(0, "v1>v2 fail")
}

func TestInstancesTooBriefToMeetTwiceAreADeploy(t *testing.T) {
	t.Parallel()
	script(t, func(at time.Duration) answer {
		if at < minute {
			return answer{instance: fmt.Sprint(int64(at / (400 * time.Millisecond) % 3))}
		}
		return answer{instance: at.Truncate(400 * time.Millisecond).String()}
	}).until(5*minute).want(0, "> fail")
}

// A kept connection reaches one replica for a while, which is no crash loop. A baseline may begin on such a connection.
func TestConnectionsOlderThanTheBaselineStayPinned(t *testing.T) {
	t.Parallel()
	for _, deployAt := range []time.Duration{4 * minute, 4*minute + second} {
		random, kept := rand.New(rand.NewPCG(1, 1)), ""
		s := script(t, func(at time.Duration) answer {
			a := stretches(stretch{0, v1}, stretch{deployAt, v2})(at)
			if a.instance = kept; at%(400*time.Millisecond) == 0 { // a new connection, which is kept now and then
				a.instance = fmt.Sprint(a.version, "-", random.IntN(32))
			}
			if at%(4*second) == 0 {
				kept = a.instance
			}
			return a
		})
		for len(s.verdicts) == 0 && s.now < 10*minute {
			s.until(s.now + second)
		}
		s.want(0, "v1>v2 pass")
	}
}

func TestWhatIsUsualIsNeitherADeployNorAnIncident(t *testing.T) {
	t.Parallel()
	for name, service := range map[string]func(*rand.Rand, time.Duration) answer{
		"2% errors": func(random *rand.Rand, _ time.Duration) answer {
			return answer{version: "v1", status: map[int]int{0: 500}[random.IntN(50)]}
		},
		"some slow answers": func(random *rand.Rand, _ time.Duration) answer {
			return answer{version: "v1", held: map[int]time.Duration{0: 2 * second}[random.IntN(30)]}
		},
		"an id for each request": func(_ *rand.Rand, at time.Duration) answer { return answer{instance: at.String()} },
		"rare workers": func(random *rand.Rand, _ time.Duration) answer {
			return answer{instance: fmt.Sprint(int(2 * random.ExpFloat64()))}
		},
		"documents with versions of their own": func(random *rand.Rand, _ time.Duration) answer {
			return answer{version: fmt.Sprint(int(5 * random.ExpFloat64())), guessed: true}
		},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*firstSeed, 2))
			script(t, func(at time.Duration) answer { return service(random, at) }).until(time.Hour).want(0)
		})
	}
}

func TestADeploysFirstFailureIsNoBaseline(t *testing.T) {
	t.Parallel()
	// The service has had such failures before, but not lately.
	blips := []time.Duration{minute, 2 * minute, 3 * minute, 8*minute - 2*second, 8*minute + second}
	script(t, func(at time.Duration) answer {
		if slices.Contains(blips, at) {
			return down
		}
		return stretches(stretch{0, v1}, stretch{8 * minute, v2})(at)
	}).until(10*minute).want(0, "v1>v2 fail")
}

func TestWithAClusterOnlyARolloutIsADeploy(t *testing.T) {
	t.Parallel()
	s := script(t, stretches(stretch{0, answer{instance: "a"}}, stretch{minute, answer{instance: "b"}}))
	s.plan.Load.Criteria.Kube = "deployment/app"
	for number, at := range []time.Duration{second / 5, 3 * minute} {
		template := &history.Template{Number: number, Revision: history.Revision{Images: fmt.Sprint("app:", number)}}
		s.until(at).want(0)
		assert.NilError(t, s.current.Mark(history.Mark{At: at, Kind: template.Kind(), Event: template}))
	}
	assert.Equal(t, s.until(3*minute+second).notebook.status.Deploying, "app:1")
	assert.Equal(t, s.current.deploy.From, "app:0")
}

func TestAVersionThatIsReallyAClockFloodsNothing(t *testing.T) {
	t.Parallel()
	s := script(t, func(at time.Duration) answer { return answer{version: at.Truncate(second).String()} })
	s.until(5 * minute)
	assert.Check(t, len(s.verdicts) <= 7, len(s.verdicts))
}

func TestACrashLoopGetsOneVerdictAndItsFixAnother(t *testing.T) {
	t.Parallel()
	script(t, func(at time.Duration) answer {
		return answer{instance: min(max(at, minute), 5*minute).Truncate(4 * second).String()}
	}).until(10*minute).want(0, "> fail", "> pass")
}

func TestAServiceThatShowsNothingIsCalledBlind(t *testing.T) {
	t.Parallel()
	assert.Check(t, script(t, stretches(stretch{0, answer{}})).until(3*second).notebook.status.Blind)
	assert.Check(t, !script(t, stretches(stretch{0, v1})).until(3*second).notebook.status.Blind)
	assert.Check(t, !script(t, stretches(stretch{0, down})).until(3*second).notebook.status.Blind)
}

func TestAJumpOfTheClockInventsNothing(t *testing.T) {
	t.Parallel()
	for _, jump := range []time.Duration{8 * time.Hour, -time.Hour} {
		// The first request after a sleep finds its connection gone.
		s := script(t, stretches(stretch{0, v1}, stretch{minute, v2}, stretch{65 * second, down},
			stretch{65*second + 1, v2}, stretch{2 * minute, v3}))
		s.until(65 * second).jumped = jump
		s.until(3*minute).want(0, "v1>v2 inconclusive", "v2>v3 pass")
		assert.Check(t, strings.Contains(s.verdicts[0].Headline, "clock jumped"), s.verdicts[0].Headline)
		assert.Equal(t, s.verdicts[0].Counts.Errors(), int64(0))
		assert.Check(t, s.verdicts[1].Began.Sub(epoch.Add(2*minute+jump)).Abs() < 2*second, s.verdicts[1].Began)
	}
}

func TestADeployDuringASleepIsInconclusive(t *testing.T) {
	t.Parallel()
	s := script(t, stretches(stretch{0, v1}, stretch{minute, v2}))
	s.until(minute).jumped = time.Hour
	s.until(2*minute).want(0, "v1>v2 inconclusive")
	assert.Check(t, s.verdicts[0].Find("deploy_under_way") != nil, s.verdicts[0].Why)
}

func TestARunThatCannotBeSavedSpoilsOnlyItsOwnVerdict(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no /dev/full")
	}
	s := script(t, stretches(stretch{0, v1}, stretch{minute, v2}, stretch{2 * minute, v3}, stretch{3 * minute, v1}))
	s.outputs = func() (Outputs, error) { return Outputs{Log: "/dev/full"}, nil }
	s.until(110 * second).outputs = func() (Outputs, error) { return Outputs{}, errors.New("no space") }
	s.until(170 * second).outputs = nil
	s.until(4*minute).want(0, "v1>v2 inconclusive", "v2>v3 inconclusive", "v3>v1 pass")
}

func TestASavedDeployIsJudgedAlike(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "run.jsonl")
	s := script(t, stretches(stretch{0, v1}, stretch{10 * minute, down}, stretch{10*minute + 2*second, v2}))
	s.outputs = func() (Outputs, error) { return Outputs{Log: log}, nil }
	s.until(11*minute).want(0, "v1>v2 fail")
	again, err := Report(t.Context(), []string{log}, nil, Outputs{})
	assert.NilError(t, err)
	assert.DeepEqual(t, again.Why, s.verdicts[0].Why)
	assert.Equal(t, again.Counts, s.verdicts[0].Counts)
	assert.Check(t, (time.Duration(again.Deploy.Start)-3*minute).Abs() < second, again.Deploy.Start)
	assert.Check(t, s.verdicts[0].Began.Sub(epoch.Add(10*minute)).Abs() <= second, s.verdicts[0].Began)
}

// It is not parallel, since it weighs the whole heap. With -days 7 there are 500 deploys.
func TestAWatchKeepsItsMemory(t *testing.T) {
	const every = 7 * 24 * time.Hour / 500
	random := rand.New(rand.NewPCG(3, 3))
	s := script(t, func(at time.Duration) answer {
		n := (at + every/2) / every
		if isGap := n%5 == 0 && n > 0 && (at+every/2)%every < 2*second; isGap || random.IntN(200) == 0 {
			return down
		}
		return answer{version: fmt.Sprint("v", int64(n)), instance: fmt.Sprint(int64(n), "-", random.IntN(4))}
	})
	dir, deploys := t.TempDir(), 0
	s.outputs = func() (Outputs, error) {
		deploys++
		s.verdicts, s.incidents = nil, nil
		return Outputs{Log: dir + "/log", JSON: dir + "/json", HTML: dir + "/html"}, nil
	}
	heapAt := func(at time.Duration) int64 {
		s.until(at).verdicts = nil
		runtime.GC()
		runtime.GC() // the first only empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	length := time.Duration(*watchedDays * 24 * float64(time.Hour)).Truncate(every)
	first, last := heapAt(3*every), heapAt(length)
	runtime.KeepAlive(s)
	t.Logf("%d KiB after an hour, and %d KiB after %v with %d deploys", first>>10, last>>10, length, deploys)
	assert.Equal(t, deploys, int(length/every))
	assert.Check(t, last-first < 256<<10)
}
