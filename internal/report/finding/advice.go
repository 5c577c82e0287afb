package finding

import (
	"net/http"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// Advice is what a run knows about one group of failures. Its sentence is the
// likely next step, with a capital and a full stop.
type Advice struct {
	Outcome validate.Outcome
	Reason  validate.Reason
	Status  int
	Cause   history.Cause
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

func (a Advice) String() string {
	switch {
	case a.Reason == validate.Status:
		return a.onStatus()
	case a.Reason == validate.Saturated && a.BeforeProcess:
		return "The process started after these were due. Start it sooner, or give a later --start-at."
	case a.Reason == validate.IDMismatch && a.Always:
		return "Every id differed, so the service probably makes its own: use --skip id."
	case a.Reason == validate.VersionMismatch && a.Always:
		return "They never agreed, so the field may mean something else: use --version-field or --skip version."
	case a.Reason == validate.Refused && a.Always:
		return "Nothing listens at that address. Check the URL and port, or use --wait-ready."
	case a.Reason == validate.Timeout && a.Answered:
		return "The response began and never ended. If it is meant to be endless, as an event stream is, check it with --stream."
	case a.Cause != "":
		return a.onCause()
	case a.Reason == validate.StaleConn && a.Slow: // the record is from before causes were kept
		return cutInFlight
	}
	if advice, ok := reasonAdvice[a.Reason]; ok {
		return advice
	}
	return "The record gives no known reason. Look up the request's id in the proxy's and the server's logs."
}

// changed reports whether anything points to a deploy or a restart.
func (a Advice) changed() bool { return a.AtDeploy || a.Restarted }

// BlamesDeploy reports whether the failures are of the kind that a better way to
// deploy avoids.
func (a Advice) BlamesDeploy() bool {
	isGateway := a.Status >= http.StatusBadGateway && a.Status <= http.StatusGatewayTimeout
	return a.changed() && a.MidRun && (a.Outcome == validate.Transport || isGateway)
}

const cutInFlight = "These were cut off in flight, and may have been executed. " +
	"Stop routing to a replica first, and let it finish its requests when told to stop."

func (a Advice) onCause() string {
	switch {
	case a.Cause == history.IdleClose && a.changed():
		return "The server closed idle connections unannounced, as in a reload. Drain with Connection: close; " +
			"--stale redial acts as a careful client."
	case a.Cause == history.IdleClose:
		return "The server closed idle connections unannounced: a reload, or a keep-alive time below --idle-timeout. " +
			"--stale redial acts as a careful client."
	case a.Cause == history.Race && (a.Reason == validate.Closed || a.Reason == validate.Reset):
		return "New connections were taken and dropped at once: a listener closed with connections queued, " +
			"or a balancer had no backend. Stop routing to a replica first."
	case a.Cause == history.Race:
		return "The server closed a connection as the request went out, which even careful clients lose. " +
			"Have it send Connection: close while it drains."
	case a.Reason == validate.GoAway:
		return "The server ended the connection after its GOAWAY, with these in flight; they may have been executed. " +
			"Lengthen its shutdown timeout."
	default:
		return cutInFlight
	}
}

func (a Advice) onStatus() string {
	switch a.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return a.onCredentials()
	case http.StatusNotFound:
		if a.MidRun {
			return "The path had been working. A route was missing during the change, or the new version dropped it."
		}
		return "No such path. Check the URL, the Host header and --mix, whose names are paths."
	case http.StatusMethodNotAllowed:
		if !a.MidRun {
			return "The path does not take this method. Set it with -X."
		}
	case http.StatusTooManyRequests:
		return "A rate limit was hit. Lower --rps, or exempt this client."
	case http.StatusBadGateway:
		return a.onBadGateway()
	case http.StatusServiceUnavailable:
		return a.onUnavailable()
	case http.StatusGatewayTimeout:
		return "The proxy gave up on a backend. Look for a hung replica, or traffic sent to an address that is gone."
	}
	switch hundreds := a.Status / 100; {
	case hundreds == 5 && a.AtDeploy && a.MidRun:
		return "The server began to fail with the deploy. Look up the request's id in the new version's log."
	case hundreds == 5:
		return "The server failed. Look up the request's id in its log."
	case hundreds == 3 && a.MidRun:
		return "These began in mid-run, so users were sent elsewhere: see Location. If that is a login, their sessions were lost."
	case a.MidRun:
		return "These began in mid-run: the same request had been accepted before. Look at what the server now says."
	case hundreds == 3:
		return "Redirects are not followed. Use the final URL, or accept them with --expect-status 2xx,3xx."
	case hundreds == 4:
		return "The server rejected the request. Check its method, headers and body, or accept the status with --expect-status."
	default:
		return "The status was not one of those expected. If it is fine, add it to --expect-status."
	}
}

func (a Advice) onCredentials() string {
	switch {
	case a.MidRun && a.changed():
		return "Credentials stopped working with the change. Keep sessions and signing keys outside the process, " +
			"unless the token simply expired."
	case a.MidRun:
		return "Credentials stopped working in mid-run. If a token expired, use one that outlives the run, or a scenario's login."
	default:
		return "The request was not allowed. Send credentials with -H, and check that they outlive the run."
	}
}

func (a Advice) onBadGateway() string {
	switch {
	case a.Always:
		return "The proxy never got an answer from a backend. Check the backend's address, and that it is running."
	case a.Scattered && !a.changed():
		return "Lone 502s with no sign of a restart: the backend's keep-alive time is probably below the proxy's. " +
			"Raise it, or look for a replica that is down."
	default:
		return "The proxy got no answer from a backend. Take a replica out of rotation, and let it drain, before stopping it."
	}
}

func (a Advice) onUnavailable() string {
	switch {
	case strings.Contains(strings.ToLower(a.Server), "envoy"):
		return "Envoy answers 503 when an upstream resets a connection, when none is healthy, and at its own limits. " +
			"The body and its log's flags say which."
	case a.changed():
		return "Probably no backend was ready, or one was draining. Route to a new replica only once it is ready, " +
			"and stop routing to an old one first."
	case a.Scattered:
		return "Others succeeded meanwhile, and nothing showed a restart: look for a rate limit (nginx's limit_req), " +
			"an overload, or one replica that is not ready."
	default:
		return "No backend was ready, or a rate limit or an overload turned requests away. The proxy's log says which."
	}
}

var reasonAdvice = map[validate.Reason]string{
	validate.Saturated:   "No slot came free in time. Raise --concurrency above rate × latency, or lower --rps.",
	validate.Local:       "This machine ran out of ports, descriptors or time. Reuse connections, raise ulimit -n, or shard the run.",
	validate.Interrupted: "The run was interrupted before these ended. They are not errors.",

	validate.DNS:         "The name did not resolve. Check its spelling, and that the record outlives the deploy; --resolve bypasses DNS.",
	validate.Refused:     "Nothing was listening. Start the new process before stopping the old, or put a proxy in front.",
	validate.Unreachable: "There was no route to the address. Check the network, and that DNS does not name a host that is gone.",
	validate.TLS:         "The handshake failed. Check the certificate and its name; use --cacert for a private CA.",
	validate.Timeout:     "No whole response came within --timeout. Look for a hung replica, or traffic sent to an address that is gone.",
	validate.StaleConn: "A kept connection was closed unannounced, as in a proxy's reload. Drain with Connection: close; " +
		"--stale redial acts as a careful client.",
	validate.Closed:        "The server took the connection and closed it unanswered. Drain on SIGTERM, and stop routing to it first.",
	validate.Reset:         "The connection was reset: a process died, or closed its listener with connections queued. Stop routing to it first.",
	validate.Truncated:     "The response stopped part-way. Let requests in flight finish on shutdown, and lengthen the grace period.",
	validate.Protocol:      "The reply was not valid HTTP. Check the port, http against https, and --http2.",
	validate.Proxy:         "The forward proxy would not open a tunnel. Check --proxy, its credentials and the hosts it allows.",
	validate.GoAway:        "The server ended the HTTP/2 connection without answering these. Look up the GOAWAY's error code in its log.",
	validate.RefusedStream: "The server refused the stream unprocessed: it was shutting down or at its stream limit. Only clients that retry hide this.",
	validate.StreamReset:   "The server reset the stream, as it does when a handler or an upstream fails. See its log at that time.",

	validate.ExcessBytes:     "More bytes came than were declared. Look for a Content-Length counted in characters, or before compression.",
	validate.BadEncoding:     "The body is not what Content-Encoding says. Look for compression done twice, or a body cut upstream.",
	validate.BadJSON:         "A body declared as JSON did not parse. Look for an error page or a body cut upstream; --skip json turns this off.",
	validate.IDMismatch:      "A response carried another request's id. Look for a cache, or state shared between requests.",
	validate.VersionMismatch: "Header and body named different versions. Look for a cache, or a proxy that sets the header itself.",
	validate.TypeChanged:     "An HTML page came in place of the data or file: a missing route, answered by the site's fallback. --skip type turns this off.",
	validate.GRPCStatus:      "The call ended with a gRPC error. UNAVAILABLE means that no backend took it: stop routing to a replica before it stops.",
	validate.NoCapture:       "A value to capture was not in the response. Check its path, and whether the new version still sends it.",
	validate.Missing:         "A value that --require asks for was absent. Check its header and field names, and who answered instead.",
	validate.Unexpected:      "The response was not as expected. Compare the example with the expectation; a new version may answer differently.",
}
