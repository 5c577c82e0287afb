package advice

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Failures is a group of requests that failed alike, and what sets it apart.
type Failures struct {
	result.Failure
	// Began and Ended are when the first and the last of its kind failed, apart from the service's own.
	Began, Ended result.Millis
	// Each of these is set if all of its kind have the same one. OnlyAt is an address, among several.
	OnlyAt, OnlyClass, OnlyVersion string
	Server                         string // the Server header of the first

	Always        bool // every request that could fail this way did
	BeforeProcess bool // the first was due before the process had started
	MidRun        bool // its class had been succeeding
	InFlight      bool // the first had been under way for a while
	Answered      bool // the response to the first had begun

	// MayBeBackground says that the baseline was too short to rule out that they are the service's own.
	MayBeBackground bool
}

// trouble is a group of failures within its run.
type trouble struct {
	Failures
	run Adviser
}

// OnFailures returns the likely next step for a group of failures.
func (a Adviser) OnFailures(f Failures) string {
	t := trouble{f, a}
	isGateway := f.Status >= http.StatusBadGateway && f.Status <= http.StatusGatewayTimeout
	if t.changed() && f.MidRun && (f.Outcome == history.Transport || isGateway) && f.Background < f.Count {
		return stack.WithRecipe(t.advice(), t.stack())
	}
	return t.advice()
}

func (t trouble) advice() string {
	switch {
	case t.Background == t.Count && t.MidRun:
		return "The service failed like this before the change too. Look up the request's id in its log."
	case t.OnlyAt != "" && t.Cause == "":
		return "Only " + t.OnlyAt + " failed this way. Look at that host, " +
			"or take its address out of DNS until it is ready."
	case t.Reason == history.Status:
		return t.onStatus()
	case t.Reason == history.Saturated && t.BeforeProcess:
		return "The process started after these were due. Start it sooner, or give a later --start-at."
	case t.Reason == history.IDMismatch && t.Always:
		return "Every id differed, so the service probably makes its own: use --skip id."
	case t.Reason == history.VersionMismatch && t.Always:
		return "They never agreed, so the field may mean something else: use --version-field or --skip version."
	case t.Reason == history.Refused && t.Always:
		return "Nothing listens at that address. Check the URL and port, or use --wait-ready."
	case t.Reason == history.Refused && reloadInPlace[t.stack()] != "":
		return "Nothing was listening. " + reloadInPlace[t.stack()]
	case t.Reason == history.Timeout && t.Answered:
		return "The response began and never ended. " +
			"If it is meant to be endless, as an event stream is, check it with --stream."
	case strings.HasPrefix(t.First.Detail, history.NotServing):
		return "A replica said that it was not serving, and was still routed to. " +
			"Have the balancer heed that health check, and give it time to before the replica stops."
	case t.Cause != "":
		return t.onCause()
	case t.Reason == history.StaleConn && t.InFlight: // the record is from before causes were kept
		return t.onCut()
	case t.Outcome == history.Invalid && t.spannedVersions():
		return stateWasLost
	case t.Outcome == history.Invalid && t.onlyOldVersion():
		return t.oldVersionBroke()
	case t.Reason == history.GraphQLErrors && t.passedWithDeploy():
		return stepBrokeIt
	case t.Reason == history.TypeChanged && t.passedWithDeploy():
		return "A page stood in for the data during the deploy, as a maintenance page does. " +
			"Keep the old version serving until the new one is ready."
	}
	if advice, ok := reasonAdvice[t.Reason]; ok {
		return advice
	}
	return "The record gives no known reason. Look up the request's id in the proxy's and the server's logs."
}

func (t trouble) stack() stack.Name { return cmp.Or(t.run.stackAt(t.Began), stack.In(t.Server)) }

func (t trouble) atDeploy() bool { return t.run.Deploy != nil && t.Began >= t.run.Deploy.Start }

// changed reports whether anything points to a deploy or a restart.
func (t trouble) changed() bool {
	return t.atDeploy() || len(t.run.Restarts) > 0 || len(t.run.Versions) > 1
}

