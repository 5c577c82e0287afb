package answers_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// The runner's defaults.
const (
	deployAt      = 10 * time.Second
	stableFor     = 15 * time.Second
	settleTimeout = 3 * stableFor
)

type request struct {
	class   string
	seq     int64
	at      time.Duration
	replica int
	isNew   bool
}

// deployment is a rolling deploy on a virtual clock. Its bodies go through the real sampler to the real analyzer.
type deployment struct {
	answer    func(request) string
	mix       []string // each is sent once in a round
	seed      uint64
	rps       float64
	replicas  int
	takes     time.Duration
	anonymous bool // no answer names its version or instance
	allowed   []string
	asserts   []string
}

func (d deployment) start() history.Start {
	start := historytest.Start(d.rps, 0)
	start.Load.Shapes, start.Load.Classes = true, nil
	for _, name := range slices.Compact(slices.Clone(d.mix)) {
		start.Load.Classes = append(start.Load.Classes, history.Class{Name: name, Weight: 1})
	}
	start.Criteria = history.Criteria{
		Deploy: true, StableFor: stableFor, StableImplied: true, AllowedChanges: d.allowed, Asserts: d.asserts,
	}
	return start
}

func (d deployment) run(t *testing.T) *result.Summary {
	t.Helper()
	d.rps, d.replicas, d.takes = cmp.Or(d.rps, 20), max(d.replicas, 1), cmp.Or(d.takes, time.Second)
	if d.mix == nil {
		d.mix = []string{"default"}
	}
	analyzer, start := verdict.New(verdict.Options{}), d.start()
	defer analyzer.Close()
	assert.NilError(t, analyzer.Start(start))
	var now time.Duration
	mark := func(m history.Mark) {
		m.At = now
		assert.NilError(t, analyzer.Mark(m))
	}
	sampler := shape.NewSampler(shape.Options{
		Classes: start.Load.Classes, Redact: strings.Clone,
		Emit: func(e *history.AnswerShape) { mark(history.Mark{Kind: e.Kind(), Event: e}) },
	})
	random, round := rand.New(rand.NewPCG(d.seed, 1)), slices.Clone(d.mix)
	deployEnd := deployAt + d.takes
	for seq := int64(0); ; seq++ {
		record, previous := historytest.Record(seq, d.rps), now
		now = record.Due
		switch {
		case previous < deployAt && now >= deployAt:
			mark(history.Mark{Kind: history.DeployStart})
		case previous < deployEnd && now >= deployEnd:
			mark(history.Mark{Kind: history.DeployEnd})
		case now > deployEnd && now/time.Second > previous/time.Second:
			if settled, _ := analyzer.Settled(now); settled || now >= deployEnd+settleTimeout {
				assert.NilError(t, analyzer.End(history.End{At: now, Scheduled: seq}))
				summary, err := analyzer.Summary()
				assert.NilError(t, err)
				return summary
			}
		}
		turn := int(seq) % len(round)
		if turn == 0 {
			random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		r := request{class: round[turn], seq: seq, at: now, replica: random.IntN(d.replicas)}
		r.isNew = now > deployAt+d.takes*time.Duration(r.replica+1)/time.Duration(d.replicas+1)
		record.Class, record.Latency, record.Version, record.Instance = r.class, time.Millisecond, "", ""
		if !d.anonymous {
			record.Version = map[bool]string{false: "v1", true: "v2"}[r.isNew]
			record.Instance = fmt.Sprint(record.Version, "-", r.replica)
		}
		if sampler.Wants(r.class, false, now) {
			text := d.answer(r)
			sampler.Add(shape.Answer{
				Body:  shape.Body{Text: text, HTML: strings.HasPrefix(text, "<")},
				Class: r.class, Version: record.Version, Instance: record.Instance, At: now,
			})
		}
		assert.NilError(t, analyzer.Records([]history.Record{record}))
	}
}

func shapeGate(s *result.Summary) result.Verdict {
	for _, a := range s.Asserts {
		if strings.Contains(a.Expr, "shape_changes") {
			return a.Result
		}
	}
	return ""
}

// shapeRegressions returns texts such as "price: number > missing".
func shapeRegressions(s *result.Summary) (texts []string) {
	for _, r := range s.Regressions {
		if r.Kind == result.RegressedShape {
			texts = append(texts, r.Path+": "+r.Before+" > "+r.After)
		}
	}
	return texts
}
