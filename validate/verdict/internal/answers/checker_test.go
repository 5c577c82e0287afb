package answers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	shopPage = `<html><head><title>Shop</title><script src=a.js></script></head><body><nav><a>Home</a></nav>` +
		`<main><h1>Our teas</h1><ul><li>Green</li></ul></main></body></html>`
	plainPage = `<html><body><h1>Shop</h1><p>Welcome in</p></body></html>`
	otherPage = `<html><body><div><h2>Parked domain</h2></div></body></html>`
)

func replacing(before, after string) func(request) string {
	return func(r request) string { return map[bool]string{false: before, true: after}[r.isNew] }
}

func TestWhatIsAChange(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, after, want string }{
		{`{"a":1,"price":2}`, `{"a":1}`, "price: number > missing"},
		{`{"price":2}`, `{"cost":2}`, "price: number > missing"},
		{`{"price":2}`, `{"404":2}`, "price: number > missing"},
		{`{"a":{"b":{"c":1}}}`, `{"a":null}`, "a: object > null"},
		{`{"a":{"b":1}}`, `{"a":{}}`, "a.b: number > missing"},
		{`{"a":null}`, `{}`, "a: null > missing"},
		{`{"a":[{"b":[{"c":1}]}]}`, `{"a":[{"b":[{"c":"1"}]}]}`, "a[].b[].c: number > string"},
		{`[{"sha256":"x","n":1}]`, `[{"n":1}]`, "[].sha256: string > missing"},
		{`{"a":[1]}`, `{"a":[ ]}`, "a: list > empty list"},
		{`[1]`, `{"items":[1]}`, "$: list > object"},
		{`{"17":{"a":1,"b":1}}`, `{"18":{"a":1}}`, "*.b: number > missing"},
		{`{"a":1}`, ``, "(body): JSON > empty"},
		{`{"a":1}`, plainPage, "(body): JSON > a page"},
		{shopPage, otherPage, "(body): a page > a wholly different page"},
		{plainPage, `<title>Welcome to nginx!</title><h1>Hi</h1><p>`, "(body): a page > a web server's default page"},
		{plainPage, `<h1>It works!</h1>`, "(body): a page > a web server's default page"},
		{plainPage, `<h1>Down for maintenance</h1><p>Sorry`, "(body): a page > a maintenance page"},
		{"ok", "We'll be back soon", "(body): neither JSON nor HTML > a maintenance page"},

		{`{"a":1}`, `{"b":[],"a":2.5}`, ""},
		{`{"a":null,"b":[]}`, `{"a":"x","b":[1]}`, ""},
		{`[{"a":1},{"b":1}]`, `[{"c":1}]`, ""},
		{`[{"a":1},{"a":2}]`, `[{"a":1},{"b":2}]`, ""},
		{`{"u1":{"a":1},"u2":{"a":1}}`, `{"u3":{"a":1}}`, ""},
		{`{"ann@example.com":1}`, `{"bob@example.com":1}`, ""},
		{`{"ann":{"a":1},"bob":{"a":1},"cy":{"a":1}}`, `{"dee":{"a":1}}`, ""},
		{plainPage, `<h1>Bicycle maintenance kit</h1><p>New words<footer><a>More</a></footer>`, ""},
		{shopPage, `<title>Shop</title><div><span>Home</span><b>Our teas</b> Green</div>`, ""},
		{`<h1>Under maintenance</h1>`, shopPage, ""},
		{"v1", "", ""},
	} {
		s := deployment{answer: replacing(c.before, c.after)}.run(t)
		got := strings.Join(shapeRegressions(s), "; ")
		if got != c.want || (shapeGate(s) == result.Pass) != (c.want == "") {
			t.Errorf("%s to %s: got %q and %s, want %q", c.before, c.after, got, shapeGate(s), c.want)
		}
	}
}

func TestTheFindingSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s := deployment{answer: replacing(`{"items":[{"id":1,"price":2}]}`, `{"items":[{"id":1}]}`)}.run(t)
	assert.Equal(t, s.Findings[0].Kind, result.Kind("shape_changes"))
	assert.Assert(t, strings.HasPrefix(s.Headline, "items[].price was a number, but is missing in"), s.Headline)
	assert.Assert(t, strings.Contains(s.Next, "--allow-change 'items[].price'"), s.Next)
	s = deployment{answer: replacing(`{"price":2}`, `{}`), anonymous: true}.run(t)
	assert.Assert(t, s.Find("change_unchecked") == nil, "a lost field shows that the deploy took effect")
}

