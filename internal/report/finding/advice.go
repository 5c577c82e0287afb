package finding

import (
	"net/http"

	"github.com/loadcheck/loadcheck/validate"
)

// Advice is what a run knows about one group of failures. Its sentence is the
// likely next step, with a capital and a full stop.
type Advice struct {
	Outcome validate.Outcome
	Reason  validate.Reason
	Status  int

	Always         bool // every request that could fail this way did
	BeforeProcess  bool // the first was due before the process had started
	MostlyInFlight bool
	Redials        bool // the run had --stale redial
}

func (a Advice) String() string {
	switch {
	case a.Outcome == validate.HTTP:
		return adviseStatus(a.Status)
	case a.Reason == validate.Saturated && a.BeforeProcess:
		return "The process started after these were due. Start it sooner, or give a later --start-at."
	case a.Reason == validate.IDMismatch && a.Always:
		return "Every id differed, so the service probably makes its own: use --skip id."
	case a.Reason == validate.VersionMismatch && a.Always:
		return "They never agreed, so the field may mean something else: use --version-field or --skip version."
	case a.Reason == validate.Refused && a.Always:
		return "Nothing listens at that address. Check the URL and port, or use --wait-ready."
	case a.Reason == validate.StaleConn && a.MostlyInFlight:
		return "Most were cut off in flight, and may have been executed. Drain on SIGTERM, and stop routing to a replica first."
	case a.Reason == validate.StaleConn && a.Redials:
		return "The server closed a connection as the request went out. Have it send Connection: close while it drains."
	}
	if advice, ok := reasonAdvice()[a.Reason]; ok {
		return advice
	}
	return "The record gives no known reason. Look up the request's id in the proxy's and the server's logs."
}

func reasonAdvice() map[validate.Reason]string {
	return map[validate.Reason]string{
		validate.Saturated:   "No slot came free in time. Raise --concurrency above rate × latency, or lower --rps.",
		validate.Local:       "This machine ran out of ports or descriptors. Reuse connections, raise ulimit -n, or shard the run.",
		validate.Interrupted: "The run was interrupted before these ended. They are not errors.",

		validate.DNS:         "The name did not resolve. Check its spelling, and that the record outlives the deploy; --resolve bypasses DNS.",
		validate.Refused:     "Nothing was listening. Start the new process before stopping the old, or put a proxy in front.",
		validate.Unreachable: "There was no route to the address. Check the network, and that DNS does not name a host that is gone.",
		validate.TLS:         "The handshake failed. Check the certificate and its name; use --cacert for a private CA.",
		validate.Timeout:     "No whole response came within --timeout. Look for a hung replica, or traffic sent to an address that is gone.",
		validate.StaleConn: "An idle connection was closed unannounced, as in a proxy's reload. Drain with Connection: close; " +
			"--stale redial acts as a careful client.",
		validate.Closed:    "The server took the connection and closed it unanswered. Drain on SIGTERM, and stop routing to it first.",
		validate.Reset:     "The connection was reset: a process died, or closed its listener with connections queued. Stop routing to it first.",
		validate.Truncated: "The response stopped part-way. Let requests in flight finish on shutdown, and lengthen the grace period.",
		validate.Protocol:  "The reply was not valid HTTP. Check the port, http against https, and --http2.",
		validate.Proxy:     "The forward proxy would not open a tunnel. Check --proxy, its credentials and the hosts it allows.",
		validate.GoAway: "The server's GOAWAY left these out, unprocessed. It should send a first GOAWAY, wait a round trip, " +
			"then send the last.",
		validate.RefusedStream: "The server refused the stream unprocessed: it was shutting down or at its stream limit. Only clients that retry hide this.",
		validate.StreamReset:   "The server reset the stream, as it does when a handler or an upstream fails. See its log at that time.",

		validate.ExcessBytes:     "More bytes came than were declared. Look for a Content-Length counted in characters, or before compression.",
		validate.BadEncoding:     "The body is not what Content-Encoding says. Look for compression done twice, or a body cut upstream.",
		validate.BadJSON:         "A body declared as JSON did not parse. Look for an error page or a body cut upstream; --skip json turns this off.",
		validate.IDMismatch:      "A response carried another request's id. Look for a cache, or state shared between requests.",
		validate.VersionMismatch: "Header and body named different versions. Look for a cache, or a proxy that sets the header itself.",
		validate.Missing:         "A value that --require asks for was absent. Check its header and field names, and who answered instead.",
		validate.Unexpected:      "The response was not as expected. Compare the example with the expectation; a new version may answer differently.",
	}
}

func adviseStatus(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "The request was not allowed. Send credentials with -H, and check that they outlive the run."
	case http.StatusNotFound:
		return "No such path. Check the URL, the Host header and --mix, whose names are paths; mid-deploy, a route was missing."
	case http.StatusMethodNotAllowed:
		return "The path does not take this method. Set it with -X."
	case http.StatusTooManyRequests:
		return "A rate limit was hit. Lower --rps, or exempt this client."
	case http.StatusBadGateway:
		return "The proxy got no answer from a backend. Take a replica out of rotation, and let it drain, before stopping it."
	case http.StatusServiceUnavailable:
		return "No backend was ready. Route to a new replica only once it is, and stop routing to an old one before it drains."
	case http.StatusGatewayTimeout:
		return "The proxy gave up on a backend. Look for a hung replica, or traffic sent to an address that is gone."
	}
	switch status / 100 {
	case 3:
		return "Redirects are not followed. Use the final URL, or accept them with --expect-status 2xx,3xx."
	case 4:
		return "The server rejected the request. Check its method, headers and body, or accept the status with --expect-status."
	case 5:
		return "The server failed. Look up the request's id in its log."
	default:
		return "The status was not one of those expected. If it is fine, add it to --expect-status."
	}
}
