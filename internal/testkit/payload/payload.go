// Package payload makes response bodies for tests and the benchmark.
package payload

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

var words = strings.Fields(`red green blue small large cotton steel wooden travel kitchen garden office light heavy
	classic modern chair table lamp bottle jacket shoes clock mirror with for and of café "new"`)

// JSON returns a page of products of about size bytes, as an API would list them.
// Each seed gives other values. Its last field is "version":"v1".
func JSON(size int, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	phrase := func(most int) string {
		parts := make([]string, 1+random.IntN(most))
		for i := range parts {
			parts[i] = words[random.IntN(len(words))]
		}
		return strings.Join(parts, " ")
	}
	doc := []byte(`{"items":[`)
	for len(doc) < size {
		doc = fmt.Appendf(doc, `{"id":%d,"sku":"%08x","name":%q,"price":%.2f,"in_stock":%t,"tags":[%q,%q],`,
			random.IntN(1e6), random.Uint32(), phrase(3), 500*random.Float64(), random.IntN(2) == 0,
			phrase(1), phrase(1))
		doc = fmt.Appendf(doc, `"seller":{"id":%d,"rating":%.1f,"badge":null},"description":%q},`,
			random.IntN(1e4), 5*random.Float64(), phrase(12))
	}
	return append(bytes.TrimSuffix(doc, []byte(",")), `],"version":"v1"}`...)
}

// RepetitiveJSON returns a list of about size bytes that compresses extremely well.
func RepetitiveJSON(size int) []byte {
	const item = `{"id":1,"name":"the same item","tags":["a","b"]}`
	return []byte("[" + strings.Repeat(item+",", size/(len(item)+1)) + item + "]")
}

// Encode compresses data as gzip, deflate, br or zstd.
func Encode(coding string, data []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w = brotli.NewWriterLevel(&out, 2)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	}
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}
