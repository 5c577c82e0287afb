package finding

import (
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// What the streams of a run did or did not show.
const (
	NoStreamOpened     Fixed = "no stream was ever open"
	NoStreamEnded      Fixed = "no stream had to be reopened"
	NoSequence         Fixed = "messages have no sequence number without --stream-seq"
	StreamsUnaccounted Fixed = "the history does not account for every stream"
)

// What a run cannot see of its streams.
var (
	SkippedSequence = Skipped{What: "whether messages were lost while streams reconnected", With: "--stream-seq PATH"}
	SkippedUnframed = Skipped{What: "whether event streams ended in good order: " +
		"their responses are not chunked, so a server that dies looks like one that closes"}
)

// StreamFailed stands beside the ways in which a stream ends, for one that did not open.
const StreamFailed history.StreamEnd = "failed"

// StreamBurst is a number of streams that ended in the same way, or attempts to
// open one that failed, close together in time.
type StreamBurst struct {
	URL     string // empty if the run has only one
	How     history.StreamEnd
	Detail  string // of the first
	Streams int64  // how many different ones
	Of      int64
	Times   int64
	Lasted  time.Duration
	// Back counts the streams that were reopened, and Gap is the longest that took.
	Back int64
	Gap  time.Duration
}

// atOnce is how close together ends must be to be called simultaneous.
const atOnce = time.Second

func (f StreamBurst) String() string {
	to := ""
	if f.URL != "" {
		to = " to " + f.URL
	}
	if f.How == StreamFailed {
		return fmt.Sprintf("%s to open a stream%s failed%s (%s)", plural(f.Times, "attempt"), to, f.over(), f.Detail)
	}
	text := streamsOf(f.Streams, f.Of) + to + " " + ended(f.How, f.Streams)
	switch {
	case f.Times > f.Streams:
		text += ", " + count(f.Times) + " times in all" + f.over()
	case f.Streams == f.Of && f.Of > 1 && f.Lasted <= atOnce:
		text += ", all at once"
	default:
		text += f.over()
	}
	text += " (" + f.Detail + ")"
	if f.Back < f.Times {
		return text + "; " + count(f.Times-f.Back) + " never came back"
	}
	return text + "; back within " + span(f.Gap)
}

func (f StreamBurst) over() string {
	if f.Lasted < 100*time.Millisecond {
		return ""
	}
	return " over " + span(f.Lasted)
}

func streamsOf(some, all int64) string {
	if all == 1 {
		return "the stream"
	}
	return count(some) + " of " + plural(all, "stream")
}

func ended(how history.StreamEnd, streams int64) string {
	switch how {
	case history.StreamSilent:
		return "went silent"
	case history.StreamClosed:
		return was(streams) + " closed in good order"
	default:
		return was(streams) + " cut"
	}
}

func was(n int64) string {
	if n == 1 {
		return "was"
	}
	return "were"
}

// StreamsLost is what the gate on cut streams finds, if there were any.
type StreamsLost struct {
	Cut, Silent int64
	// Detail and Advice are of the most frequent kind.
	Detail, Advice string
}

func (f StreamsLost) String() string {
	var parts []string
	if f.Cut > 0 {
		parts = append(parts, plural(f.Cut, "stream")+" "+ended(history.StreamCut, f.Cut))
	}
	if f.Silent > 0 {
		parts = append(parts, plural(f.Silent, "stream")+" "+ended(history.StreamSilent, f.Silent))
	}
	return strings.Join(parts, " and ") + ": " + f.Detail
}

// Next implements Actionable.
func (f StreamsLost) Next() string { return f.Advice }

// StreamAdvice says what to do about streams that went wrong in one way.
type StreamAdvice struct {
	How   history.StreamEnd
	Local bool
	// Reopening says that attempts failed for a stream that had been open.
	Reopening bool
	Erred     bool // as in history.StreamEnded
}

func (f StreamAdvice) String() string {
	switch {
	case f.Local:
		return "This machine ran out of ports or file descriptors. Lower --streams, raise ulimit -n, or use --shard."
	case f.How == history.StreamSilent:
		return "Look for a replica that hangs, or that went away without closing its connections, " +
			"and for a proxy that buffers the stream."
	case f.Erred:
		return "The server ended the stream with an error, or sent what a client cannot read. " +
			"Look in its log at that time. If it was only stopping, it should close with 1001 or status 0."
	case f.How == history.StreamCut:
		return "End each stream in good order before its process exits, and give the proxy time to pass that on. " +
			"If your clients reconnect and lose nothing, allow cuts with a gate such as 'streams_cut<=100%'."
	case f.Reopening:
		return "Clients found no replica when they came back. " +
			"Have the new one ready before the old one ends its streams."
	default:
		return "Check the URL and the credentials, and that the proxy passes on Upgrade and does not buffer."
	}
}

// StreamsNeverOpened is a URL to which some streams were never open.
type StreamsNeverOpened struct {
	URL         string
	Streams, Of int64
	Detail      string // of the last attempt; empty if there was none
	Local       bool
}

func (f StreamsNeverOpened) String() string {
	text := streamsOf(f.Streams, f.Of) + " to " + f.URL + " never opened"
	if f.Detail != "" {
		text += ": " + f.Detail
	}
	return text
}

// Next implements Actionable.
func (f StreamsNeverOpened) Next() string {
	return StreamAdvice{How: StreamFailed, Local: f.Local}.String()
}

// StreamsOpened is a run in which every stream was open at some time.
type StreamsOpened struct{ Streams int64 }

func (f StreamsOpened) String() string { return plural(f.Streams, "stream") + " opened" }

// StreamsLocalTrouble is the attempts that this machine could not make.
type StreamsLocalTrouble struct{ Attempts int64 }

func (f StreamsLocalTrouble) String() string {
	return plural(f.Attempts, "attempt") + " to open a stream failed on this machine, " +
		"so their gaps say nothing of the server"
}

// Next implements Actionable.
func (StreamsLocalTrouble) Next() string { return StreamAdvice{Local: true}.String() }

// StreamsPaused is the streams that were lost, or stayed down, while this process
// was stopped.
type StreamsPaused struct {
	For     time.Duration
	Streams int64
}

func (f StreamsPaused) String() string {
	return fmt.Sprintf("loadcheck did not run for %s, so what became of %s then says nothing of the server",
		span(f.For), plural(f.Streams, "stream"))
}

// StreamsOpenedLate is the streams that a deploy could not have harmed.
type StreamsOpenedLate struct{ Streams, Of int64 }

func (f StreamsOpenedLate) String() string {
	return streamsOf(f.Streams, f.Of) + " first opened after the deploy had begun"
}

// StreamsEndAtOnce is a wait in which streams were accepted, but did not stay open.
type StreamsEndAtOnce struct{ Wait time.Duration }

func (f StreamsEndAtOnce) String() string {
	return "for " + span(f.Wait) + ", the server ended a stream as soon as it had opened"
}

// Next implements Actionable.
func (StreamsEndAtOnce) Next() string {
	return "Check the credentials, and whether the server expects a first message (--stream-send)."
}

// StreamsStillDown is the streams whose wait had no end.
type StreamsStillDown struct{ Streams int64 }

func (f StreamsStillDown) String() string {
	return plural(f.Streams, "stream") + " " + was(f.Streams) + " still not open again"
}

// StreamsOverdue is the streams that owe a sign of life.
type StreamsOverdue struct{ Streams int64 }

func (f StreamsOverdue) String() string {
	return plural(f.Streams, "stream") + " still owed a sign of life"
}

// StreamsOutlived is the streams that stayed on what the deploy was to replace.
type StreamsOutlived struct {
	Streams, Of int64
	OldVersion  string // empty unless they are known to be on one
}

func (f StreamsOutlived) String() string {
	streams := streamsOf(f.Streams, f.Of) + " " + was(f.Streams)
	if f.OldVersion == "" {
		return streams + " still on the connection from before the deploy at the end; " +
			"if an old process holds them, let the run last until it has gone"
	}
	return streams + " still on the old version " + f.OldVersion + ", so the deploy's effect on them was not seen; " +
		"have the deploy wait until the old processes have gone"
}

// StreamsQuiet is the streams that may have been dead since the deploy.
type StreamsQuiet struct{ Streams int64 }

func (f StreamsQuiet) String() string {
	return "whether " + plural(f.Streams, "quiet stream") + " outlived the deploy: " +
		"nothing came after it, and without a regular beat nothing was due"
}

// Flag implements Unchecked.
func (StreamsQuiet) Flag() string { return "" }

// NoNumbers is a URL whose messages lacked the sequence number.
type NoNumbers struct {
	URL, Seq string
	Messages int64
}

func (f NoNumbers) String() string {
	if f.Messages == 0 {
		return "no message came from " + f.URL
	}
	return fmt.Sprintf("none of %s from %s had a whole number in %s", plural(f.Messages, "message"), f.URL, f.Seq)
}

// SomeUnnumbered is the reopened streams whose numbers did not show what they missed.
type SomeUnnumbered struct{ Streams int64 }

func (f SomeUnnumbered) String() string {
	return plural(f.Streams, "stream") + " had no numbered message both before and after a reconnect, " +
		"so a loss would not show"
}

// StreamsRenumbered is the streams whose numbers started again.
type StreamsRenumbered struct{ Streams int64 }

func (f StreamsRenumbered) String() string {
	return "the numbers of " + plural(f.Streams, "stream") + " started again, so a loss would not show; " +
		"--stream-seq needs a number that goes on across connections and replicas"
}

// MessagesRepeated is the messages whose numbers had come before.
type MessagesRepeated struct{ Messages int64 }

func (f MessagesRepeated) String() string {
	return plural(f.Messages, "message") + " had a number that had come before; " +
		"if clients do not drop those, add the gate 'messages_repeated==0'"
}

// StreamsKept is a run in which no stream was cut.
type StreamsKept struct {
	Streams, Closed int64
	Gap             time.Duration
}

func (f StreamsKept) String() string {
	if f.Closed == 0 {
		return plural(f.Streams, "stream") + " stayed open"
	}
	return fmt.Sprintf("no stream was cut: %s %s closed in good order, and back within %s",
		count(f.Closed), was(f.Closed), span(f.Gap))
}

// MessagesKept is a run whose numbered messages had no gaps.
type MessagesKept struct{ Messages int64 }

func (f MessagesKept) String() string {
	return "none of " + plural(f.Messages, "numbered message") + " was missed"
}
