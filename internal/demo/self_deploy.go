package demo

import (
	"context"
	"fmt"
	"time"
)

// A backend that deploys itself first does so after firstDeploy, and then at each deployEvery.
const (
	firstDeploy = 5 * time.Second
	deployEvery = 15 * time.Second
)

// deployItself goes round and round: a clean deploy, one with a gap, a clean one, and an outage that is no deploy.
func (a *app) deployItself(ctx context.Context) {
	const gap = 1500 * time.Millisecond
	steps := []struct {
		down    time.Duration
		deploys bool
	}{{0, true}, {gap, true}, {0, true}, {gap, false}}
	version := 1
	for i, wait := 0, firstDeploy; ; i, wait = i+1, deployEvery {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		step := steps[i%len(steps)]
		a.readyAt.Store(new(time.Now().Add(step.down)))
		if step.deploys {
			version++
			a.version.Store(new(fmt.Sprint("v", version)))
			_ = a.shop.store.add(scripts, a.shop.scriptPath()) // it is in memory
		}
	}
}
