package executions

import (
	"bytes"
	"math/bits"
	"unicode"

	"github.com/cespare/xxhash/v2"
)

const (
	// Shorter words are left out, since they often name a replica.
	shortestWord = 3
	// A line with this many words that no ordinary line has is another kind of message. One
	// such word may be only a replica's name.
	foreignWords = 2
	maxFormats   = 1 << 16
)

// wordSet is a Bloom filter of a line's words, without those that hold a digit. The lines that
// one log statement writes have much the same set.
type wordSet [4]uint64

func wordsOf(line []byte) (set wordSet) {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' }
	for word := range bytes.FieldsFuncSeq(line, isSeparator) {
		if len(word) >= shortestWord && !bytes.ContainsFunc(word, unicode.IsDigit) {
			bit := uint8(xxhash.Sum64(word))
			set[bit/64] |= 1 << (bit % 64)
		}
	}
	return set
}

func (s *wordSet) add(other wordSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s wordSet) isForeignTo(vocabulary wordSet) bool {
	unknown := 0
	for i := range s {
		unknown += bits.OnesCount64(s[i] &^ vocabulary[i])
	}
	return unknown >= foreignWords
}

// formats numbers the distinct word sets of the logs. Those past maxFormats share a number.
type formats struct {
	numbers map[wordSet]int
	sets    []wordSet
}

func (f *formats) numberOf(line []byte) int {
	set := wordsOf(line)
	number, known := f.numbers[set]
	if !known && len(f.sets) < maxFormats {
		number = len(f.sets)
		f.numbers[set] = number
		f.sets = append(f.sets, set)
	}
	return number
}
