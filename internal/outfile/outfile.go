// Package outfile opens all of a command's outputs before it changes any, so
// that a command that cannot run loses nothing.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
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

// file is one output.
type file struct {
	flag    string
	w       io.Writer
	file    *os.File    // nil for standard output
	info    fs.FileInfo // nil unless it is a regular file
	created bool
	stage   *os.File // if set, takes the writes until close
	linked  bool     // the stage still has a name
	err     error    // the first failure, after which nothing more is written
}

func open(flag, path string, stdout io.Writer) (*file, error) {
	f := &file{flag: flag, w: stdout}
	if path == "-" {
		return f, nil
	}
	_, err := os.Lstat(path)
	f.created = errors.Is(err, fs.ErrNotExist)
	if f.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	f.w = f.file
	if info, err := f.file.Stat(); err == nil && info.Mode().IsRegular() {
		f.info = info
	}
	return f, nil
}

func (f *file) is(other fs.FileInfo) bool {
	return f.info != nil && other != nil && os.SameFile(f.info, other)
}

func (f *file) begin(staged bool) error {
	switch {
	case f.info == nil:
	case staged && f.info.Size() > 0:
		f.stage, f.err = os.CreateTemp("", "loadcheck-output-")
		f.w = f.stage
		// Where an open file can lose its name, even kill -9 leaves nothing behind.
		f.linked = f.err == nil && os.Remove(f.stage.Name()) != nil
	default:
		f.err = f.file.Truncate(0)
	}
	return f.failure()
}

func (f *file) Write(p []byte) (n int, _ error) {
	if f.err == nil {
		n, f.err = f.w.Write(p)
	}
	return n, f.failure()
}

func (f *file) failure() error {
	if f.err == nil {
		return nil
	}
	return writeError{fmt.Errorf("--%s: %w", f.flag, f.err)}
}

type writeError struct{ error }

func (f *file) close(keep bool) error {
	if f.stage != nil {
		if keep && f.err == nil {
			f.err = f.unstage()
		}
		f.stage.Close()
		if f.linked {
			os.Remove(f.stage.Name())
		}
	}
	if f.file != nil {
		if err := f.file.Close(); f.err == nil {
			f.err = err
		}
		if f.created && !keep {
			os.Remove(f.file.Name())
		}
	}
	return f.failure()
}

func (f *file) unstage() error {
	if _, err := f.stage.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := f.file.Truncate(0); err != nil {
		return err
	}
	_, err := io.Copy(f.file, f.stage)
	return err
}
