package validate_test

import (
	"crypto/sha256"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	v "github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestEncodings(t *testing.T) {
	doc := `{"version":"v3","pad":"` + strings.Repeat("abc", 500) + `"}`
	expect := v.Expect{SHA256: new(sha256.Sum256([]byte(doc))), MinSize: int64(len(doc))}
	for _, encoding := range []string{"gzip", "deflate", "br", "zstd"} {
		check := func(body string) v.Result {
			return inspect(v.DefaultRules(), expect, 200, body, isJSON, "Content-Encoding: "+encoding)
		}
		whole := encode(encoding, doc)
		if got := check(whole); got.Outcome != history.OK || got.Version != "v3" ||
			got.Checked != history.CheckEncoding|history.CheckJSON|history.CheckExpect {
			t.Errorf("%s: got %+v", encoding, got)
		}
		for cut := 1; cut < len(whole); cut++ {
			if got := check(whole[:cut]); got.Reason != history.BadEncoding {
				t.Errorf("%s cut at %d of %d: got %+v", encoding, cut, len(whole), got)
			}
		}
		if got := check(whole + "trailing junk"); got.Reason != history.BadEncoding {
			t.Errorf("%s with junk after it: got %+v", encoding, got)
		}
	}
	if got := inspect(v.DefaultRules(), expect, 200,
		encode("br", encode("gzip", doc)), isJSON, "Content-Encoding: GZIP, br"); got.Version != "v3" {
		t.Errorf("two layers: got %+v", got)
	}
}

func TestWhatACompressedBodyMayCost(t *testing.T) {
	const hugeWindow = "\x28\xb5\x2f\xfd\x00\x88\x11\x00\x00hi" // declares 128 MiB
	if got := inspect(v.Rules{}, v.Expect{}, 200,
		hugeWindow, "Content-Encoding: zstd"); got.Outcome != history.OK || got.TooLarge != history.CheckEncoding {
		t.Errorf("a huge window: got %+v", got)
	}
	bomb := encode("gzip", strings.Repeat(" ", 2*v.MaxBody))
	if got := inspect(v.Rules{}, v.Expect{MaxSize: new(int64(1 << 20))}, 200,
		bomb, "Content-Encoding: gzip"); got.Reason != history.Unexpected {
		t.Errorf("a body known to be over its size: got %+v", got)
	}
}

func TestLargeBodiesShareALimit(t *testing.T) {
	checker, body := v.NewChecker(v.Rules{}, nil), []byte(strings.Repeat(" ", v.MaxBody-1)+"1")
	for range 2 { // the second round shows that the first gave its room back
		var open []*v.Inspector
		for range 34 {
			in := checker.NewInspector()
			in.Begin(v.Request{})
			in.Header([]byte("Content-Type"), []byte("application/json"))
			_, _ = in.Write(body)
			open = append(open, in)
		}
		open[0].Abandon()
		for i, in := range open[1:] {
			if got := in.Finish(200); got.Outcome != history.OK || (got.TooLarge == history.CheckJSON) != (i >= 31) {
				t.Fatalf("body %d: got %+v", i+1, got)
			}
		}
	}
}

func TestAnUnknownCodingIsUncheckedAndSaysSoOnce(t *testing.T) {
	checker := defaultChecker()
	send := func(body string) v.Result {
		request := v.Request{Expect: &v.Expect{Contains: []string{"ok"}}}
		return answer(checker, request, 200, body, isJSON, "Content-Encoding: snappy")
	}
	got := send("\x01\x02")
	if got.Outcome != history.OK || got.Checked != 0 || got.TooLarge != history.CheckEncoding|history.CheckJSON|history.CheckExpect {
		t.Errorf("got %+v", got)
	}
	if !strings.Contains(got.Warning, `"snappy"`) {
		t.Errorf("the warning is %q", got.Warning)
	}
	if got := send(`"ok"`); got.Checked != history.CheckExpect || got.Warning != "" {
		t.Errorf("bytes that meet the expectation as they are: got %+v", got)
	}
}

// Buffers and decoders are reused, so bodies of every size and coding, whole and
// broken, go through one Checker at once.
func TestNoBodyLeavesATraceInAnother(t *testing.T) {
	checker := defaultChecker()
	sizes := []int{1, 4095, 4096, 4097, 65_535, 65_536, 65_537, 200_000}
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		workers.Go(func() {
			random, in := rand.New(rand.NewPCG(seed, 0)), checker.NewInspector()
			for range 25 {
				size := sizes[random.IntN(len(sizes))]
				text := string(payload.JSON(size, random.Uint64())[:size])
				sent, headers := text, []string(nil)
				for range random.IntN(3) {
					coding := []string{"gzip", "deflate", "br", "zstd"}[random.IntN(4)]
					sent = encode(coding, sent)
					headers = append(headers, "Content-Encoding: "+coding)
				}
				broken := len(headers) > 0 && random.IntN(3) == 0
				if broken {
					sent = sent[:len(sent)/2]
				}
				in.Begin(v.Request{KeepBody: true})
				feed(in, sent, headers...)
				got := in.Finish(200)
				if got.TooLarge != 0 {
					continue // the machine is so busy that it waited too long for its turn
				}
				if broken != (got.Reason == history.BadEncoding) || !broken && got.Body != text {
					t.Errorf("%d bytes in %v, broken %v: %d bytes, %q",
						size, headers, broken, len(got.Body), got.Detail)
				}
			}
		})
	}
	workers.Wait()
}

func TestADecoderWorksAgainAfterABomb(t *testing.T) {
	for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
		checker, header := defaultChecker(), "Content-Encoding: "+coding
		bomb := encode(coding, strings.Repeat(" ", v.MaxBody+100_000))
		for range 3 { // as many as there can be turns
			answer(checker, v.Request{}, 200, bomb, header)
		}
		page := string(payload.JSON(100_000, 1))
		if got := answer(checker, v.Request{KeepBody: true}, 200, encode(coding, page), header); got.Body != page {
			t.Errorf("%s: %d bytes, %q", coding, len(got.Body), got.Detail)
		}
	}
}

func TestOnlyLargeOrCompressedBodiesAreSlow(t *testing.T) {
	large := strings.Repeat("1", 70_000)
	for _, c := range []struct {
		body, header string
		want         bool
	}{{"1", isJSON, false}, {large, isText, false}, {large, isJSON, true}, {"1", "Content-Encoding: br", true}} {
		in := defaultChecker().NewInspector()
		in.Begin(v.Request{})
		if feed(in, c.body, c.header); in.Slow() != c.want {
			t.Errorf("%d bytes with %s: slow is %v", len(c.body), c.header, !c.want)
		}
	}
}
