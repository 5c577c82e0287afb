package shape_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
)

// sample returns the shapes of so many answers, which come evenly.
func sample(count int, every time.Duration, body func(n int) string) (events []*history.AnswerShape) {
	sampler := shape.NewSampler(shape.Options{
		Classes: []history.Class{{Name: "c"}}, Redact: strings.NewReplacer("hunter", "***").Replace,
		Emit: func(e *history.AnswerShape) { events = append(events, e) },
	})
	for n := range count {
		if at := every * time.Duration(n); sampler.Wants("c", false, at) {
			sampler.Add(shape.Answer{Class: "c", At: at, Body: shape.Body{Text: body(n), HTML: true}})
		}
	}
	return events
}

// Each key that is data, and each value, has "zz" in it.
func TestNoValueAndNoKeyOfAMapIsWritten(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	user := func(n int) string { return "zz" + string(rune('a'+n%26)) + string(rune('a'+n/26%26)) }
	for name, entries := range map[string]func(n int) string{
		"addresses":       func(n int) string { return fmt.Sprintf(`"zz%d@example.com":1`, n/50) },
		"full names":      func(n int) string { return fmt.Sprintf(`"Ann %s":1,"total":"zz"`, user(n/50)) },
		"ids":             func(n int) string { return fmt.Sprintf(`"zz%d":1`, n/50) },
		"steady names":    func(int) string { return `"zzann":1,"zzbob":2` },
		"any name":        func(int) string { return fmt.Sprintf(`%q:{"mail":"zz"}`, user(random.IntN(600))) },
		"a few names":     func(int) string { return fmt.Sprintf(`%q:1,"zzann":1`, user(random.IntN(4))) },
		"names that stay": func(n int) string { return fmt.Sprintf(`%q:1,%q:1`, user(n%2), user(2+(n+45)/50)) },
		"names of records": func(n int) string {
			value := map[bool]string{true: `{"age":1}`, false: `{"age":null}`}[n < 50]
			return fmt.Sprintf(`"zzann":%s,"zzbob":%[1]s,%q:%[1]s`, value, user(n/50))
		},
	} {
		log, err := json.Marshal(sample(400, time.Second, func(n int) string {
			return fmt.Sprintf(`{"users":{%s},"note":"zz"%s}`, entries(n), map[bool]string{true: `,"price":1`}[n < 200])
		}))
		assert.NilError(t, err)
		assert.Assert(t, !strings.Contains(string(log), "zz"), name)
		assert.Assert(t, strings.Contains(string(log), `"price"`), name)
	}
}

func TestACredentialIsNoName(t *testing.T) {
	t.Parallel()
	events := sample(20, time.Second, func(n int) string { return []string{`{"hunter":1}`, `{}`}[n/10] })
	assert.DeepEqual(t, events[10].Paths, map[int]string{1: "***"})
}

func TestTheWorkIsBounded(t *testing.T) {
	t.Parallel()
	small := sample(200_000, 10*time.Microsecond, func(int) string { return `{}` })
	assert.Assert(t, len(small) > 80 && len(small) < 120, "%d in two seconds", len(small))
	text := `"` + strings.Repeat("x", 4<<20) + `"`
	large := sample(2000, time.Millisecond, func(int) string { return text })
	assert.Assert(t, len(large) >= 3 && len(large) <= 10, "%d in two seconds", len(large))

	var wide strings.Builder
	for n := range 26 * 26 {
		fmt.Fprintf(&wide, `"%c%c":{"a":1,"%[1]c%[2]c":2},`, 'a'+n/26, 'a'+n%26)
	}
	for _, body := range []string{
		strings.Repeat("[", 100) + strings.Repeat("]", 100), "{" + wide.String() + `"last":1}`,
	} {
		event := sample(1, time.Second, func(int) string { return body })[0]
		assert.Assert(t, event.Partial && len(event.Fields) <= 1024)
	}
}

func FuzzAnyBodyHasAShape(f *testing.F) {
	for _, body := range []string{
		"", "[", `{"a":1,"a":[]}`, `{"":{"":[[]]}}`, "<", strings.Repeat("<b>", 9999), "\xff",
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		events := sample(2, time.Second, func(int) string { return body })
		assert.Equal(t, events[0].Body, events[1].Body)
		assert.Equal(t, events[0].Page, events[1].Page)
	})
}
