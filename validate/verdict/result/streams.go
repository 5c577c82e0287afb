package result

import "github.com/loadcheck/loadcheck/validate/history"

// EventStream is the kind of the story's lines about streams.
const EventStream EventKind = "stream"

// StreamFailed stands beside the ways in which a stream ends, for one that did not open.
const StreamFailed history.StreamEnd = "failed"

// Streams is what became of the connections that the run held open.
type Streams struct {
	Wanted int `json:"wanted"` // how many were to be open at a time

	Opened int64 `json:"opened"` // attempts to open one that succeeded
	Failed int64 `json:"failed"` // and that did not
	Closed int64 `json:"closed"` // ended by the server in good order
	Cut    int64 `json:"cut"`    // ended in any other way
	Silent int64 `json:"silent"` // gave no sign of life where one was due

	Messages int64 `json:"messages"`
	// Missed and Repeated are known only from messages with a sequence number.
	Missed   *int64 `json:"missed"`
	Repeated *int64 `json:"repeated"`
	// LongestGap is the longest time from a stream's end until its replacement was
	// open, or until the run's end if it had none.
	LongestGap Millis `json:"longest_gap_ms"`

	// Problems groups the streams that were cut, went silent or did not open. The
	// most frequent come first.
	Problems []StreamProblem `json:"problems"`
	// Overview is the whole run in at most 600 bins.
	Overview []StreamBin `json:"-"`
}

// StreamProblem is a group of streams that went wrong in the same way.
type StreamProblem struct {
	URL string `json:"url"`
	// How is cut or silent, or failed for attempts to open one.
	How    history.StreamEnd `json:"how"`
	Count  int64             `json:"count"`
	First  Millis            `json:"first_ms"`
	Detail string            `json:"detail"` // of the first
	Advice string            `json:"advice"`
	// Erred says that the server ended them with an error of its own, or sent what a client cannot read.
	Erred bool `json:"-"`
}

// StreamBin is what happened to the streams in one part of the run.
type StreamBin struct {
	Span
	Open     int64 // at the bin's end
	Closed   int64
	Cut      int64 // or silent
	Failed   int64
	Messages int64
}
