package verdict

import (
	"net/http"
	"strings"
)

func (a failureContext) onStatus() string {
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
		return "These began in mid-run, so users were sent elsewhere: see Location. " +
			"If that is a login, their sessions were lost."
	case a.MidRun:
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

func (a failureContext) onCredentials() string {
	switch {
	case a.MidRun && a.changed():
		return "Credentials stopped working with the change. Keep sessions and signing keys outside the process, " +
			"unless the token simply expired."
	case a.MidRun:
		return "Credentials stopped working in mid-run. " +
			"If a token expired, use one that outlives the run, or a scenario's login."
	default:
		return "The request was not allowed. Send credentials with -H, and check that they outlive the run."
	}
}

func (a failureContext) onBadGateway() string {
	switch {
	case a.Always:
		return "The proxy never got an answer from a backend. Check the backend's address, and that it is running."
	case a.Scattered && !a.changed():
		return "Lone 502s with no sign of a restart: the backend's keep-alive time is probably below the proxy's. " +
			"Raise it, or look for a replica that is down."
	default:
		return "The proxy got no answer from a backend. " +
			"Take a replica out of rotation, and let it drain, before stopping it."
	}
}

func (a failureContext) onUnavailable() string {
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
