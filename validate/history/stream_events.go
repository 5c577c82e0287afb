package history

import "time"

//nolint:gochecknoinits // so that an event is added in one file
func init() {
	register(&StreamOpened{}, &StreamFailed{}, &StreamEnded{}, &StreamCounts{}, &StreamsPaused{})
}

// The metrics of streams.
var (
	StreamsOpen    = &Metric{Name: "streams_open", Help: "Streams that are open now.", Gauge: true}
	StreamsTotal   = &Metric{Name: "streams_total", Help: "Streams by what happened to them.", Label: "event"}
	StreamMessages = &Metric{Name: "stream_messages_total", Help: "Messages received on streams."}
)

// StreamTarget describes the streams that were to be held open to one URL.
type StreamTarget struct {
	URL   string `json:"url"`   // its scheme, host and path
	Count int    `json:"count"` // of all shards together
	// Seq is where a message has its sequence number, if that was asked.
	Seq string `json:"seq,omitempty"`
}

// StreamID names one held stream. It stays the same when the stream is reopened.
type StreamID struct {
	Target int `json:"target"` // its position in Load.Streams
	Stream int `json:"stream"` // from 0, below the target's Count
}

// StreamOpened is an attempt to open a stream that succeeded.
type StreamOpened struct {
	StreamID
	// Version and Instance are from the head of the response.
	Version  string `json:"version,omitempty"`
	Instance string `json:"instance,omitempty"`
}

// Kind implements Event.
func (*StreamOpened) Kind() MarkKind { return "stream_opened" }

// Describe serves Mark.Describe.
func (*StreamOpened) Describe() Description {
	return Description{Counts: []Count{{StreamsOpen, "", 1}, {StreamsTotal, "opened", 1}}}
}

// StreamFailed is an attempt to open a stream that did not succeed.
type StreamFailed struct {
	StreamID
	Detail string `json:"detail"`
	// Local says that this machine was at fault, as when it has no ports left.
	Local bool `json:"local,omitempty"`
	// BrowserGivesUp says that an EventSource would never try again after this answer.
	BrowserGivesUp bool `json:"browser_gives_up,omitempty"`
}

// Kind implements Event.
func (*StreamFailed) Kind() MarkKind { return "stream_failed" }

// Describe serves Mark.Describe.
func (e *StreamFailed) Describe() Description {
	return Description{
		Severity: Harmful,
		Text:     "a stream did not open",
		Detail:   e.Detail,
		Counts:   []Count{{StreamsTotal, "failed", 1}},
	}
}

// StreamEnd says how a stream ended.
type StreamEnd string

// The ways in which a stream ends.
const (
	StreamClosed StreamEnd = "closed" // by the server, in good order
	StreamSilent StreamEnd = "silent" // a message or heartbeat was due, and none came within the timeout
	StreamCut    StreamEnd = "cut"    // in any other way, while the run lasted
	StreamPaused StreamEnd = "paused" // cut while this process was stopped, perhaps for that reason
	StreamHeld   StreamEnd = "held"   // by us, because the run was over
)

// BriefStream is how long a stream without messages must last to be of any use.
const BriefStream = 500 * time.Millisecond

// StreamEnded is the end of an open stream. Every StreamOpened has one.
type StreamEnded struct {
	StreamID
	How    StreamEnd `json:"how"`
	Detail string    `json:"detail,omitempty"`

	Lasted Micros `json:"lasted_us"`
	Quiet  Micros `json:"quiet_us"` // since its last message or heartbeat
	// Delay is how long the server asked us to wait before reconnecting.
	Delay Micros `json:"delay_us,omitempty"`

	// Messages counts those of this connection, and Numbered those of them that
	// had a sequence number.
	Messages int64 `json:"messages"`
	Numbered int64 `json:"numbered,omitempty"`
	// Renumbered says that the numbers went back and did not soon catch up, as a replay would.
	Renumbered bool `json:"renumbered,omitempty"`
	// Version is from the head of the response, or else from the first message.
	Version string `json:"version,omitempty"`
	// Erred says that a cut stream did not just lose its connection: the server
	// ended it with an error, or sent what cannot be read.
	Erred bool `json:"erred,omitempty"`
	// Unframed says that the body had no end but the connection's, so that a
	// server that dies looks like one that closes in good order.
	Unframed bool `json:"unframed,omitempty"`
}

// Useless reports whether the stream ended at once, with no message and no word on
// when to come back. Such a stream does not end its user's wait for one.
func (e *StreamEnded) Useless() bool {
	return time.Duration(e.Lasted) < BriefStream && e.Messages == 0 && e.Delay == 0
}

// Kind implements Event.
func (*StreamEnded) Kind() MarkKind { return "stream_ended" }

// Describe serves Mark.Describe.
func (e *StreamEnded) Describe() Description {
	d := Description{Severity: Minor, Counts: []Count{{StreamsOpen, "", -1}}}
	if e.How != StreamHeld {
		d.Counts = append(d.Counts, Count{StreamsTotal, string(e.How), 1})
	}
	switch e.How {
	case StreamClosed:
		d.Severity, d.Text = Info, "the server closed a stream in good order"
	case StreamCut, StreamSilent:
		d.Severity, d.Text, d.Detail = Harmful, "a stream was "+string(e.How), e.Detail
	}
	return d
}

// StreamCounts says what one target's streams have received since its previous
// StreamCounts. It comes about once a second, unless nothing has changed.
type StreamCounts struct {
	Target   int   `json:"target"`
	Messages int64 `json:"messages"`
	Numbered int64 `json:"numbered,omitempty"` // messages that had a sequence number
	// Missed is below zero when messages that had been skipped came after all.
	Missed   int64 `json:"missed,omitempty"`
	Repeated int64 `json:"repeated,omitempty"`
	// Above is the limit in bytes, if a message was too large for its number to be read.
	Above int `json:"above_bytes,omitempty"`
	// Overdue is how many streams are late with a message or heartbeat.
	Overdue int `json:"overdue,omitempty"`
}

// Kind implements Event.
func (*StreamCounts) Kind() MarkKind { return "stream_counts" }

// Describe serves Mark.Describe.
func (e *StreamCounts) Describe() Description {
	return Description{Counts: []Count{{StreamMessages, "", e.Messages}}}
}

// StreamsPaused says that this process has just been stopped for a while, so that
// it could neither answer pings nor reconnect.
type StreamsPaused struct {
	For Micros `json:"for_us"`
}

// Kind implements Event.
func (*StreamsPaused) Kind() MarkKind { return "streams_paused" }
