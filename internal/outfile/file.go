package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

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
