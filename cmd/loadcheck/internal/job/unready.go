package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/validate/history"
)

// lookEvery is how often the pods are counted while they start.
const lookEvery = 100 * time.Millisecond

// awaitReady reports whether every pod is ready in time. If not, it notes why.
func (r *Runner) awaitReady(ctx context.Context) bool {
	shown := map[string]bool{}
	for ctx.Err() == nil {
		var waiting, failed []int
		for index, s := range r.shards {
			switch pod, now := s.view(); {
			case pod.fate != "" || pod.ended || now.Ended || s.wanted.Err() != nil:
				failed = append(failed, index)
			case !now.Ready:
				waiting = append(waiting, index)
				if pod.obstacle != "" && !shown[pod.obstacle] {
					shown[pod.obstacle] = true
					fmt.Fprintf(r.Progress, "So far, pod %s %s.\n", pod.name, pod.obstacle)
				}
			}
		}
		switch {
		case len(failed) > 0:
			r.explainUnready(ctx, failed)
			return false
		case len(waiting) == 0:
			return true
		case time.Now().After(r.Run.StartAt):
			r.explainUnready(ctx, waiting)
			return false
		}
		time.Sleep(lookEvery)
	}
	return false
}

func (r *Runner) explainUnready(ctx context.Context, indexes []int) {
	warnings := r.warnings(ctx)
	r.unready = map[int]string{}
	for _, index := range indexes {
		s := r.shards[index]
		pod, now := s.view()
		s.mu.Lock()
		failure := s.failure
		s.mu.Unlock()
		var why string
		switch {
		case pod.name == "":
			r.unready[index] = "missing: its pod was not created" + warnings[r.job.UID].String()
			continue
		case pod.fate != "" || pod.obstacle != "":
			why = cmp.Or(pod.fate, pod.obstacle)
		case now.Problem != "":
			why = "failed: " + now.Problem
		case pod.ended || now.Ended:
			why = "was stopped"
		case !pod.running:
			why = "did not start within --start-in" + warnings[pod.uid].String()
		case failure != nil:
			why = "did not answer: " + brief(failure.Error())
		default:
			why = "was still logging in, or waiting for the service, at the end of --start-in"
		}
		r.unready[index] = "missing: pod " + pod.name + " " + why
	}
}

// warnings returns the latest of each object's, by its UID. Only these tell of a quota or of a volume that is missing.
func (r *Runner) warnings(ctx context.Context) map[string]cause {
	type event struct {
		cause
		InvolvedObject struct{ UID string }
		LastTimestamp  string
	}
	selector := url.Values{"fieldSelector": {"type=Warning"}}
	events, _ := kubeapi.List[event](ctx, r.client, kubeapi.Events, selector) // the pods are named all the same
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.LastTimestamp, b.LastTimestamp) })
	latest := map[string]cause{}
	for _, e := range events {
		latest[e.InvolvedObject.UID] = e.cause
	}
	return latest
}

// tellUnready writes the history of a run that never began, so that every output says why.
func (r *Runner) tellUnready(sink history.Sink) error {
	r.Expected.Warnings = append(r.Expected.Warnings, "not every pod was ready, so no load was sent")
	err := sink.Start(r.Expected)
	if err != nil {
		return err
	}
	for index := range r.Shards {
		fault := cmp.Or(r.unready[index], "not started")
		err = errors.Join(err, sink.Mark(history.Mark{Kind: history.ShardFault, Shard: index, Text: fault}))
	}
	return errors.Join(err, sink.End(history.End{}))
}
