package template

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
)

// Inputs is all that the values of one request depend on.
type Inputs struct {
	loadgen.Turn
	Seed uint64
	Data *Table
}

// placeholder is a value in a sample, which is made before the run.
const placeholder = "0"

// CapturedValue returns a captured value as the server sent it.
func (in Inputs) CapturedValue(name string) string {
	if in.Captured == nil {
		return placeholder
	}
	value, _ := in.Captured.Lookup(name)
	return value
}

// parseValue reads what stands between {{ and }}.
func (p *Parser) parseValue(name string) (Part, error) {
	if column, ok := strings.CutPrefix(name, "data."); ok && column != "" {
		return Part{Column: column, value: func(in Inputs) string { return in.Data.cell(in.Turn, column) }}, nil
	}
	if name, ok := strings.CutPrefix(name, "captured."); ok && name != "" {
		return Part{Captured: name, value: func(in Inputs) string { return in.CapturedValue(name) }}, nil
	}
	switch words := strings.Fields(name); {
	case name == "id":
		return Part{value: func(in Inputs) string { return in.ID }}, nil
	case name == "seq":
		return Part{value: func(in Inputs) string { return strconv.FormatInt(in.Seq, 10) }}, nil
	case words[0] == "random":
		return p.parseRandom(words[1:])
	}
	const known = "{{id}}, {{seq}}, {{random}}, {{random LOW HIGH}}, {{data.COLUMN}} or {{captured.NAME}}"
	return Part{}, fmt.Errorf("{{%s}} is not a value: want %s; write {{{{ for a literal {{", name, known)
}

// parseRandom makes a value that is a hash of the seed, the request's position
// and the value's own number, so that shards agree without sharing a generator.
func (p *Parser) parseRandom(bounds []string) (Part, error) {
	if len(bounds) == 0 {
		bounds = []string{"0", strconv.Itoa(math.MaxInt32)}
	}
	low, lowErr := parse.Whole[int64](bounds[0])
	high, highErr := parse.Whole[int64](bounds[len(bounds)-1])
	if len(bounds) != 2 || lowErr != nil || highErr != nil || low > high {
		return Part{}, errors.New("write {{random LOW HIGH}} with two whole numbers, such as {{random 1 100}}")
	}
	p.randoms++
	number := p.randoms
	return Part{Random: true, value: func(in Inputs) string {
		hash := splitmix(splitmix(splitmix(in.Seed)+number) + uint64(in.Seq))
		offset, _ := bits.Mul64(hash, uint64(high-low)+1)
		return strconv.FormatInt(low+int64(offset), 10)
	}}, nil
}

// splitmix is SplitMix64's output function.
func splitmix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
