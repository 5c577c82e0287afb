package jsonpath

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var streamSeeds = []string{
	`{"a":{"b":[1,-2.5e+10,{"c":"x\u00e9\n"}],"d":null},"a.d":true, "\u0065" : [ false , 0 , [ ] , { } ] ,"a":2}`,
	` [0, {"a": "a string that is longer than a window"}, 1E-2] `, `-0.125`, `"\\"`, "\uFEFF{\"e\":12345678901}",
}

// compareScans holds ScanReader to encoding/json for validity, and to Scan for values.
func compareScans(t *testing.T, doc string, window int) (valid bool) {
	t.Helper()
	var want []Field
	for _, path := range []string{"a", "a.b.2.c", "a.d", "e", "e.1", "1.a", "a", ""} {
		want = append(want, Field{Path: path})
	}
	got := slices.Clone(want)
	err := scanReader(strings.NewReader(doc), got, window)
	valid = json.Valid([]byte(strings.TrimPrefix(doc, byteOrderMark)))
	if (err == nil) != valid || Scan(doc, want, nil) != valid || !slices.Equal(got, want) {
		t.Fatalf("%q in windows of %d: valid is %v, got %v and %v, want %v", doc, window, valid, err, got, want)
	}
	return valid
}

func TestAStreamAgreesWhereverItsWindowsEnd(t *testing.T) {
	const alphabet = "{}[]\",:\\ \n\x00\xff-+.019eEutfn"
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range 30_000 {
		doc := streamSeeds[random.IntN(len(streamSeeds))]
		for range random.IntN(3) {
			at, c := random.IntN(len(doc)+1), random.IntN(len(alphabet))
			doc = doc[:at] + alphabet[c:c+random.IntN(2)] + doc[min(at+[]int{0, 1, 1, 999}[random.IntN(4)], len(doc)):]
		}
		if compareScans(t, doc, 6+random.IntN(60)) {
			valid++
		}
	}
	if valid < 5000 || valid > 25_000 {
		t.Errorf("%d were valid, so one side is hardly tested", valid)
	}
}

func FuzzScanReader(f *testing.F) {
	for _, doc := range streamSeeds {
		f.Add(doc, uint8(0))
	}
	f.Fuzz(func(t *testing.T, doc string, window uint8) {
		compareScans(t, doc[:min(len(doc), maxDepth)], 6+int(window))
	})
}

func TestAStreamKeepsLittle(t *testing.T) {
	fields := []Field{{Path: "a"}, {Path: "a.b"}}
	err := ScanReader(strings.NewReader(`{"a":{"pad":"`+strings.Repeat("x", 3*MaxValue)+`","b":7}}`), fields)
	if err != nil || !fields[0].Cut || len(fields[0].Value) > MaxValue+1 || fields[1].Cut || fields[1].Value != "7" {
		t.Errorf("got %v, %d bytes and %v", err, len(fields[0].Value), fields[1])
	}
	if err := ScanReader(strings.NewReader(strings.Repeat("[", 1<<20)), nil); !errors.Is(err, ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}
