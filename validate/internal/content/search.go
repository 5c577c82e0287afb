package content

import (
	"bytes"
	"crypto/sha256"
	"regexp"
	"runtime"
	"slices"
)

// This file holds work on a whole body that pauses now and then.

const (
	// A regular expression takes about 100 µs over this many bytes.
	searchStep = 2 << 10
	// A search goes straight to the places where its pattern's fixed start stands,
	// so with no more of them than this it is over quickly.
	fewPlaces = 100
)

// Sum256 returns the SHA-256 of body.
func Sum256(body []byte) []byte {
	sum := sha256.New()
	for part := range slices.Chunk(body, chunkSize) {
		sum.Write(part)
		if len(body) > chunkSize {
			Pause()
		}
	}
	return sum.Sum(nil)
}

// Matches reports whether body holds a match of pattern.
func Matches(pattern *regexp.Regexp, body []byte) bool {
	if mustPause(pattern, body) {
		return pattern.MatchReader(newPausingReader(body))
	}
	return pattern.Match(body)
}

// FirstGroup returns what the first group of pattern matches in body, or nil.
func FirstGroup(pattern *regexp.Regexp, body []byte) []byte {
	var bounds []int
	if mustPause(pattern, body) {
		bounds = pattern.FindReaderSubmatchIndex(newPausingReader(body))
	} else {
		bounds = pattern.FindSubmatchIndex(body)
	}
	if bounds == nil || bounds[2] < 0 {
		return nil
	}
	return body[bounds[2]:bounds[3]]
}

// mustPause reports whether a search would hold up the only core for long. One
// that can pause is slower, since it cannot skip ahead.
func mustPause(pattern *regexp.Regexp, body []byte) bool {
	if len(body) <= chunkSize || runtime.GOMAXPROCS(0) > 1 {
		return false
	}
	start, _ := pattern.LiteralPrefix()
	return start == "" || bytes.Count(body, []byte(start)) > fewPlaces
}

type pausingReader struct {
	source     *bytes.Reader
	sincePause int
}

func newPausingReader(body []byte) *pausingReader {
	return &pausingReader{source: bytes.NewReader(body)}
}

func (r *pausingReader) ReadRune() (char rune, size int, err error) {
	if r.sincePause++; r.sincePause == searchStep {
		r.sincePause = 0
		Pause()
	}
	return r.source.ReadRune()
}
