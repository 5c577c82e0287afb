// Package loadgen sends open-loop HTTP load and emits its history. Each request is due at a time fixed in advance,
// and has exactly one outcome. It is sent once, unless an HTTP/2 server says that it did not process it, by an
// orderly GOAWAY or REFUSED_STREAM. It then keeps its due time and its timeout.
//
// internal/schedule says when each request is due, internal/transport moves the bytes, and internal/source has
// whatever else talks to the target. Package commandlog dates what commands print.
//
// # Sending
//
// Due times, the mix and the choice of fresh connections are a function of the settings and the seed. A shard walks
// the whole schedule and keeps every nth request. A lane is a shard inside the process, one for each 50,000 requests
// a second as far as there are cores. The lanes split the slots equally. A request waits for one in order, and is
// unsent once it is later than the maximum lag. A journey's step holds a slot only while it is being sent. Due times
// never move: any wait is the request's lag, and part of its latency.
//
// Every request becomes bytes in newExchange, also a login, a poll or an asset. What follows a response is a
// users.Hook on its step, which may change the record before that is emitted. A request with hooks has a goroutine
// that waits for it; a plain one has none.
//
// # Timing
//
// Lag runs from the due time until the request starts, and includes a wait for the goroutine that writes TLS or
// HTTP/2. The rest of the latency runs until the last byte reaches this machine, and includes opening a connection.
// On Linux the kernel dates that byte (SO_TIMESTAMPNS, checked against TCP_INFO). Over Unix sockets and on other
// systems it is timed when it is read.
//
// A large or compressed body is checked in another goroutine, on all cores but one, while its slot and its connection
// go on. On a single core, work that cannot stop shows as lag: Brotli filling its window, finding a syntax error in
// JSON, and a regular expression that runs far from a fixed start. A response too large for the socket's buffer
// arrives only as fast as it is read.
//
// A pause of this process of 200 ms or more is added to the lag of the requests in flight, whose timeouts stand still
// meanwhile. One whose outcome the pause may have decided becomes unsent, as does one that timed out after a wait
// for its writer took a tenth of its time.
//
// # Connections
//
// A name is resolved for each new connection, and those take turns among its addresses, except through a forward
// proxy. An address that refuses, is unreachable or stays silent is skipped for the next. Package pool describes what
// happens on a connection.
//
// A version poll has a new connection, and the first request's headers except Content-*, If-*, Range and Expect. To
// another host it carries only those that all requests share.
//
// # Delivering
//
// One goroutine passes batches of records to the sink, at least ten times a second. A slow sink holds up no request
// until a lane's backlog is full. A server's text is redacted and then cut short before it enters a record.
//
// # Other systems
//
// Linux sleeps on a timerfd, and uses raw non-blocking calls. Other systems use Go's timers, whose lag has not been
// measured, and a goroutine for each write. There a close is known only once it has been read.
package loadgen
