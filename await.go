package loadcheck

import (
	"context"
	"errors"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/notice"
)

// BlindAdvice is for a service that shows nothing by which a deploy could be noticed.
const BlindAdvice = "the service shows no version or instance id, so no deploy can be noticed: give --version-url, " +
	"--version-header, --version-field, --version-regex, --instance-header, --instance-field, --assets or --kube"

// oneDeploy is the host of a run that awaits one deploy.
type oneDeploy struct {
	analysis *analysis
	warnings []string // they come last in the episode, which may begin after them
	warned   bool     // of blindness
}

// awaitDeploy sends the load until a deploy has come and settled, or the plan's wait is over.
func awaitDeploy(ctx context.Context, plan Plan, a *analysis) error {
	v := &vigil{plan: plan, detector: &notice.Detector{}, host: &oneDeploy{analysis: a}}
	return v.run(ctx, v)
}

func (o *oneDeploy) open(v *vigil, deploy *notice.Deploy) (history.Sink, *verdict.Analyzer) {
	if v.deploy != nil {
		return nil, nil
	}
	v.show(deploy.Mark())
	return o.analysis, o.analysis.analyzer
}

func (o *oneDeploy) incident(v *vigil, t *notice.Trouble) {
	const most = 5
	if len(o.warnings) < most {
		o.warn(v, t.Last, human.Sprintf("an incident with no sign of a deploy, which is not judged: %v, at %v",
			t.What, v.began.Add(t.From).Format("15:04:05 MST")))
	}
}

func (o *oneDeploy) looked(v *vigil, now time.Duration) (stop bool) {
	if !o.warned && v.detector.IsBlind() {
		o.warned = true
		o.warn(v, now, BlindAdvice)
	}
	// Trouble at the last moment may be a deploy that has yet to show itself.
	trouble, _ := v.detector.Trouble()
	limit := v.plan.WaitDeploy
	if trouble != nil {
		limit += v.plan.Deploy.SettleTimeout
	}
	return v.deploy == nil && now >= limit
}

func (o *oneDeploy) warn(v *vigil, at time.Duration, text string) {
	o.warnings = append(o.warnings, text)
	v.show(history.Mark{At: at, Kind: history.Warning, Text: text})
}

// ending gives the analysis a history even if no deploy came.
func (o *oneDeploy) ending(v *vigil, end history.End) (err error) {
	if v.deploy == nil {
		_, err = v.episodes.Open(o.analysis)
	}
	for _, text := range o.warnings {
		err = errors.Join(err, v.episodes.Mark(history.Mark{At: end.At, Kind: history.Warning, Text: text}))
	}
	return err
}
