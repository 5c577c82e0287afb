package verdict_test

import (
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// streamEvent is an event of the only stream, so many seconds into the run.
type streamEvent struct {
	at    float64
	event history.Event
}

func streamEnd(how history.StreamEnd) *history.StreamEnded {
	return &history.StreamEnded{How: how, Lasted: history.Micros(time.Second)}
}

func judgeStream(t *testing.T, length time.Duration, events []streamEvent) *result.Summary {
	t.Helper()
	a := verdict.New(verdict.Options{})
	defer a.Close()
	load := history.Load{Duration: length, Streams: []history.StreamTarget{{URL: "ws://shop/ws", Count: 1}}}
	_ = a.Start(history.Start{Time: time.Unix(1, 0), Load: load})
	for _, e := range events {
		_ = a.Mark(history.Mark{At: time.Duration(e.at * float64(time.Second)), Kind: e.event.Kind(), Event: e.event})
	}
	_ = a.End(history.End{At: length})
	s, err := a.Summary()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAStreamsHistoryPassesOnlyOnEvidenceAndFailsOnlyOnTheServersFaults(t *testing.T) {
	opened := &history.StreamOpened{}
	held, closed := streamEnd(history.StreamHeld), streamEnd(history.StreamClosed)
	paused := &history.StreamsPaused{For: history.Micros(10 * time.Second)}
	toldToWait := streamEnd(history.StreamClosed)
	toldToWait.Delay = history.Micros(8 * time.Second)
	for name, c := range map[string]struct {
		events []streamEvent
		want   result.Verdict
		why    result.Kind
	}{
		"held":      {[]streamEvent{{0, opened}, {20, held}}, result.Pass, ""},
		"no events": {nil, result.Inconclusive, "streams_never_opened"},
		"no end":    {[]streamEvent{{0, opened}}, result.Inconclusive, "streams_unreported"},
		"a lost event": {
			[]streamEvent{{0, opened}, {5, opened}, {20, held}}, result.Inconclusive, "streams_unreported",
		},
		"an unknown end": {
			[]streamEvent{{0, opened}, {5, streamEnd("new")}, {6, opened}, {20, held}}, result.Fail, "streams_cut",
		},
		"slow to return": {[]streamEvent{{0, opened}, {5, closed}, {11, opened}, {20, held}}, result.Fail, "reconnect"},
		"told to wait":   {[]streamEvent{{0, opened}, {5, toldToWait}, {14, opened}, {20, held}}, result.Pass, ""},
		"gone for good":  {[]streamEvent{{0, opened}, {5, closed}}, result.Fail, "reconnect"},
		"late at first": {
			[]streamEvent{{0, &history.StreamFailed{}}, {9, opened}, {20, held}}, result.Fail, "reconnect",
		},
		"out of ports": {
			[]streamEvent{{0, opened}, {5, closed}, {6, &history.StreamFailed{Local: true}}, {15, opened}, {20, held}},
			result.Inconclusive, "streams_local",
		},
		"paused while down": {
			[]streamEvent{{0, opened}, {5, closed}, {15, paused}, {15, opened}, {20, held}},
			result.Inconclusive, "streams_paused",
		},
		"dropped while paused": {
			[]streamEvent{{0, opened}, {15, paused}, {15, streamEnd(history.StreamPaused)}, {16, opened}, {20, held}},
			result.Inconclusive, "streams_paused",
		},
		"paused to no effect": {[]streamEvent{{0, opened}, {15, paused}, {20, held}}, result.Pass, ""},
	} {
		s := judgeStream(t, 20*time.Second, c.events)
		if s.Verdict != c.want || c.why != "" && s.Find(c.why) == nil {
			t.Errorf("%s: got %s: %v", name, s.Verdict, s.Findings)
		}
	}
}

func TestALongRunOfStreamsStaysSmallAndAddsUp(t *testing.T) {
	const cuts = 5000
	var events []streamEvent
	for i := range cuts {
		at := float64(10 * i)
		events = append(events, streamEvent{at, &history.StreamOpened{}})
		events = append(events, streamEvent{at + 9, streamEnd(history.StreamCut)})
	}
	s := judgeStream(t, cuts*10*time.Second, events)
	var inBins int64
	for _, bin := range s.Streams.Overview {
		inBins += bin.Cut
	}
	if s.Streams.Cut != cuts || inBins != cuts || len(s.Streams.Overview) > 600 || len(s.Story) > 5 {
		t.Errorf("%d cuts, %d in %d bins, %d lines", s.Streams.Cut, inBins, len(s.Streams.Overview), len(s.Story))
	}
}
