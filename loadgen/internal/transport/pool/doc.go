// Package pool carries requests over HTTP/1 and HTTP/2 connections, and gives each its outcome. Both are our own,
// because net/http's transport resends requests, swallows idle closes and hides excess bytes.
//
// # HTTP/1
//
// Each connection's goroutine is always reading, so it also sees what happens between requests.
//
//   - Bytes after a response's end count against that response, whose record waits briefly for them unless a hook or
//     a source needs it. Later bytes raise a warning, and under --stale fail cost the next request.
//   - A connection that the server closed unannounced stays in the pool under --stale fail, and costs the next
//     request as it would cost a simple client. A 408 announces a close.
//   - After Keep-Alive: timeout=N, a connection is not used once a quarter of that time is left, or 1 s if that is
//     less. timeout=0 or max=0 is a close.
//   - A Transfer-Encoding that does not end in chunked is read until the close.
//   - Above 2,000 requests a second, a close that comes with a response may be reported as a race with the next
//     request.
//
// # HTTP/2
//
// A connection waits for the server's settings, fills up to its limit on streams before another is opened, and is
// retired once a stream on it has timed out. DATA after a stream's end raises a warning.
//
// # A connection that ends with no response
//
// The first that fits gives the cause:
//
//   - race, if a GOAWAY left the request out, and named an error or was the second to do so;
//   - in_flight, if a GOAWAY covered the request;
//   - idle_close, if the close of a reused connection arrived before we wrote;
//   - race, if the server acknowledged no byte of an HTTP/1 request, or the close arrived within two round trips and
//     10 ms of our write;
//   - in_flight otherwise.
//
// On Linux the evidence comes from the kernel (TCP_INFO, SIOCOUTQ), so it holds when we are slow to read. A reset is
// timed when it is read. The round trip is TCP's shortest, or the quickest TLS or HTTP/2 handshake if that is longer.
// A race does not promise that the request went unexecuted.
package pool
