package answers_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

var (
	deploys   = flag.Int("deploys", 6, "how many deploys of each kind the simulation makes")
	firstSeed = flag.Uint64("seed", 1, "the first seed of the simulation")
)

// shop is a made-up service. Its second version rewords, adds a field and changes values, and may also do harm.
type shop struct {
	*rand.Rand
	optional []float64 // the chance of each optional field
	nullable float64
	noTags   float64
	harm     string
	harmed   string // the class
}

func newShop(random *rand.Rand, hasOptional bool) *shop {
	s := &shop{Rand: random}
	if hasOptional {
		chances := []float64{0.01, 0.05, 0.2, 0.5, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99}
		pick := func() float64 { return chances[random.IntN(len(chances))] }
		for range 1 + random.IntN(8) {
			s.optional = append(s.optional, pick())
		}
		s.nullable, s.noTags = 1-pick(), 1-pick()
	}
	return s
}

func (s *shop) word() string {
	letters := make([]byte, 4+s.IntN(5))
	for i := range letters {
		letters[i] = 'a' + byte(s.IntN(26))
	}
	return string(letters)
}

func (s *shop) product(isNew bool, harm string) map[string]any {
	p := map[string]any{
		"id": s.IntN(1e6), "name": s.word(), "price": s.IntN(99), "note": s.word(), "tags": []string{"a"},
	}
	for i, chance := range s.optional {
		if s.Float64() < chance {
			p["extra_"+string(rune('a'+i))] = s.word()
		}
	}
	if s.Float64() < s.nullable {
		p["note"] = nil
	}
	if s.Float64() < s.noTags {
		p["tags"] = []string{}
	}
	if isNew {
		p["price"], p["added"] = 99*s.Float64(), true
	}
	switch harm {
	case "field gone", "field gone on one replica":
		delete(p, "price")
	case "field null":
		p["price"] = nil
	case "field retyped":
		p["price"] = "9.99"
	}
	return p
}

func (s *shop) answer(r request) string {
	harm := ""
	if r.isNew && r.class == s.harmed && (r.replica == 0 || s.harm != "field gone on one replica") {
		harm = s.harm
	}
	if s.harm == "maintenance for 2s" && r.at >= 11*time.Second && r.at < 13*time.Second {
		return "<html><body><center><h2>We are moving things around</h2></center></body></html>"
	}
	if r.class == "page" {
		cards := strings.Repeat("<li><a href=/p>"+s.word()+"</a><img src=x></li>", s.IntN(6))
		return fmt.Sprintf(`<html><head><title>%s</title><link href=%s.css></head><body><nav><a href=/>%v</a></nav>`+
			`<main><h1>%s</h1><ul>%s</ul><form><input name=csrf value=%s></form></main></body></html>`,
			s.word(), s.word(), r.isNew, s.word(), cards, s.word())
	}
	body := map[string]any{"ok": true}
	if r.class == "one" {
		body["product"] = s.product(r.isNew, harm)
	} else {
		items := []any{}
		for range 1 + s.IntN(3) {
			items = append(items, s.product(r.isNew, harm))
		}
		body["items"] = items
	}
	body["stores"] = []string{s.word()}
	if harm == "list emptied" {
		body["stores"] = []string{}
	}
	byID, byName := map[string]any{}, map[string]int{}
	for range s.IntN(3) {
		byID[fmt.Sprint(s.IntN(50))], byName[s.word()] = map[string]int{"count": 1}, 1
	}
	body["by_id"], body["by_name"] = byID, byName
	text, _ := json.Marshal(body)
	return string(text)
}

// simulate makes one deploy at the default rate and timing, and returns whether it fails, and whether it passes.
func simulate(t *testing.T, seed uint64, hasOptional bool, harm string) (failed, passed bool) {
	random := rand.New(rand.NewPCG(seed, 0))
	mixes := [][]string{
		{"one"}, {"many"}, {"one", "many", "page"},
		append(slices.Repeat([]string{"one"}, 9), "many"), append(slices.Repeat([]string{"page"}, 9), "one"),
	}
	mix := mixes[random.IntN(len(mixes))]
	s := newShop(random, hasOptional)
	s.harm = harm
	for s.harmed = "page"; s.harmed == "page"; { // the rare class as often as the common one
		classes := slices.Compact(slices.Clone(mix))
		s.harmed = classes[random.IntN(len(classes))]
	}
	summary := deployment{
		mix: mix, seed: seed, replicas: 1 + random.IntN(4), anonymous: random.IntN(2) == 0,
		takes: time.Duration(1+random.IntN(12)) * time.Second, answer: s.answer,
	}.run(t)
	verdict := shapeGate(summary)
	if harm != "" && verdict == result.Fail && len(shapeRegressions(summary)) == 0 {
		t.Errorf("seed %d failed without a regression", seed)
	}
	return verdict == result.Fail, verdict == result.Pass
}

// The published figures come from: go test ./validate/verdict/internal/answers -run Simulated -v -deploys N -seed S
func TestSimulatedDeploys(t *testing.T) {
	t.Parallel()
	for i, c := range []struct {
		name        string
		hasOptional bool
		isHarmful   bool
		least, most float64 // of the share that fails
	}{
		{"no optional fields", false, false, 0, 0},
		{"optional fields", true, false, 0, 0.002},
		{"field gone", true, true, 0.99, 1},
		{"field null", true, true, 0.99, 1},
		{"field retyped", true, true, 0.99, 1},
		{"list emptied", true, true, 0.99, 1},
		{"maintenance for 2s", true, true, 0.99, 1},
		{"field gone on one replica", true, true, 0.6, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			harm := map[bool]string{true: c.name}[c.isHarmful]
			failures, doubts := 0, 0
			for n := range uint64(*deploys) {
				switch failed, passed := simulate(t, *firstSeed+uint64(i)<<32+n, c.hasOptional, harm); {
				case failed:
					failures++
				case !passed:
					doubts++
				}
			}
			t.Logf("of %d deploys, %d failed and %d were inconclusive", *deploys, failures, doubts)
			if share := float64(failures) / float64(*deploys); share < c.least || share > c.most {
				t.Errorf("want a share of %v to %v to fail", c.least, c.most)
			}
		})
	}
}
