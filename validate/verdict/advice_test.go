package verdict_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// switched returns 40 s with a deploy from 10 to 15 s, which brings v2 at 14 s.
func switched() *historytest.Run {
	run := historytest.Steady(20, 40*sec).Deploy(10*sec, 15*sec, 0).Change(14*sec, 40*sec, version("v2"))
	run.Start.Criteria.StableFor = 10 * sec
	return run
}

// failing fails a request with a status. The response names a version, or none.
func failing(status int, version string) func(*history.Record) {
	return func(r *history.Record) {
		historytest.Fail(history.HTTP, history.Status, status)(r)
		r.Version, r.Latency = version, ms
	}
}

func printing(run *historytest.Run, follow int, at time.Duration, text string) *historytest.Run {
	line := &history.OutputLine{Printed: history.Micros(at), Follow: follow}
	run.Marks = append(run.Marks, history.Mark{At: at, Kind: line.Kind(), Event: line, Text: text})
	run.Start.Criteria.Follows = []string{"tail -F app.log"}
	return run
}

func TestTheNextStepNamesTheCause(t *testing.T) {
	t.Parallel()
	unversioned := func(run *historytest.Run) *historytest.Run { return run.Change(0, 40*sec, version("")) }
	invalid := func(reason history.Reason) func(*history.Record) {
		return historytest.Fail(history.Invalid, reason, 200)
	}
	dropped := func(server string, cause history.Cause) *historytest.Run {
		run := switched().Change(0, 40*sec, func(r *history.Record) { r.Server = server })
		return run.Change(13*sec, 13050*ms, func(r *history.Record) {
			historytest.Fail(history.Transport, history.Closed, 0)(r)
			r.Conn, r.Cause = history.NewConn, cause
		})
	}
	cut := func(r *history.Record) {
		failing(502, "")(r)
		r.Latency = 150 * ms
	}
	rolledBack := switched().Change(20*sec, 40*sec, version("v1"))
	rolledBack.Start.Criteria.ExpectVersion = "v2"
	for name, c := range map[string]struct {
		run       *historytest.Run
		want, not string
	}{
		"the old version, by name": {switched().Change(11*sec, 14*sec, failing(500, "v1")), "broke the old version", "new version"},
		"the old version, by time": {switched().Change(11*sec, 14*sec, failing(500, "")), "broke the old version", "new version"},
		"the new version":          {switched().Change(14*sec, 40*sec, every(3, failing(500, "v2"))), "goes on failing", "old"},
		"its first second":         {switched().Change(14*sec, 15*sec, failing(500, "v2")), "only as it started", "Roll back"},
		"a second long after":      {switched().Change(25*sec, 26*sec, failing(500, "v2")), "well after", "ready"},
		"not ready":                {switched().Change(14*sec, 15*sec, failing(503, "v2")), "before it was ready", "Roll back"},
		"no version to go by":      {unversioned(switched().Change(11*sec, 14*sec, failing(500, ""))), "Look up", "version"},
		"one class of two":         {switched().Change(14*sec, 40*sec, ofClass("slow", failing(503, ""))), "Only slow", "rate limit"},
		"gRPC health": {switched().Change(14*sec, 15*sec, func(r *history.Record) {
			r.Outcome, r.Reason, r.Detail = history.Invalid, history.Unexpected, history.NotServing+"NOT_SERVING"
		}), "not serving", "expectation"},
		"scattered, with a gap at the end": {unversioned(switched().Change(14*sec, 38*sec, every(11, failing(500, "")))),
			"has failed since", "stopped"},
		"GraphQL errors that pass": {unversioned(switched().Change(11*sec, 14*sec, invalid(history.GraphQLErrors))),
			"migration", "new version"},
		"GraphQL errors that stay": {unversioned(switched().Change(14*sec, 40*sec, invalid(history.GraphQLErrors))),
			"new version lacks", "migration"},
		"a 400 that passes": {unversioned(switched().Change(11*sec, 14*sec, failing(400, ""))), "migration", "now says"},
		"a page for two seconds": {unversioned(switched().Change(14*sec, 16*sec, invalid(history.TypeChanged))),
			"maintenance", "route"},
		"too few to be sure": {unversioned(switched().Change(14*sec, 40*sec, every(131, failing(500, "")))),
			"service's own", "has failed since"},
		"a stop and a start": {switched().Change(13*sec, 14*sec, refused).Change(12900*ms, 13*sec, func(r *history.Record) {
			r.Outcome, r.Reason, r.Cause = history.Transport, history.Reset, history.InFlight
		}), "Nothing was listening", "in flight"},
		"a new connection that Caddy drops": {dropped("Caddy", history.Race), "with no reload", "Stop routing"},
		"one that a busy Caddy drops late":  {dropped("Caddy", history.InFlight), "with no reload", "SIGTERM"},
		"a reload that is told late": {printing(dropped("", history.InFlight), 0, 14500*ms, "caddy has been reloaded"),
			"with no reload", "SIGTERM"},
		"a cut, and then nothing": {switched().Change(11*sec, 14*sec, failing(502, "")).Change(10800*ms, 10850*ms, cut),
			"Nothing was serving", "in flight"},
		"a cut alone":            {switched().Change(10800*ms, 10850*ms, cut), "in flight", "Nothing was serving"},
		"one that another cuts":  {dropped("", history.InFlight), "SIGTERM", "Caddy"},
		"one that another drops": {dropped("", history.Race), "Stop routing", "Caddy"},
		"a rollback":             {rolledBack, "rolled back", "replica"},
	} {
		s := judged(t, c.run)
		failed := slices.DeleteFunc(slices.Clone(s.Findings), func(f result.Finding) bool {
			return f.Kind == result.KindBaselineTooShort
		})
		if !strings.Contains(s.Next, c.want) || strings.Contains(s.Next, c.not) || len(failed) != 1 {
			t.Errorf("%s: %+v", name, s.Findings)
		}
		if difference := s.Versions; name == "its first second" && difference[1].Difference != "" {
			t.Errorf("the switch is held against the version: %s", difference[1].Difference)
		}
	}
}

