package stream_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// The stream has every kind of line, with every kind of line end. Its last event
// is cut off, so the id to come back with is 3.
const awkwardEvents = "\uFEFFid: 1\r\ndata: {\"n\":\r\ndata:1}\r\n\r\n" +
	": a comment\revent: other\rid:2\rdata: {\"n\": 2}\r\r" +
	"retry: soon\nretry: 700\nunknown\n\n" +
	"id: 3\nid: with\x00nul\ndata\n\n" +
	"id: 4\ndata: {\"n\": 4}\n"

func TestEventsAreParsedAsTheStandardSaysHoweverTheyAreSplit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, seq := range []string{"event-id", "n"} {
		var pieces []string
		for rest := awkwardEvents; rest != ""; {
			size := min(1+random.IntN(4), len(rest))
			pieces = append(pieces, rest[:size])
			rest = rest[size:]
		}
		t.Run(seq, func(t *testing.T) {
			t.Parallel()
			var ended atomic.Pointer[time.Time]
			back := make(chan struct{})
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if ended.Load() == nil {
					for _, piece := range pieces {
						sendEvents(w, piece)
						time.Sleep(time.Millisecond)
					}
					ended.Store(new(time.Now()))
					return
				}
				id, waited := r.Header.Get("Last-Event-ID"), time.Since(*ended.Load())
				if id != "3" || waited < 700*time.Millisecond || r.Header.Get("Accept") != "text/event-stream" {
					t.Errorf("came back after %v with %v", waited, r.Header)
				}
				sendEvents(w, "id: 4\ndata: {\"n\": 3}\n\n")
				close(back)
				<-r.Context().Done()
			})
			plan := deploying(hold(1, url), func() { <-back })
			plan.Load.Streams[0].Seq = seq
			r := run(t, plan).is(result.Pass).has(ends{opened: 2, closed: 1})
			if s := r.Streams; s.Messages != 4 || *s.Missed != 0 || *s.Repeated != 0 {
				t.Errorf("%d messages, %d missed, %d repeated", s.Messages, *s.Missed, *s.Repeated)
			}
			// The gate leaves out the delay that the server asked for, and the gap does not.
			wait, _ := r.Measure("reconnect")
			if gap := time.Duration(r.Streams.LongestGap).Seconds() * 1000; gap-wait < 699 || gap-wait > 701 {
				t.Errorf("a gap of %v ms was a wait of %v ms", gap, wait)
			}
		})
	}
}

func TestAnEventStreamWithoutAPeriodMayBeQuiet(t *testing.T) {
	t.Parallel()
	plan := hold(1, serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendEvents(w, slices.Repeat([]string{"data: a burst\n\n"}, 50)...)
		<-r.Context().Done()
	}))
	plan.Load.Duration = 3 * time.Second
	plan.Load.Timeout = time.Second
	run(t, plan).is(result.Pass).has(ends{opened: 1})
}

// sendEvenHeartbeats sends heartbeats until enough of them were on time. A busy machine
// delays some, and a beat that was not regular promises nothing.
func sendEvenHeartbeats(w http.ResponseWriter) {
	const beat = 600 * time.Millisecond
	sendEvents(w, ": still here\n")
	for lead, sent := 0, 0; lead < 4 && sent < 40; sent++ {
		began := time.Now()
		time.Sleep(beat)
		sendEvents(w, ": still here\n")
		if time.Since(began) < beat+beat/8 {
			lead++
		} else {
			lead -= 3
		}
	}
}

func TestAnEventStreamWhoseHeartbeatsStopIsSilent(t *testing.T) {
	t.Parallel()
	givenUp := make(chan struct{})
	var connections atomic.Int64
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendEvents(w)
		if connections.Add(1) == 1 {
			defer close(givenUp)
			sendEvenHeartbeats(w)
		} else {
			keepSending(r.Context(), func() { sendEvents(w, ": still here\n") })
		}
		select {
		case <-r.Context().Done():
		case <-time.After(30 * time.Second):
		}
	})
	plan := deploying(hold(1, url), func() { <-givenUp })
	plan.Load.Timeout = 2 * time.Second
	run(t, plan).is(result.Fail).has(ends{opened: 2, silent: 1}).says("after it was due")
}

func TestAStreamThatWasQuietSinceTheDeployIsSaidToBeUnchecked(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendEvents(w)
		<-r.Context().Done()
	})
	run(t, deploying(hold(2, url), func() {})).is(result.Pass).says("whether 2 quiet streams")
}

func TestEachEndOfAnEventStreamIsJudged(t *testing.T) {
	t.Parallel()
	const head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
	const chunked = head + "Transfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n"
	const endless = head + "\r\ndata: "
	closed, cut := ends{opened: 2, closed: 1}, ends{opened: 2, cut: 1}
	for name, c := range map[string]struct {
		response string
		want     ends
		says     string
	}{
		"last chunk":      {chunked + "0\r\n\r\n", closed, "the body ended"},
		"no last chunk":   {chunked, cut, "before the end of the body"},
		"not chunked":     {head + "\r\ndata: 1\n\n", closed, "looks like one that closes"},
		"in an event":     {head + "\r\ndata: 1\n\ndata: 2", cut, "in the middle of an event"},
		"an endless line": {endless, cut, "64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int64
			back := make(chan struct{})
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if connections.Add(1) > 1 {
					sendEvents(w)
					close(back)
					<-r.Context().Done()
					return
				}
				conn, _, _ := w.(http.Hijacker).Hijack()
				defer conn.Close()
				_, err := io.WriteString(conn, c.response)
				for more := make([]byte, 64<<10); err == nil && c.response == endless; {
					_, err = conn.Write(more)
				}
			})
			run(t, deploying(hold(1, url), func() { <-back })).has(c.want).says(c.says)
		})
	}
}

func TestThePiecesOfASlowMessageAreNoBeat(t *testing.T) {
	t.Parallel()
	plan := hold(1, serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendEvents(w, "data: ")
		for range 20 {
			time.Sleep(60 * time.Millisecond)
			sendEvents(w, "a snapshot ")
		}
		sendEvents(w, "\n\n")
		<-r.Context().Done()
	}))
	plan.Load.Timeout = 2 * time.Second
	run(t, awaiting(plan, 1)).is(result.Pass).has(ends{opened: 1})
}

func TestAMessageTooLargeToReadIsNotMissed(t *testing.T) {
	t.Parallel()
	large := `data: {"n": 2, "text": "` + strings.Repeat("x", 2<<20) + "\"}\n\n"
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendEvents(w, "data: {\"n\": 1}\n\n", large, "data: {\"n\": 3}\n\n")
		<-r.Context().Done()
	})
	plan := awaiting(hold(1, url), 3)
	plan.Load.Streams[0].Seq = "n"
	if s := run(t, plan).is(result.Pass).Streams; s.Messages != 3 || *s.Missed != 0 {
		t.Errorf("%d messages, %d missed", s.Messages, *s.Missed)
	}
}