func TestAllowedChanges(t *testing.T) {
	t.Parallel()
	answer := replacing(`{"items":[{"id":1,"price":2}]}`, `{"items":[{"id":1}]}`)
	for path, want := range map[string]result.Verdict{
		"items[].price": result.Pass, "items.0.price": result.Pass, "$.items[*].price": result.Pass,
		"items": result.Pass, "$": result.Pass, "item": result.Fail, "items[].id": result.Fail, "price": result.Fail,
	} {
		assert.Equal(t, shapeGate(deployment{answer: answer, allowed: []string{path}}.run(t)), want, path)
	}
	redesign := deployment{answer: replacing(shopPage, otherPage), allowed: []string{"(body)"}}
	assert.Equal(t, shapeGate(redesign.run(t)), result.Pass)
	redesign.answer = answer
	assert.Equal(t, shapeGate(redesign.run(t)), result.Fail)
	assert.Equal(t, shapeGate(deployment{answer: answer, asserts: []string{"shape_changes<=1"}}.run(t)), result.Pass)
}

func TestTwoSecondsOfAnotherPageShowAtAnyRate(t *testing.T) {
	t.Parallel()
	for _, rps := range []float64{2, 5, 20, 2000} {
		s := deployment{rps: rps, answer: func(r request) string {
			if r.at >= 11*time.Second && r.at < 13*time.Second {
				return otherPage
			}
			return shopPage
		}}.run(t)
		assert.Equal(t, shapeGate(s), result.Fail, "at %v a second", rps)
	}
}

func TestWhatVariesByItselfIsNoChange(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	union := []string{`{"__typename":"Post","title":"x"}`, `{"__typename":"Photo","width":1}`}
	for name, answer := range map[string]func(request) string{
		"a union": func(request) string { return `{"data":{"node":` + union[random.IntN(2)] + `}}` },
		"several shapes and pages": func(r request) string {
			return []string{`{"a":1}`, `[1]`, shopPage, otherPage}[r.seq%4]
		},
		"a list that runs empty for a while": func(r request) string {
			return map[bool]string{false: `{"jobs":[1]}`, true: `{"jobs":[]}`}[r.at/time.Second == 14]
		},
		"optional fields behind a cache": func(r request) string {
			second := r.at / time.Second
			return fmt.Sprintf(`{"id":1%s%s}`,
				map[bool]string{true: `,"often":"x"`}[second%3 == 0],
				map[bool]string{true: `,"mostly":"x"`}[second != 14])
		},
		"users who come and go": func(r request) string {
			name := func(n time.Duration) string { return "user_" + string(rune('a'+n%26)) + string(rune('a'+n/26)) }
			return fmt.Sprintf(`{"ann":1,%q:2,%q:3}`, name(r.at/time.Second), name(r.at/time.Second+1))
		},
	} {
		s := deployment{answer: answer}.run(t)
		assert.Equal(t, shapeGate(s), result.Pass, "%s: %s", name, s.Headline)
	}
}

func TestTheRunWaitsWhileItIsUnsure(t *testing.T) {
	t.Parallel()
	calm := deployment{rps: 1, answer: replacing(`{"a":1}`, `{"a":1}`)}.run(t)
	late := deployment{rps: 1, answer: func(r request) string {
		return map[bool]string{false: `{"a":1}`, true: `{}`}[r.at >= time.Duration(calm.Duration)-4*time.Second]
	}}.run(t)
	assert.Equal(t, shapeGate(late), result.Fail)
	assert.Assert(t, late.Duration > calm.Duration)
}

func TestAClassWithTooFewAnswersIsNotChecked(t *testing.T) {
	t.Parallel()
	d := deployment{mix: append(slices.Repeat([]string{"often"}, 49), "rare"), answer: replacing(`{}`, `{}`)}
	s := d.run(t)
	i := slices.IndexFunc(s.NotChecked, func(u result.Unchecked) bool { return u.Kind == "shape_not_compared" })
	assert.Assert(t, i >= 0 && strings.Contains(s.NotChecked[i].What, "(rare)"), s.NotChecked)
	assert.Equal(t, shapeGate(s), result.Pass)
	d.asserts = []string{"rare.shape_changes==0"}
	assert.Equal(t, shapeGate(d.run(t)), result.Inconclusive)
}
