package http2

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"
	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// Requests repeat, push each other out of the table, and meet changes of its size.
func TestAServerDecodesTheFieldsThatWereSent(t *testing.T) {
	t.Parallel()
	origin := &wire.Origin{Scheme: "http", Authority: "shop", IDHeader: "X-Id"}
	var requests []*wire.Request
	for i := range 6 {
		r, err := origin.NewRequest("GET", fmt.Sprint("/", i), http.Header{"X-Pad": {strings.Repeat("~", 400*i)}}, nil)
		assert.NilError(t, err)
		requests = append(requests, r)
	}
	random := rand.New(rand.NewPCG(1, 0))
	encoder, server := newHeaderEncoder(), hpack.NewDecoder(defaultTableSize, nil)
	r, repeats := requests[0], 0
	for id := range 5000 {
		switch random.IntN(20) {
		case 0:
			encoder.setTableSize(random.Uint32N(2 * defaultTableSize))
		case 1, 2, 3, 4:
			r = requests[random.IntN(len(requests))]
		}
		if r == encoder.repeatable {
			repeats++
		}
		got, err := server.DecodeFull(encoder.encode(r, fmt.Sprint(id)).Bytes())
		assert.NilError(t, err)
		assert.DeepEqual(t, got, []hpack.HeaderField{
			{Name: ":method", Value: "GET"}, {Name: ":scheme", Value: "http"}, {Name: ":authority", Value: "shop"},
			{Name: ":path", Value: r.Target}, {Name: "x-pad", Value: r.Fields[0].Value},
			{Name: "x-id", Value: fmt.Sprint(id), Sensitive: true},
		})
	}
	assert.Assert(t, repeats > 1000, "only %d blocks were repeated", repeats)
}
