//go:build unix

package lab

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/validate/history"
)

// A remedy is the harmless twin of a harmful case, and the words for what sets the two apart.
type remedy struct{ twin, words string }

var (
	besideTheOld = remedy{"caddy-blue-green/fast-fresh", "new version beside the old"}
	noReload     = remedy{"caddy-lame-duck", "by their health checks, with no reload"}
	minTimeout   = remedy{"nginx-keepalive-min-timeout/keepalive-min-timeout", "keepalive_min_timeout"}
	takeOutFirst = "Take it out first|stop routing to it first"
	finish       = "finish its requests on SIGTERM"
)

// remedies has each experiment that can do harm, or those of its cases that can.
var remedies = map[string]remedy{
	"caddy-recreate":                            besideTheOld,
	"caddy-healthcheck":                         besideTheOld,
	"caddy-blue-green":                          noReload,
	"compose-recreate":                          {"compose-blue-green", besideTheOld.words},
	"compose-healthcheck":                       {"compose-blue-green", besideTheOld.words},
	"compose-blue-green":                        noReload,
	"compose-rolling/killed":                    {"compose-rolling/graceful", finish},
	"crash-loop/crashing":                       {"crash-loop/stable", "log for (a|the) crash"},
	"gunicorn-gthread/hup":                      {"gunicorn-gthread/no-keep-alive", "--keep-alive 0"},
	"haproxy-reload/plain":                      {"haproxy-reload/idle-close-on-response", "idle-close-on-response"},
	"haproxy-rolling/killed":                    {"haproxy-rolling/graceful", finish},
	"haproxy-rolling/killed-no-post-retry":      {"haproxy-rolling/graceful", finish},
	"haproxy-stored-twice/killed":               {"haproxy-stored-twice/graceful", finish},
	"haproxy-stored-twice/killed-no-post-retry": {"haproxy-stored-twice/graceful", finish},
	"haproxy-websocket/hard-stop-after":         {"haproxy-websocket/default", "Raise hard-stop-after"},
	"nginx-drained":                             minTimeout,
	"nginx-reload":                              minTimeout,
	"nginx-keepalive-min-timeout/plain":         minTimeout,
	"nginx-graceful-no-retry":                   {"nginx-drained", takeOutFirst},
	"nginx-killed":                              {"nginx-graceful", finish},
	"nginx-killed-no-retry":                     {"nginx-drained", finish},
	"nginx-stored-twice":                        {"nginx-graceful", finish},
	"nginx-websocket/worker-shutdown-timeout":   {"nginx-websocket/default", "Raise worker_shutdown_timeout"},
	"node-killed":                               {"node-graceful", finish},
	"node-pm2/no-handler":                       {"node-pm2/drain", "Connection: close for a while"},
	"node-pm2/close":                            {"node-pm2/drain", "Connection: close for a while"},
	"node-rolling/no-handler":                   {"node-rolling/handler", finish},
	"node-rolling/handler":                      {"nginx-drained", takeOutFirst},
	"php-fpm-reload/default":                    {"php-fpm-reload/process-control-timeout", "process_control_timeout"},
	"puma-restart":                              {"puma-nginx", "nginx in front"},
	"traefik-rolling":                           {"traefik-lame-duck", takeOutFirst},
	"uvicorn-gunicorn":                          {"uvicorn-rolling", "nginx in front"},
	"uvicorn-restart":                           {"uvicorn-rolling", "put a proxy in front"},
}

// examine holds that the next step after each failed run is the change that leads to its twin.
func examine(t *testing.T, experiment string, runs []savedRun) {
	t.Helper()
	for _, run := range runs {
		if run.Summary.Verdict != "fail" || run.Rollback {
			continue
		}
		if failures := run.Summary.Failures; len(failures) > 0 && !slices.ContainsFunc(failures, isNoRace) {
			continue // any close can meet a request by chance, whatever the case is about
		}
		if run.Summary.Findings[0].Kind == "stall" {
			continue // a busy machine makes one of any wait for a worker to boot
		}
		want, known := remedies[experiment+"/"+run.Case]
		if !known {
			want, known = remedies[experiment]
		}
		if !known || !regexp.MustCompile(want.words).MatchString(run.Summary.Next) {
			t.Errorf("%s/%s: %s, and then %q, which does not lead to %+v",
				experiment, run.Case, run.Summary.Headline, run.Summary.Next, want)
		}
	}
}

func isNoRace(f savedFailure) bool { return f.Cause != history.Race }

func TestEveryRemedyIsACaseOfTheLab(t *testing.T) {
	t.Parallel()
	for harmful, remedy := range remedies {
		for _, name := range []string{harmful, remedy.twin} {
			experiment, caseName, hasCase := strings.Cut(name, "/")
			e, err := read(experiment)
			if err != nil || hasCase && !slices.ContainsFunc(e.Cases, func(c variant) bool { return c.Name == caseName }) {
				t.Errorf("there is no %s (%v)", name, err)
			}
		}
	}
}
