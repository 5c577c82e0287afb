package cluster

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	kindStopped   result.Kind = "stopped_while_routed"
	kindUnready   result.Kind = "routed_before_ready"
	kindKilled    result.Kind = "killed_after_grace"
	kindNoReplica result.Kind = "no_replica"
	kindCrashed   result.Kind = "pod_crashed"
	kindOOM       result.Kind = "out_of_memory"
)

const (
	leastPreStop = 5 // seconds
	// A pod stops by its own settings, and not by those of the pod that replaces it.
	fromTheNext = " It helps from the rollout after the one that brings it."
)

// describe words a cause, with the patch that mends it.
func (c *checker) describe(one cause) *result.Finding {
	s := one.step
	switch one.kind {
	case kindStopped:
		sleep := max(leastPreStop, seconds(one.longest+c.slowestBefore())+2, 2*s.Container.PreStopSeconds)
		f := check.Findingf(kindStopped, "pod %v stopped while it was still routed to", s.Pod).
			WithNext("Delay its SIGTERM until the routes have caught up." + fromTheNext)
		f.Fix = inContainer(s, fmt.Sprintf("lifecycle: {preStop: {sleep: {seconds: %d}}}", sleep))
		if s.Container.PreStopSeconds != 0 { // a hook has one action, and the present one may be a command
			f.Fix = strings.Replace(f.Fix, "{sleep:", "{$patch: replace, sleep:", 1)
		}
		if grace := sleep + seconds(c.slowestBefore()) + leastPreStop; grace > s.GraceSeconds {
			f.Fix += fmt.Sprintf("      terminationGracePeriodSeconds: %d\n", grace)
		}
		return f
	case kindUnready:
		return c.unready(one)
	case kindKilled:
		f := check.Findingf(kindKilled, "pod %v was killed at the end of its %v s of grace, with requests in flight",
			s.Pod, s.GraceSeconds).
			WithNext("Give it time to finish them, and see that the app gets SIGTERM." + fromTheNext)
		grace := max(30, 2*s.GraceSeconds, max(s.Container.PreStopSeconds, 0)+2*seconds(c.slowestBefore()))
		f.Fix = podSpec + fmt.Sprintf("      terminationGracePeriodSeconds: %d\n", grace)
		return f
	case kindNoReplica:
		return c.noReplica(s)
	default:
		return crashCause(s)
	}
}

func (c *checker) unready(one cause) *result.Finding {
	s := one.step
	f := check.Findingf(kindUnready, "pod %v got traffic before it was ready", s.Pod)
	port := cmp.Or(s.Container.Port, 8080)
	switch target, err := url.Parse(c.Load.Target); {
	case s.Container.HasProbe:
		f.Next = "Its readiness probe passes too soon. Have it test what requests need, or put it off."
		f.Fix = inContainer(s, fmt.Sprintf("readinessProbe: {initialDelaySeconds: %d}", 2*seconds(one.longest)+2))
	case one.answered && err == nil:
		f.Next = "Give it a readiness probe, on a path that needs no login."
		f.Fix = inContainer(s, fmt.Sprintf("readinessProbe: {httpGet: {path: %q, port: %d}, periodSeconds: 2}",
			cmp.Or(target.EscapedPath(), "/"), port))
	default:
		f.Next = "Give it a readiness probe."
		f.Fix = inContainer(s, fmt.Sprintf("readinessProbe: {tcpSocket: {port: %d}, periodSeconds: 2}", port))
	}
	if s.Container.Port == 0 && !s.Container.HasProbe {
		f.Next += " It declares no port, so put in the right one."
	}
	return f
}

func (c *checker) noReplica(s step) *result.Finding {
	const rolling = "{type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}\n"
	f := check.Findingf(kindNoReplica, "no replica was available once pod %v had left", s.Pod).
		WithNext("Have a new pod ready before an old one stops.")
	switch kind, _, _ := strings.Cut(c.Criteria.Kube, "/"); kind {
	case "statefulset":
		f.Next = "A StatefulSet stops a pod before it starts the new one, so run another."
		f.Fix = "spec:\n  replicas: 2\n"
	case "daemonset":
		f.Fix = "spec:\n  updateStrategy: " + rolling
	default:
		f.Fix = "spec:\n  strategy: " + rolling
	}
	return f
}

var quantity = regexp.MustCompile(`^(\d{1,15})([kMGT]i?|Ki)?$`)

func crashCause(s step) *result.Finding {
	if !s.OutOfMemory() {
		return check.Findingf(kindCrashed, "pod %v crashed (%v) and is restarted", s.Pod, s.Ending()).
			WithNext("Roll back, and read kubectl logs --previous " + s.Pod + " -c " + s.Container.Name + ".")
	}
	f := check.Findingf(kindOOM, "pod %v ran out of memory", s.Pod).
		WithNext("It has no limit, so its node was full. Request the memory that it needs.")
	if limit := quantity.FindStringSubmatch(s.Container.MemoryLimit); limit != nil {
		amount, _ := strconv.ParseInt(limit[1], 10, 64)
		f.Text += " at its limit of " + limit[0]
		f.Next = "Find what the new version holds on to, or raise the limit."
		f.Fix = inContainer(s, fmt.Sprintf("resources: {limits: {memory: %d%s}}", 2*amount, limit[2]))
	}
	return f
}

const podSpec = "spec:\n  template:\n    spec:\n"

// inContainer returns the patch that gives a container one setting.
func inContainer(s step, setting string) string {
	return podSpec + "      containers:\n      - name: " + s.Container.Name + "\n        " + setting + "\n"
}

// slowestBefore is the longest that a request took before the rollout.
func (c *checker) slowestBefore() (latency time.Duration) {
	for _, class := range c.Classes.All {
		latency = max(latency, c.Baselines.Of(class).SlowestBefore())
	}
	return latency
}

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }
