package verdict

import (
	"net/http"

	"github.com/loadcheck/loadcheck/validate/history"
)

// failureContext is what a run knows about one group of failures. The likely
// next step follows from it.
type failureContext struct {
	Outcome history.Outcome
	Reason  history.Reason
	Status  int
	Cause   history.Cause
	OnlyAt  string // the one address of several at which they failed, if it was one
	Server  string // the Server header of the first

	Always        bool // every request that could fail this way did
	BeforeProcess bool // the first was due before the process had started
	MidRun        bool // its class had been succeeding
	AtDeploy      bool // the first came after the deploy began
	Restarted     bool // a new version or instance answered
	Scattered     bool // the run's failures stood among successes
	Slow          bool // the first had been under way for a while
	Answered      bool // the response to the first had begun
	Redials       bool // the run had --stale redial
}

func (a failureContext) advice() string {
	switch {
	case a.OnlyAt != "" && a.Cause == "":
		return "Only " + a.OnlyAt + " failed this way. Look at that host, " +
			"or take its address out of DNS until it is ready."
	case a.Reason == history.Status:
		return a.onStatus()
	case a.Reason == history.Saturated && a.BeforeProcess:
		return "The process started after these were due. Start it sooner, or give a later --start-at."
	case a.Reason == history.IDMismatch && a.Always:
		return "Every id differed, so the service probably makes its own: use --skip id."
	case a.Reason == history.VersionMismatch && a.Always:
		return "They never agreed, so the field may mean something else: use --version-field or --skip version."
	case a.Reason == history.Refused && a.Always:
		return "Nothing listens at that address. Check the URL and port, or use --wait-ready."
	case a.Reason == history.Timeout && a.Answered:
		return "The response began and never ended. " +
			"If it is meant to be endless, as an event stream is, check it with --stream."
	case a.Cause != "":
		return a.onCause()
	case a.Reason == history.StaleConn && a.Slow: // the record is from before causes were kept
		return cutInFlight
	}
	if advice, ok := reasonAdvice[a.Reason]; ok {
		return advice
	}
	return "The record gives no known reason. Look up the request's id in the proxy's and the server's logs."
}

// changed reports whether anything points to a deploy or a restart.
func (a failureContext) changed() bool { return a.AtDeploy || a.Restarted }

// BlamesDeploy reports whether the failures are of the kind that a better way to
// deploy avoids.
func (a failureContext) BlamesDeploy() bool {
	isGateway := a.Status >= http.StatusBadGateway && a.Status <= http.StatusGatewayTimeout
	return a.changed() && a.MidRun && (a.Outcome == history.Transport || isGateway)
}

const cutInFlight = "These were cut off in flight, and may have been executed. " +
	"Stop routing to a replica first, and let it finish its requests when told to stop."

func (a failureContext) onCause() string {
	switch {
	case a.Cause == history.IdleClose && a.changed():
		return "The server closed idle connections unannounced, as in a reload. Drain with Connection: close; " +
			"--stale redial acts as a careful client."
	case a.Cause == history.IdleClose:
		return "The server closed idle connections unannounced: a reload, or a keep-alive time below --idle-timeout. " +
			"--stale redial acts as a careful client."
	case a.Cause == history.Race && (a.Reason == history.Closed || a.Reason == history.Reset):
		return "New connections were taken and dropped at once: a listener closed with connections queued, " +
			"or a balancer had no backend. Stop routing to a replica first."
	case a.Cause == history.Race:
		return "The server closed a connection as the request went out, which even careful clients lose. " +
			"Have it send Connection: close while it drains."
	case a.Reason == history.GoAway:
		return "The server ended the connection after its GOAWAY, with these in flight; they may have been executed. " +
			"Lengthen its shutdown timeout."
	default:
		return cutInFlight
	}
}

var reasonAdvice = map[history.Reason]string{
	history.Saturated: "Raise --concurrency above rate × latency, lower --rps, or free this machine's CPU.",
	history.Local: "This machine ran out of ports, descriptors or time. " +
		"Reuse connections, raise ulimit -n, or shard the run.",
	history.Interrupted: "The run was interrupted before these ended. They are not errors.",

	history.DNS: "The name did not resolve. Check its spelling, and that the record outlives the deploy; " +
		"--resolve bypasses DNS.",
	history.Refused: "Nothing was listening. Start the new process before stopping the old, or put a proxy in " +
		"front.",
	history.Unreachable: "There was no route to the address. " +
		"Check the network, and that DNS does not name a host that is gone.",
	history.TLS: "The handshake failed. Check the certificate and its name; use --cacert for a private CA.",
	history.Timeout: "No whole response came within --timeout. " +
		"Look for a hung replica, or traffic sent to an address that is gone.",
	history.StaleConn: "A kept connection was closed unannounced, as in a proxy's reload. Drain with Connection: " +
		"close; " +
		"--stale redial acts as a careful client.",
	history.Closed: "The server took the connection and closed it unanswered. " +
		"Drain on SIGTERM, and stop routing to it first.",
	history.Reset: "The connection was reset: " +
		"a process died, or closed its listener with connections queued. Stop routing to it first.",
	history.Truncated: "The response stopped part-way. " +
		"Let requests in flight finish on shutdown, and lengthen the grace period.",
	history.Protocol: "The reply was not valid HTTP. Check the port, http against https, and --http2.",
	history.Proxy: "The forward proxy would not open a tunnel. " +
		"Check --proxy, its credentials and the hosts it allows.",
	history.GoAway: "The server ended the HTTP/2 connection without answering these. " +
		"Look up the GOAWAY's error code in its log.",
	history.RefusedStream: "The server refused the stream unprocessed, and a second try too: " +
		"it was shutting down or at its stream limit.",
	history.StreamReset: "The server reset the stream, as it does when a handler or an upstream fails. " +
		"See its log at that time.",

	history.RedirectLoop: "The redirects lead in a circle. " +
		"Look for a proxy that hides https or the host from the app, or for a cookie that is never kept.",
	history.BadRedirect: "A redirect could not be followed. --once shows each hop.",

	history.ExcessBytes: "More bytes came than were declared. " +
		"Look for a Content-Length counted in characters, or before compression.",
	history.BadEncoding: "The body is not what Content-Encoding says. " +
		"Look for compression done twice, or a body cut upstream.",
	history.BadJSON: "A body declared as JSON did not parse. Look for an error page or a body cut upstream; " +
		"--skip json turns this off.",
	history.IDMismatch: "A response carried another request's id. " +
		"Look for a cache, or state shared between requests.",
	history.VersionMismatch: "Header and body named different versions. " +
		"Look for a cache, or a proxy that sets the header itself.",
	history.TypeChanged: "An HTML page came in place of the data or file: " +
		"a missing route, answered by the site's fallback. --skip type turns this off.",
	history.GraphQLErrors: "The server reported errors in the body of a successful response. " +
		"Look for a field or a resolver that the new version lacks; --skip graphql turns this off.",
	history.CORS: "Browsers now keep this response from the page that asked for it. " +
		"Restore the CORS headers, in the app or its proxy; --skip cors turns this off.",
	history.GRPCStatus: "The call ended with a gRPC error. UNAVAILABLE means that no backend took it: " +
		"stop routing to a replica before it stops.",
	history.NoCapture: "A value to capture was not in the response. " +
		"Check its path, and whether the new version still sends it.",
	history.Missing: "A value that --require asks for was absent. " +
		"Check its header and field names, and who answered instead.",
	history.Unexpected: "The response was not as expected. Compare the example with the expectation; " +
		"a new version may answer differently.",
}
