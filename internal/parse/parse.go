// Package parse reads values as people type them, so that a flag and a file
// accept the same text.
package parse

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// Duration reads a time that is not negative. A bare number is seconds.
func Duration(text string) (time.Duration, error) {
	compact := strings.ToLower(strings.TrimSpace(text))
	if number, unit, ok := strings.Cut(compact, " "); ok && strings.Trim(unit, "nuµmsh ") == "" {
		compact = number + strings.TrimSpace(unit)
	}
	if strings.Trim(compact, "+-.0123456789") == "" {
		compact += "s"
	}
	d, err := time.ParseDuration(compact)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration: write it like 500ms, 30s or 2m", text)
	case d < 0:
		return 0, fmt.Errorf("%q is negative", text)
	}
	return d, nil
}

// Number reads a finite number that is not negative.
func Number(text string) (float64, error) {
	v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case err != nil || math.IsNaN(v) || math.IsInf(v, 0):
		return 0, fmt.Errorf("%q is not a number: write it like 1000 or 0.5", text)
	case v < 0:
		return 0, fmt.Errorf("%q is negative", text)
	}
	return v, nil
}

// Whole reads a decimal whole number that is not negative.
func Whole[N int | int64 | uint64](text string) (N, error) {
	v, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil || N(v) < 0 || uint64(N(v)) != v {
		return 0, fmt.Errorf("%q is not a whole number from 0 up", text)
	}
	return N(v), nil
}

// Positive returns read, changed to refuse zero.
func Positive[N int | float64 | time.Duration](read func(string) (N, error)) func(string) (N, error) {
	return func(text string) (N, error) {
		n, err := read(text)
		if err == nil && n == 0 {
			err = errors.New("it must be more than zero")
		}
		return n, err
	}
}

// Bool reads true or false, or another usual word for either.
func Bool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// Text refuses empty text, which is what an unset shell variable leaves.
func Text(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the value is empty: is a variable unset?")
	}
	return text, nil
}

// JSONPath reads a dotted path, which may begin with "$.".
func JSONPath(text string) (string, error) {
	return Text(strings.TrimPrefix(strings.TrimSpace(text), "$."))
}

// Regexp reads a regular expression that is not empty.
func Regexp(text string) (*regexp.Regexp, error) {
	if _, err := Text(text); err != nil {
		return nil, err
	}
	return regexp.Compile(text)
}

// Path reads a file's name, or "-".
func Path(text string) (string, error) {
	if len(text) > 1 && text[0] == '-' {
		return "", errors.New("a file name is needed, but this looks like a flag: " +
			"write ./ before a name that begins with a dash")
	}
	return Text(text)
}

// Nearest returns the name that word is most like, and whether word is probably a typo for it.
func Nearest(word string, names []string) (nearest string, isTypo bool) {
	word = strings.ToLower(word[:min(len(word), 64)])
	least := math.MaxInt
	for _, name := range names {
		lower := strings.ToLower(name)
		// Half steps rank a part of a name between one wrong letter and two.
		cost := 2 * levenshtein.ComputeDistance(word, lower)
		if min(len(word), len(lower)) >= 3 && (strings.Contains(lower, word) || strings.Contains(word, lower)) {
			cost = min(cost, 3)
		}
		if cost < least {
			nearest, least = name, cost
		}
	}
	return nearest, least <= 2*max(min(2, len(word)-1), len(word)/3)
}

// OnLine puts a line number before an error. Line 0 is for text that came from
// no file.
func OnLine(line int, err error) error {
	if err == nil || line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// Warnings are remarks about input that is accepted, but may not do what was
// meant.
type Warnings []string

// Add adds a warning, unless it is there already.
func (w *Warnings) Add(warning string) {
	if !slices.Contains(*w, warning) {
		*w = append(*w, warning)
	}
}
