package streams

import (
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// String returns the burst's line of the story.
func (b *burst) String() string {
	var to, over string
	if b.url != "" {
		to = " to " + b.url
	}
	if b.lasted >= 100*time.Millisecond {
		over = " over " + human.Duration(b.lasted)
	}
	if b.how == result.StreamFailed {
		return human.Sprintf("%v to open a stream%v failed%v (%v)", human.Plural(b.times, "attempt"), to, over,
			b.detail)
	}
	switch {
	case b.times > b.streams:
		over = human.Sprintf(", %v times in all%v", b.times, over)
	case b.streams == b.of && b.of > 1 && b.lasted <= time.Second:
		over = ", all at once"
	}
	text := streamsOf(b.streams, b.of) + to + " " + endedAs(b.how, b.streams) + over + " (" + b.detail + ")"
	if b.reopened < b.times {
		return human.Sprintf("%v; %v never came back", text, b.times-b.reopened)
	}
	return human.Sprintf("%v; back within %v", text, b.gap)
}

func streamsOf(some, all int64) string {
	if all == 1 {
		return "the stream"
	}
	return human.Count(some) + " of " + human.Plural(all, "stream")
}

func endedAs(how history.StreamEnd, streams int64) string {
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

// streamsLost counts the streams that were cut or went silent, and tells of the main problem.
func streamsLost(totals *result.Streams, main result.StreamProblem) *result.Finding {
	var parts []string
	if n := totals.Cut; n > 0 {
		parts = append(parts, human.Plural(n, "stream")+" "+endedAs(history.StreamCut, n))
	}
	if n := totals.Silent; n > 0 {
		parts = append(parts, human.Plural(n, "stream")+" "+endedAs(history.StreamSilent, n))
	}
	return check.Findingf("streams_cut", "%v: %v", strings.Join(parts, " and "), main.Detail).WithNext(main.Advice)
}

func streamsKept(totals *result.Streams) *result.Finding {
	if totals.Closed == 0 {
		return check.Findingf("streams_kept", "%v stayed open", human.Plural(totals.Wanted, "stream"))
	}
	return check.Findingf("streams_kept", "no stream was cut: %v %v closed in good order, and back within %v",
		totals.Closed, was(totals.Closed), totals.LongestGap)
}

func neverOpened(t *target, streams int64) *result.Finding {
	f := check.Findingf("streams_never_opened", "%v to %v never opened", streamsOf(streams, t.wanted), t.URL)
	if t.lastFailure.Detail != "" {
		f.Text += ": " + t.lastFailure.Detail
	}
	return f.WithNext(problemKind{how: result.StreamFailed, local: t.lastFailure.Local}.advice())
}

func stillDown(streams int64) *result.Finding {
	return check.Findingf("streams_still_down",
		"%v %v still not open again", human.Plural(streams, "stream"), was(streams))
}

// leftBehind is for streams that stayed on what the deploy was to replace. Its version may be unknown.
func leftBehind(streams, of int64, version string) *result.Finding {
	if version == "" {
		return check.Findingf("streams_outlived", "%v %v still on the connection from before the deploy at the end; "+
			"if an old process holds them, let the run last until it has gone", streamsOf(streams, of), was(streams))
	}
	return check.Findingf("streams_left_behind",
		"%v %v still on the old version %v, so the deploy's effect on them was not seen; "+
			"have the deploy wait until the old processes have gone", streamsOf(streams, of), was(streams), version)
}

func noNumbers(t *target) *result.Finding {
	if t.counts.Messages == 0 {
		return check.Findingf("no_messages", "no message came from %v", t.URL)
	}
	if limit := t.counts.Above; limit > 0 {
		return check.Findingf("messages_too_large", "no number was read from %v: its messages are above the limit of %v",
			t.URL, size(limit)).WithNext("Number smaller messages, or hold fewer streams if there are over 128.")
	}
	return check.Findingf("no_numbers", "none of %v from %v had a whole number in %v",
		human.Plural(t.counts.Messages, "message"), t.URL, t.Seq)
}

func size(bytes int) string {
	if bytes%(1<<20) == 0 {
		return human.Count(bytes>>20) + " MiB"
	}
	return human.Plural(bytes, "byte")
}

func abandoned(streams int64, answer string) *result.Finding {
	return check.Findingf("streams_abandoned", "a browser would have given up %v for good, at a reconnect (%v)",
		human.Plural(streams, "event stream"), answer).
		WithNext("Have a replica ready before the old one ends its streams: EventSource retries only if it gets no " +
			"answer. If your client retries by itself, give --assert 'streams_cut<=100%'.")
}

func (k problemKind) advice() string {
	switch {
	case k.local:
		return "This machine ran out of ports or file descriptors. Lower --streams, raise ulimit -n, or use --shard."
	case k.how == history.StreamSilent:
		return "Look for a replica that hangs, or that went away without closing its connections, " +
			"and for a proxy that buffers the stream."
	case k.erred:
		return "The server ended the stream with an error, or sent what a client cannot read. " +
			"Look in its log at that time. If it was only stopping, it should close with 1001 or status 0."
	case k.how == history.StreamCut:
		return "" // that depends on what the deploy did just before
	case k.reopening:
		return "Clients found no replica when they came back. " +
			"Have the new one ready before the old one ends its streams."
	default:
		return "Check the URL, the credentials and the Origin header, " +
			"and that the proxy passes on Upgrade and does not buffer."
	}
}
