package export

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// numberStyle reads numbers as one file writes them. A value such as 1,234
// means one thing in London and another in Berlin, so the file's other values
// must say which.
type numberStyle struct {
	decimal byte // '.' or ','; zero until a value has shown it
	// pointLikely says that 1.234 has a decimal point unless a value shows
	// otherwise, as in a file whose delimiter is the comma.
	pointLikely bool
}

var (
	ambiguousNumber = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	groupedDigits   = regexp.MustCompile(`^[1-9]\d{0,2}(?:[.,' \x{a0}\x{202f}’]\d{3})+$`)
	plainNumber     = regexp.MustCompile(`^\+?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$`)

	errNotNumber = errors.New("it is not a number from zero up")
	errTooLarge  = errors.New("it is too large")
	errAmbiguous = errors.New("its mark may be a decimal one or stand between thousands; " +
		"save the numbers with a decimal point and no grouping, in a comma-separated file")
)

// learn takes the decimal mark from text, if that shows it.
func (s *numberStyle) learn(text string) {
	last := strings.LastIndexAny(text, ".,")
	if s.decimal != 0 || last < 0 || ambiguousNumber.MatchString(text) {
		return
	}
	mark := text[last]
	switch repeated := strings.IndexByte(text, mark) < last; {
	case !repeated:
		s.decimal = mark
	case mark == '.': // only a mark between thousands comes twice
		s.decimal = ','
	default:
		s.decimal = '.'
	}
}

// thousandths returns a thousand times the number, rounded.
func (s *numberStyle) thousandths(text string) (int64, error) {
	if n, ok := s.simple(text); ok {
		return n, nil
	}
	s.learn(text)
	mark := s.decimal
	if mark == 0 {
		if strings.Contains(text, ",") || strings.Contains(text, ".") && !s.pointLikely {
			return 0, errAmbiguous
		}
		mark = '.'
	}
	whole, fraction, hasFraction := strings.Cut(text, string(mark))
	if groupedDigits.MatchString(whole) {
		whole = strings.Join(strings.FieldsFunc(whole, func(r rune) bool { return r < '0' || r > '9' }), "")
	} else if strings.ContainsAny(whole, ".,") && plainNumber.MatchString(strings.Replace(text, ",", ".", 1)) {
		return 0, fmt.Errorf("other numbers in the file have %q as their decimal mark", mark)
	}
	text = whole
	if hasFraction {
		text += "." + fraction
	}
	value, _ := strconv.ParseFloat(text, 64)
	if !plainNumber.MatchString(text) {
		return 0, errNotNumber
	}
	if value > 1e15 {
		return 0, errTooLarge
	}
	return int64(math.Round(value * 1000)), nil
}

// simple reads digits with at most a known decimal mark, which is nearly all
// numbers.
func (s *numberStyle) simple(text string) (n int64, ok bool) {
	i := 0
	for ; i < len(text) && isDigit(text[i]); i++ {
		n = n*10 + int64(text[i]-'0')
	}
	if i == 0 || i > 15 || i < len(text) && (s.decimal == 0 || text[i] != s.decimal) {
		return 0, false
	}
	n *= 1000
	for place, scale := i+1, int64(100); place < len(text); place, scale = place+1, scale/10 {
		digit := int64(text[place] - '0')
		if digit > 9 {
			return 0, false
		}
		n += digit * scale
		if place == i+4 && digit >= 5 { // round at the fourth decimal
			n++
		}
	}
	return n, true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
