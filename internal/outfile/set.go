// Package outfile opens all of a command's outputs before it changes any, so
// that a command that cannot run loses nothing.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Set is the outputs of one command: Open each, Begin, write, and Close.
type Set struct {
	Stdout io.Writer // where the path "-" goes
	Inputs []string  // files that no output may overwrite
	files  []*file
}

// Open checks that the output of a flag can be written, and leaves it as it is.
func (s *Set) Open(flag, path string) (io.Writer, error) {
	f, err := open(flag, path, s.Stdout)
	if err != nil {
		return nil, err
	}
	others := s.files
	s.files = append(s.files, f)
	for _, other := range others {
		bothStdout := f.file == nil && other.file == nil
		if bothStdout || f.is(other.info) {
			return nil, fmt.Errorf("--%s and --%s would write to the same place", other.flag, flag)
		}
	}
	for _, input := range s.Inputs {
		if info, err := os.Stat(input); err == nil && f.is(info) {
			return nil, fmt.Errorf("--%s would overwrite the input %s", flag, input)
		}
	}
	return f, nil
}

// Begin readies the outputs for writing. If staged, writes go to temporary files,
// and existing files stay as they are until Close. Otherwise they are emptied
// now, so that a process that is killed leaves no earlier result behind.
func (s *Set) Begin(staged bool) error {
	var err error
	for _, f := range s.files {
		err = errors.Join(err, f.begin(staged))
	}
	return err
}

// Close keeps what was written, or else leaves things as they were found as far
// as it can. It returns each output's first failure.
func (s *Set) Close(keep bool) error {
	var err error
	for _, f := range s.files {
		err = errors.Join(err, f.close(keep))
	}
	return err
}

// Unreported returns err, or nil if it is a failed write that Close will return.
func Unreported(err error) error {
	if errors.As(err, new(writeError)) {
		return nil
	}
	return err
}
