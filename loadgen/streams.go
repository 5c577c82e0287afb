package loadgen

import "net/http"

// Stream is a kind of connection that a run holds open, and reopens when it ends.
// Only URL must be set.
type Stream struct {
	// URL is ws:// or wss:// for a WebSocket, http:// or https:// for server-sent
	// events, and grpc:// or grpcs:// for a server-streaming gRPC method.
	URL string
	// Count is how many to hold open, of all shards together; 10 if zero.
	Count  int
	Header http.Header
	// Send holds text messages that are sent on each new WebSocket.
	Send []string
	// Body is a gRPC method's request message, as JSON.
	Body []byte
	// Seq is the path of a JSON field that rises by one with each message, across
	// reconnects. "event-id" means the id of server-sent events.
	Seq string

	// Vary, if set, supplies the parts that differ from stream to stream. It is
	// called for each attempt to open one, with the stream's number as Seq and Nth.
	Vary func(Turn) Variation
}
