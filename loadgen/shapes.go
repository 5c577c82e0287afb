package loadgen

import (
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
)

// samplesShapes reports whether the run has a baseline with which to compare the shapes of its answers.
func (w *workload) samplesShapes() bool {
	return w.hasBaseline() && len(w.mix) > 0 && !w.Once && w.Rules.Skip&history.CheckShape == 0
}

// newSampler returns nil if the run needs none.
func newSampler(s *Session) *shape.Sampler {
	if !s.cfg.samplesShapes() {
		return nil
	}
	return shape.NewSampler(shape.Options{
		Classes: s.cfg.classes, Shard: s.cfg.Shard.Index, Against: s.cfg.baseline != nil, Redact: s.Redact,
		Emit: func(event *history.AnswerShape) { s.Mark(history.Mark{Event: event}) },
	})
}
