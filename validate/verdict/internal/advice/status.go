package advice

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func (t trouble) onStatus() string {
	isApps := t.Status < http.StatusBadGateway || t.Status > http.StatusGatewayTimeout // and not a proxy's
	switch {
	case t.Status == http.StatusUnauthorized:
	case isApps && t.spannedVersions():
		return stateWasLost
	case isApps && t.onlyOldVersion():
		return t.oldVersionBroke()
	case t.OnlyClass != "" && t.Status >= http.StatusBadGateway && !isApps:
		return "Only " + t.OnlyClass + " failed, while the others went on. Look at the backend behind that host or route."
	}
	switch t.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return t.onCredentials()
	case http.StatusNotFound:
		if t.MidRun {
			return "The path had been working. A route was missing during the change, or the new version dropped it."
		}
		return "No such path. Check the URL, the Host header and --mix, whose names are paths."
	case http.StatusMethodNotAllowed:
		if !t.MidRun {
			return "The path does not take this method. Set it with -X."
		}
	case http.StatusTooManyRequests:
		return "A rate limit was hit. Lower --rps, or exempt this client."
	case http.StatusBadGateway:
		return t.onBadGateway()
	case http.StatusServiceUnavailable:
		return t.onUnavailable()
	case http.StatusGatewayTimeout:
		return "The proxy gave up on a backend. Look for a hung replica, or traffic sent to an address that is gone."
	}
	switch hundreds := t.Status / 100; {
	case hundreds == 5 && t.changed() && t.MidRun:
		return t.onServerError()
	case hundreds == 5:
		return "The server failed. Look up the request's id in its log."
	case hundreds == 3 && t.MidRun:
		return "These began in mid-run, so users were sent elsewhere: see Location. " +
			"If that is a login, their sessions were lost."
	case t.passedWithDeploy():
		return stepBrokeIt
	case t.MidRun:
		return "These began in mid-run: the same request had been accepted before. Look at what the server now says."
	case hundreds == 3:
		return "The redirect was not followed. Use -L or the final URL, or accept it with --expect-status 2xx,3xx."
	case hundreds == 4:
		return "The server rejected the request. " +
			"Check its method, headers and body, or accept the status with --expect-status."
	default:
		return "The status was not one of those expected. If it is fine, add it to --expect-status."
	}
}

func (t trouble) onCredentials() string {
	switch {
	case t.MidRun && t.changed():
		return "Credentials stopped working with the change. Keep sessions and signing keys outside the process, " +
			"unless the token simply expired."
	case t.MidRun:
		return "Credentials stopped working in mid-run. " +
			"If a token expired, use one that outlives the run, or a scenario's login."
	default:
		return "The request was not allowed. Send credentials with -H, and check that they outlive the run."
	}
}

func (t trouble) onBadGateway() string {
	switch {
	case t.Always:
		return "The proxy never got an answer from a backend. Check the backend's address, and that it is running."
	case t.scattered() && !t.changed():
		return "Lone 502s with no sign of a restart: the backend's keep-alive time is probably below the proxy's. " +
			"Raise it, or look for a replica that is down."
	case t.InFlight && !t.stayedDown():
		return "A replica stopped with these in flight. " + cmp.Or(finishOnStop[t.stack()], drainOnStop)
	case t.changed() && !t.scattered():
		return nothingServed
	default:
		return "The proxy still routed to a replica that was gone. " +
			"Take it out first, by a reload or by its health check, and then stop it."
	}
}

func (t trouble) onUnavailable() string {
	switch {
	case strings.Contains(strings.ToLower(t.Server), "envoy"):
		return "Envoy answers 503 when an upstream resets a connection, when none is healthy, and at its own limits. " +
			"The body and its log's flags say which."
	case len(t.run.Versions) > 1 && t.OnlyVersion == t.run.Versions[1].Version && t.stopped():
		return "It got traffic before it was ready. " +
			"Start the new version beside the old, and route to it only once it is."
	case t.changed() && !t.scattered():
		return nothingServed
	case t.changed():
		return "Probably no backend was ready, or one was draining. Route to a new replica only once it is ready, " +
			"and stop routing to an old one first."
	case t.scattered():
		return "Others succeeded meanwhile, and nothing showed a restart: look for a rate limit (nginx's limit_req), " +
			"an overload, or one replica that is not ready."
	default:
		return "No backend was ready, or a rate limit or an overload turned requests away. The proxy's log says which."
	}
}

const nothingServed = "Nothing was serving. Start the new version beside the old, " +
	"and stop the old one only once traffic has moved."

// onServerError is for the app's own errors, which began with a change.
func (t trouble) onServerError() string {
	versions := t.run.Versions
	isNew := len(versions) > 1 && (t.OnlyVersion == versions[len(versions)-1].Version ||
		t.OnlyVersion == "" && t.Began >= versions[0].Last)
	switch {
	case t.MayBeBackground && !t.stopped():
		return "So few may be the service's own. Look for them in its log from before the deploy, " +
			"and roll back if they are new."
	case isNew && t.stopped() && t.beganAtStart():
		return "The new version failed only as it started. Route to it once it is ready, and not before."
	case isNew && t.stopped():
		return "The new version failed for a while, well after it had started. Look up the request's id in its log."
	case t.stopped():
		return "They stopped by themselves, so suspect the step before them. Look up the request's id in the log."
	case isNew:
		return "The new version goes on failing. Roll back, and look up the request's id in its log."
	default:
		return "The service has failed since the deploy. Roll back, and look up the request's id in its log."
	}
}

// beganAtStart reports whether the failures began while the new version's replicas may have been starting.
func (t trouble) beganAtStart() bool {
	const boot = result.Millis(5 * time.Second)
	versions := t.run.Versions
	started := max(versions[0].Last, versions[len(versions)-1].First)
	if deploy := t.run.Deploy; deploy != nil {
		started = max(started, *cmp.Or(deploy.End, &t.run.Duration))
	}
	return t.Began <= started+boot
}
