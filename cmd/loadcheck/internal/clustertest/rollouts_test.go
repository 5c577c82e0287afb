//go:build stacks && linux

package clustertest

import (
	"slices"
	"testing"
)

func TestStackASoundRolloutPasses(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			run := newShop(t, kind, "").deploy(inApp("image: app:v2"), "--context", readerOf(t))
			if run.want(t, "pass", ""); run.Rollout.From != "app:v1" || run.Rollout.To != "app:v2" {
				t.Errorf("%+v", run.Rollout)
			}
		})
	}
}

// With no hook and no probe, this workload looks unwise, but no request comes to harm.
func TestStackAnUnwiseSettingFailsNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, "Deployment", "")
	bystander := shop{t: t, workload: "deployment/bystander", url: s.url}
	kubectl(t, "", "create", "deployment", "bystander", "--image=app:v1")
	kubectl(t, "", "rollout", "status", bystander.workload, "--timeout=3m")
	bystander.deploy(inApp("image: app:v2")).want(t, "pass", "")
}

func TestStackThePrintedFixMendsTheRollout(t *testing.T) {
	t.Parallel()
	const slowBoot = ", args: [-boot=4s]" // a gap that is shorter than the routes' lag may go unnoticed
	for name, c := range map[string]struct {
		kind, flaw, release, cause string
		flags                      []string
	}{
		"stopped":   {"Deployment", inApp("lifecycle: null"), "", "stopped_while_routed", []string{"--rps=100"}},
		"unready":   {"Deployment", inApp("readinessProbe: null, args: [-boot=5s]"), "", "routed_before_ready", nil},
		"cold":      {"Deployment", inApp("readinessProbe: null, args: [-warm-up=5s]"), "", "routed_before_ready", nil},
		"recreated": {"Deployment", "spec: {strategy: {type: Recreate}}", slowBoot, "no_replica", nil},
		"one set":   {"StatefulSet", "spec: {replicas: 1}", slowBoot, "no_replica", nil},
		"one node":  {"DaemonSet", "", slowBoot, "no_replica", nil},
		"killed": {
			"Deployment", "spec: {template: {spec: {terminationGracePeriodSeconds: 8, containers: [{name: app, args: [-slow=11s]}]}}}",
			"", "killed_after_grace", []string{"--mix=fast=/:4,slow=/slow:1", "--deploy-at=13s"},
		},
		"memory": {"Deployment", "", ", args: [-needs=100]", "out_of_memory", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, c.kind, c.flaw)
			if c.cause == "out_of_memory" {
				s.kubeconfig = newRelay(t).kubeconfig
			}
			run := s.deploy(inApp("image: app:v2"+c.release), c.flags...)
			// Whether a request meets a pod that has just stopped is luck.
			for try := 0; try < 3 && run.Verdict == "pass" && c.cause == "stopped_while_routed"; try++ {
				run = s.deploy(inApp("image: app:v"+"121"[try:try+1]), c.flags...)
			}
			if run.want(t, "fail", c.cause); len(run.Rollout.Causes) > 1 {
				t.Errorf("it blames more than the one flaw: %+v", run.Rollout.Causes)
			}
			fix := run.Findings[slices.IndexFunc(run.Findings, func(f finding) bool { return f.Fix != "" })].Fix
			kubectl(t, "", "patch", s.workload, "--patch", fix)
			s.awaitRest()
			s.deploy(inApp("image: app:v3"), c.flags...).want(t, "pass", "")
		})
	}
}

func TestStackARolloutThatGoesWrongFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ release, kind string }{
		"crashes":       {inApp("image: app:v2, args: [-crash-after=4s]"), "pod_crashed"},
		"never starts":  {inApp("image: app:v2, args: [-crash-after=1ms]"), "pod_crashed"},
		"no such image": {inApp("image: app:v9"), "rollout_stalled"},
		"never ready": {
			"spec: {progressDeadlineSeconds: 5, template: {spec: {containers: [{name: app, args: [-boot=1h]}]}}}",
			"rollout_stalled",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newShop(t, "Deployment", "").deploy(c.release).want(t, "fail", c.kind)
		})
	}
	t.Run("undone", func(t *testing.T) {
		t.Parallel()
		s := newShop(t, "Deployment", "")
		command := s.patching(inApp("image: app:v2")) + "; sleep 2; kubectl rollout undo " + s.workload
		s.start("--deploy-at=2s", "--deploy", command)().want(t, "fail", "rolled_back")
	})
}
