// Package files reads the files that a run names, within limits, and remembers
// which they were.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
)

// Limits on what is read into memory, in bytes.
const (
	MaxSettings = 4 << 20  // a template, headers, certificates
	MaxContent  = 64 << 20 // a body, data rows, targets
	maxTotal    = 512 << 20
)

// File is a local file that a run reads.
type File struct {
	Flag string // the flag that named it; empty if another file did
	Path string
}

// Reader reads files. The name "-" is standard input.
type Reader struct {
	Read []File // every file read so far

	stdin    io.Reader         // nil once it has been read
	contents map[string][]byte // so that requests that share a body share its memory
	total    int64
}

// NewReader returns a Reader that has read nothing yet.
func NewReader(stdin io.Reader) *Reader {
	return &Reader{stdin: stdin, contents: map[string][]byte{}}
}

// Bytes returns a file as it is.
func (r *Reader) Bytes(flag, path string, limit int64) ([]byte, error) {
	if content, ok := r.contents[path]; ok {
		if flag != "" {
			r.Read = append(r.Read, File{flag, path})
		}
		return content, nil
	}
	source, err := r.open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, limit+1))
	r.total += int64(len(content))
	switch {
	case err != nil:
		return nil, err
	case int64(len(content)) > limit:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	case r.total > maxTotal:
		return nil, fmt.Errorf("with %s, the run's files are over the limit of %d MiB in all", path, maxTotal>>20)
	}
	r.Read = append(r.Read, File{flag, path})
	if path != "-" {
		r.contents[path] = content
	}
	return content, nil
}

func (r *Reader) open(path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	stdin := r.stdin
	r.stdin = nil
	if stdin == nil {
		return nil, errors.New("standard input can be read only once")
	}
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return nil, errors.New("- is standard input, but nothing is piped to it")
	}
	return io.NopCloser(stdin), nil
}

// Text returns a file as UTF-8, with lines that end in LF. An empty file gives
// an empty slice that is not nil.
func (r *Reader) Text(flag, path string, limit int64) ([]byte, error) {
	content, err := r.Bytes(flag, path, limit)
	if err != nil {
		return nil, err
	}
	content, err = io.ReadAll(sheet.Decode(bytes.NewReader(content)))
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	return append([]byte{}, content...), err
}

// RelativeTo returns the path that name means when it is written in a file.
func RelativeTo(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), filepath.FromSlash(name))
}
