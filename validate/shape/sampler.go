// Package shape describes a sample of a run's answers by their form alone: the types of a JSON document's fields, and
// which pages are alike. No value leaves it, and a key only by the rule in naming.go.
package shape

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// After an answer, a class rests for the longest of these times, which bound the work for the class, for the run
	// and for large bodies. It is never so long that a page could come and go in two seconds unseen.
	minRest      = 20 * time.Millisecond
	restPerClass = 2 * time.Millisecond
	restPerByte  = 500 * time.Nanosecond
	maxRest      = 400 * time.Millisecond

	// A class has a series for each of its first so many endpoints, and one for all the others.
	maxEndpoints = 8
)

// Body is the decoded body of an ok answer.
type Body struct {
	Text       string
	JSON, HTML bool // what it was declared as
	Unreadable bool
}

// Answer is a body, with where and when it came from.
type Answer struct {
	Body
	Class, Endpoint   string
	Live              bool // it is of the live baseline, and not of the target
	Version, Instance string
	At                time.Duration
}

// Options are what a Sampler needs to know of the run.
type Options struct {
	Classes []history.Class
	Shard   int
	// Against says that there is a live baseline, whose answers alone show what is usual.
	Against bool
	// Redact takes the run's credentials out of a path.
	Redact func(string) string
	// Emit gets the shapes of each class in order. It must not block.
	Emit func(*history.AnswerShape)
}

// A Sampler picks answers and emits their shapes. It is safe for concurrent use.
type Sampler struct {
	options Options
	classes map[string]*class
}

type class struct {
	targetRestsUntil, liveRestsUntil atomic.Int64

	mu        sync.Mutex
	jitter    *rand.Rand
	endpoints []string
	series    [maxEndpoints + 1]series
}

type series struct {
	fields fieldTree
	pages  pageFamilies
}

// NewSampler returns a Sampler that has seen nothing.
func NewSampler(options Options) *Sampler {
	s := &Sampler{options: options, classes: map[string]*class{}}
	for i, c := range options.Classes {
		s.classes[c.Name] = &class{jitter: rand.New(rand.NewPCG(uint64(i), uint64(options.Shard)))}
	}
	return s
}

func (c *class) restsUntil(live bool) *atomic.Int64 {
	if live {
		return &c.liveRestsUntil
	}
	return &c.targetRestsUntil
}

// Wants reports whether an answer that begins now is worth keeping for Add.
func (s *Sampler) Wants(className string, live bool, now time.Duration) bool {
	c := s.classes[className]
	return c != nil && int64(now) >= c.restsUntil(live).Load()
}

// Add emits the shape of an answer, unless its class is resting.
func (s *Sampler) Add(a Answer) {
	if !s.Wants(a.Class, a.Live, a.At) {
		return
	}
	c := s.classes[a.Class]
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.Wants(a.Class, a.Live, a.At) {
		return
	}
	rest := max(minRest, restPerClass*time.Duration(len(s.classes)), restPerByte*time.Duration(len(a.Text)))
	rest = min(rest, maxRest)
	// A steady beat could fall in step with a balancer, and so never meet one of its replicas.
	c.restsUntil(a.Live).Store(int64(a.At + rest/2 + time.Duration(c.jitter.Int64N(int64(rest)))))
	if a.Unreadable {
		return
	}
	event := &history.AnswerShape{
		Series: history.Series{Class: a.Class, Endpoint: c.numberOf(a.Endpoint), Shard: s.options.Shard},
		Live:   a.Live, Version: a.Version, Instance: a.Instance,
	}
	c.series[event.Endpoint].describe(&a, role{teaches: a.Live || !s.options.Against, judged: !a.Live}, event)
	for position, path := range event.Paths {
		event.Paths[position] = s.options.Redact(path)
	}
	s.options.Emit(event)
}

func (c *class) numberOf(endpoint string) int {
	if i := slices.Index(c.endpoints, endpoint); i >= 0 {
		return i
	}
	if len(c.endpoints) == maxEndpoints {
		return maxEndpoints
	}
	c.endpoints = append(c.endpoints, endpoint)
	return len(c.endpoints) - 1
}

// role says what an answer is for. Without a live baseline, each is for both.
type role struct {
	teaches bool // it shows what is usual
	judged  bool // it may show a change
}

func (s *series) describe(a *Answer, as role, event *history.AnswerShape) {
	text := strings.TrimSpace(strings.TrimPrefix(a.Text, "\uFEFF"))
	switch {
	case text == "":
		event.Body = history.BodyEmpty
	case (a.JSON || text[0] == '{' || text[0] == '[') && jsonpath.Scan(text, nil, nil):
		event.Body = history.BodyJSON
		s.fields.describe(gjson.Parse(text), as, event)
	case a.HTML && strings.Contains(text, "<"):
		p := readPage(text)
		if event.Body = p.kind; p.kind == history.BodyPage {
			event.Page = s.pages.numberOf(p, a.At)
		}
	default:
		event.Body = kindByHeading(text, history.BodyOther)
	}
}