// stopped reports whether the failures were over well before the run was, and not merely between two of them.
func (t trouble) stopped() bool {
	// Failures that come at random leave a gap of this many times their mean once in a thousand.
	const meanGaps = 7
	quiet := meanGaps * (t.Ended - t.Began) / result.Millis(max(t.Count-t.Background, 1))
	if stableFor := result.Millis(t.run.Start.Criteria.StableFor); stableFor > 0 {
		quiet = min(quiet, stableFor)
	}
	return t.run.Duration-t.Ended >= max(result.Millis(time.Second), quiet)
}

// passedWithDeploy reports whether requests that had been succeeding failed for a while only, at the deploy. What the
// new version lacks cannot then be the cause.
func (t trouble) passedWithDeploy() bool { return t.atDeploy() && t.MidRun && t.stopped() }

const stepBrokeIt = "They came and went with the deploy, so suspect the step before them. " +
	"If that is a migration, split it: add first, and remove in a later release."

// scattered reports whether the run's failures stood among successes, and not in a block.
func (t trouble) scattered() bool {
	// An outage is scattered if it has only a few failures, or a success for every few of them.
	const fewFailures, failuresPerSuccess = 2, 4
	var among, failed int64
	for _, o := range t.run.Outages {
		failed += o.Failed
		if o.Failed <= fewFailures || failuresPerSuccess*o.Succeeded >= o.Failed {
			among += o.Failed
		}
	}
	return 2*among >= failed
}

// stayedDown reports whether the change was followed by more than a moment in which next to nothing succeeded.
func (t trouble) stayedDown() bool {
	return t.changed() && !t.scattered() && slices.ContainsFunc(t.run.Outages, func(o result.Outage) bool {
		return o.Length() > 2*time.Second
	})
}

// onlyOldVersion reports whether the failures came with the deploy, and from the version that it replaces. If they
// name none, they must begin well before the new version answers, and end with the old.
func (t trouble) onlyOldVersion() bool {
	const slack = result.Millis(time.Second)
	versions := t.run.Versions
	if !t.atDeploy() || !t.MidRun || len(versions) < 2 {
		return false
	}
	old, next := versions[0], versions[1]
	return t.OnlyVersion == old.Version ||
		t.OnlyVersion == "" && t.Began < next.First-slack/2 && t.Ended < max(old.Last, next.First)+slack
}

func (t trouble) oldVersionBroke() string {
	return "Only " + t.run.Versions[0].Version + " failed, so a step before the switch broke the old version. " +
		"If that is a migration, split it: add first, and remove in a later release."
}

const stateWasLost = "Only journeys that spanned two versions broke, so the new one lacks state that the old one " +
	"made. Keep it outside the process, in a form that both can read."

func (t trouble) spannedVersions() bool {
	return slices.Contains(t.run.BrokeAcrossVersions, t.First.Class)
}

func (t trouble) onCut() string {
	if t.stack() == stack.Gunicorn && t.Reused != nil && *t.Reused {
		return "An old threaded worker drops its kept connections, with the requests that wait on them. " +
			"Give --keep-alive 0."
	}
	return "They were cut in flight, and may have run. " + cmp.Or(finishOnStop[t.stack()], drainOnStop)
}

func (t trouble) onCause() string {
	wasNew := t.Reason == history.Closed || t.Reason == history.Reset
	gotNoResponse := wasNew || t.Reason == history.StaleConn
	switch {
	case t.Cause == history.IdleClose && t.changed():
		return cmp.Or(keepIdle[t.stack()], announceClose)
	case t.Cause == history.IdleClose:
		return "The server closed them unannounced: a reload, or a keep-alive time below --idle-timeout."
	case gotNoResponse && t.atDeploy() && keepUnread[t.stack()] != "":
		return keepUnread[t.stack()]
	case wasNew && t.Cause == history.Race:
		return "New connections were taken and dropped at once: a listener closed with connections queued, " +
			"or a balancer had no backend. Stop routing to a replica first."
	case t.Cause == history.Race:
		return "The server closed a kept connection as the request went out. " +
			cmp.Or(keepIdle[t.stack()], announceClose)
	case t.Reason == history.GoAway:
		return "The server ended the connection after its GOAWAY, with these in flight; they may have been executed. " +
			"Lengthen its shutdown timeout."
	default:
		return t.onCut()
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
