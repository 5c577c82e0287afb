package loadcheck

import (
	"context"
	"errors"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// RunRemote is Run for a load that other processes send, each after its own WaitReady. The deploy, the analysis and
// the outputs are here.
func RunRemote(ctx context.Context, plan Plan, remote loadgen.Remote) (*result.Summary, error) {
	if plan.AwaitsDeploy() {
		return nil, errors.New("a load that is sent elsewhere cannot wait for a deploy")
	}
	plan, a, sinks, err := prepare(plan)
	if err != nil {
		return nil, err
	}
	return a.conclude(loadgen.Relay(ctx, withSources(plan, a.analyzer), remote, sinks))
}

// shardLoss watches the history for a shard's fault, after which the run cannot pass.
type shardLoss struct {
	history.Discard
	onLoss func()
}

// Mark implements history.Sink.
func (s shardLoss) Mark(mark history.Mark) error {
	if mark.Kind == history.ShardFault {
		s.onLoss()
	}
	return nil
}