func TestTheLineThatIsNewWithTheTroubleIsShownOnce(t *testing.T) {
	t.Parallel()
	run := printing(switched().Change(11*sec, 14*sec, failing(500, "v1")), 0, 10900*ms, "migrating")
	for at := time.Duration(0); at < 20*sec; at += 50 * ms {
		printing(run, 1, at, fmt.Sprintf("%v GET /items/%d 200", at, at/ms))
		printing(run, 1, at, fmt.Sprintf("%v CacheError: miss on key%d", at, at/ms))
		if 11*sec <= at && at < 14*sec {
			printing(run, 1, at+ms, fmt.Sprintf("%v Internal Server Error: /items/%d", at, at/ms))
			printing(run, 1, at+2*ms, "OperationalError: no such column: price")
		}
	}
	e := judged(t, run).Findings[0].Evidence
	if e.Output.New.Text != "OperationalError: no such column: price" || e.Output.New.Count != 60 ||
		e.Output.Step().Text != "migrating" || e.ID == "" || e.At < result.Millis(11*sec) {
		t.Errorf("%+v, %+v", e, e.Output.New)
	}
}

func TestACachedVersionIsBlamedOnTheCache(t *testing.T) {
	t.Parallel()
	for cache, want := range map[string]result.Kind{"X-Cache: HIT": "version_cached", "": "version_never_came"} {
		run := switched()
		run.Start.Load.VersionURL, run.Start.Criteria.ExpectVersion = "http://app.test/version", "v2"
		for at := time.Duration(0); at < 40*sec; at += 100 * ms {
			poll := &history.VersionPoll{Due: history.Micros(at), Version: "v1", Cache: cache}
			run.Marks = append(run.Marks, history.Mark{At: at + ms, Kind: poll.Kind(), Event: poll})
		}
		if s := judged(t, run); s.Verdict == result.Pass || s.Findings[0].Kind != want {
			t.Errorf("%q: %+v", cache, s.Findings)
		}
	}
}

func TestFewSightingsProveNoVersion(t *testing.T) {
	t.Parallel()
	for onNew, want := range map[int64]result.Level{9: result.LevelUnchecked, 100: result.LevelProved} {
		run := switched().Change(0, 40*sec, func(r *history.Record) {
			if r.Conn = history.ReusedConn; r.Seq >= 800-onNew {
				r.Conn = history.NewConn
			}
		})
		run.Start.Criteria.ExpectVersion = "v2"
		s := judged(t, run)
		if found := cmp.Or(s.Find("version_alone"), s.Find("version_barely_seen")); found.Level != want {
			t.Errorf("%d sightings: %+v", onNew, found)
		}
	}
}

func TestAStallJustAfterTheCommandIsPartOfTheChange(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 30*sec).Deploy(10*sec, 10010*ms, 0).
		Change(10100*ms, 12*sec, ofClass("fast", func(r *history.Record) { r.Latency = 12*sec - r.Due + ms }))
	phases := judged(t, run).Classes["fast"].Phases
	if *phases.During.Latency.Max < result.Millis(sec) || *phases.After.Latency.Max > result.Millis(600*ms) {
		t.Errorf("during %v, after %v", phases.During.Latency.Max, phases.After.Latency.Max)
	}
}

func TestJourneysThatBreakOnlyAcrossVersionsPointToLostState(t *testing.T) {
	t.Parallel()
	run := switched()
	run.Start.Load.Classes = []history.Class{{Name: "buy.cart"}, {Name: "buy.pay"}}
	run.Start.Load.Users = &history.UserLoad{Journeys: []history.Journey{{Name: "buy", Classes: []string{"buy.cart", "buy.pay"}}}}
	for _, cart := range run.Records {
		cart.Class, cart.Latency, cart.Continues = "buy.cart", ms, true
		pay := cart
		pay.Class, pay.Step, pay.Continues, pay.Due, pay.ID = "buy.pay", 1, false, cart.Due+sec, cart.ID+"b"
		if pay.Due >= 14*sec && cart.Due < 14*sec {
			failing(http.StatusNotFound, "v2")(&pay)
		}
		run.Records[cart.Seq] = cart
		run.Records = append(run.Records, pay)
	}
	run.End.Scheduled *= 2
	if s := judged(t, run); !strings.Contains(s.Next, "lacks state") {
		t.Errorf("%+v", s.Findings)
	}
}
