package jsonpath_test

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/internal/testkit/payload"
)

func TestGet(t *testing.T) {
	for _, c := range []struct{ doc, path, want string }{
		{`{"a":{"b":[1, {"c": "x"} ]}}`, "a.b.1.c", `"x"`},
		{`{"a":{"b":[1,2]}}`, "a.b", `[1,2]`},
		{`[{"id":7}]`, "0.id", `7`},
		{`{"0":true}`, "0", `true`},
		{`{"a":1,"a":2}`, "a", `1`},
		{`{"a.b":1}`, "a.b", `1`},
		{`{"a.b":1,"a":{"b":2}}`, "a.b", `2`},
		{`{"labels":{"app.io/version":"v1"}}`, "labels.app.io/version", `"v1"`},
		{`{"\u0061":null}`, "a", `null`},
		{"\uFEFF" + ` {"a" : -1.5e+3} `, "a", `-1.5e+3`},
		{`{"x":{"a":1},"ab":2,"A":3}`, "a", ``},
		{`{"":1}`, "", ``},
		{`[1]`, "1", ``},
		{`"a"`, "a", ``},
	} {
		if got, valid := jsonpath.Get(c.doc, c.path); string(got) != c.want || !valid {
			t.Errorf("%s in %s: got %s, valid %v", c.path, c.doc, got, valid)
		}
	}
	if got, valid := jsonpath.Get(`{"a":1,`, "a"); got.Exists() || valid {
		t.Errorf("a document that is cut gave %s, valid %v", got, valid)
	}
}

func TestPeekStopsAtTheLastField(t *testing.T) {
	fields := []jsonpath.Field{{Path: "a.b"}, {Path: "absent"}, {Path: "c"}}
	doc := `{"a":{"b":1},"c":2,"rest":[` + strings.Repeat("0,", 100_000)
	jsonpath.Peek(doc, fields, func() { t.Error("it read on") })
	if fields[0].Value != "1" || fields[1].Value != "" || fields[2].Value != "2" {
		t.Errorf("got %v", fields)
	}
}

func TestALongScanPauses(t *testing.T) {
	pauses := 0
	valid := jsonpath.Scan("["+strings.Repeat("0,", 1<<19)+"0]", nil, func() { pauses++ })
	if !valid || pauses < 15 || pauses > 16 {
		t.Errorf("valid %v after %d pauses in 1 MiB", valid, pauses)
	}
}

func TestValue(t *testing.T) {
	if text, ok := jsonpath.Value(`"a\u00e9\n"`).Scalar(); text != "aé\n" || !ok {
		t.Errorf("got %q, %v", text, ok)
	}
	if _, ok := jsonpath.Value(`true`).Scalar(); ok {
		t.Error("true is a scalar")
	}
	if n, isList := jsonpath.Value(`[1,[2,3],{"a":","}]`).Len(); n != 3 || !isList {
		t.Errorf("got %d, %v", n, isList)
	}
	if jsonpath.Value("").Equal("null") {
		t.Error("no value equals null")
	}
}

var samples = []string{
	`{"a":{"b":[1,-0.5e-7,true,false,null,"x\"\\\/\b\f\n\r\t\u12aF"]},` +
		`"c":"a long string, with é in it","d":{},"e":[]}`,
	` [ { "a" : 10 } , [ [ ] , 0 ] , "!#[]~" , 1E+2 ] `,
	`{"c":{"a":{"b":1}},"a":{"c":2,"b":{"a":[0]}}}`,
}

var paths = []string{"a", "a.b", "a.b.5", "c", "0.a", "1.1"}

// agreesWithTheStandardLibrary compares validity, and the value at each path.
func agreesWithTheStandardLibrary(t *testing.T, doc string) {
	if strings.HasPrefix(doc, "\uFEFF") || len(doc) > 10_000 {
		return // encoding/json takes no byte order mark, and limits the depth
	}
	fields := make([]jsonpath.Field, len(paths))
	for i, path := range paths {
		fields[i].Path = path
	}
	want := json.Valid([]byte(doc))
	if jsonpath.Scan(doc, fields, nil) != want || jsonpath.Scan(doc, nil, nil) != want {
		t.Fatalf("%q: valid should be %v", doc, want)
	}
	if !want || !utf8.ValidString(doc) || strings.Contains(doc, `a.b`) || strings.Contains(doc, `\u002`) {
		return // keys with dots are TestGet's
	}
	for _, field := range fields {
		want := lookUp(doc, strings.Split(field.Path, "."))
		if len(want) > 0 && string(field.Value) != want[0] || len(want) == 0 && field.Value.Exists() {
			t.Fatalf("%s in %q: got %s, want the first of %s", field.Path, doc, field.Value, want)
		}
	}
}

// lookUp returns every value at a path, in order: keys may be repeated.
func lookUp(doc string, steps []string) (values []string) {
	if len(steps) == 0 {
		return []string{doc}
	}
	decoder := json.NewDecoder(strings.NewReader(doc))
	opener, _ := decoder.Token()
	if _, ok := opener.(json.Delim); !ok {
		return nil
	}
	for position := 0; decoder.More(); position++ {
		var name json.Token = strconv.Itoa(position)
		if opener == json.Delim('{') {
			name, _ = decoder.Token()
		}
		var member json.RawMessage
		_ = decoder.Decode(&member)
		if name == steps[0] {
			values = append(values, lookUp(string(member), steps[1:])...)
		}
	}
	return values
}

func TestEveryOneByteChange(t *testing.T) {
	for _, sample := range samples {
		for i := range len(sample) {
			agreesWithTheStandardLibrary(t, sample[:i])
			agreesWithTheStandardLibrary(t, sample[:i]+sample[i+1:])
			for c := range 256 {
				doc := sample[:i] + string([]byte{byte(c)}) + sample[i+1:]
				if _, valid := jsonpath.Get(doc, "a.b"); valid != json.Valid([]byte(doc)) {
					t.Fatalf("%q: valid is %v", doc, valid)
				}
			}
		}
	}
}

func TestRandomSplices(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		a, b := samples[random.IntN(len(samples))], samples[random.IntN(len(samples))]
		agreesWithTheStandardLibrary(t, a[:random.IntN(len(a))]+b[random.IntN(len(b)):])
	}
}

func FuzzScan(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(agreesWithTheStandardLibrary)
}

func BenchmarkScan(b *testing.B) {
	var docs [64]string
	for i := range docs {
		docs[i] = string(payload.JSON(22_000, uint64(i)))
	}
	b.Run("jsonpath", func(b *testing.B) {
		fields := []jsonpath.Field{{Path: "request_id"}, {Path: "version"}}
		for i := 0; b.Loop(); i++ {
			jsonpath.Scan(docs[i%len(docs)], fields, nil)
		}
	})
	b.Run("gjson", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			doc := docs[i%len(docs)]
			gjson.Valid(doc)
			gjson.GetMany(doc, "request_id", "version")
		}
	})
}
