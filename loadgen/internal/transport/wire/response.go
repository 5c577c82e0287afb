package wire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxHead bounds a response's headers, with its interim responses and trailers.
const MaxHead = 256 << 10

// ReadGrace is how long after its deadline a request may go on, while bytes that
// have arrived are waiting for us to read them.
const ReadGrace = 250 * time.Millisecond

var (
	// ErrMalformed is wrapped by every error that is about the bytes themselves.
	ErrMalformed = errors.New("malformed response")
	// ErrTimeout says that a request's time is up.
	ErrTimeout = errors.New("the time is up")
	// ErrHeadTooLarge is the ErrMalformed of a head that exceeds MaxHead.
	ErrHeadTooLarge = Malformed("more than %d KiB of headers", MaxHead>>10)
)

// Malformed returns an ErrMalformed that says what is wrong.
func Malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// ContentLength reads a declared length. Any earlier one, which is -1 if there
// was none, must be the same.
func ContentLength(earlier int64, value string) (int64, error) {
	length, err := strconv.ParseUint(value, 10, 63)
	switch {
	case err != nil:
		return earlier, Malformed(`Content-Length is "%s"`, strings.Clone(value))
	case earlier >= 0 && earlier != int64(length):
		return earlier, Malformed("Content-Length is both %d and %d", earlier, length)
	default:
		return int64(length), nil
	}
}
