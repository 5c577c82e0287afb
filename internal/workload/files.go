package workload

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

// Limits on what is read into memory.
const (
	maxScenarioFile = 1 << 20  // parsed, YAML can take a hundred times its size
	maxSettingsFile = 4 << 20  // a template, headers, certificates
	maxContentFile  = 64 << 20 // a body, data rows, targets
	maxAllFiles     = 512 << 20
)

// File is a local file that a run reads.
type File struct {
	Flag string // the flag that named it; empty if another file did
	Path string
}

// Files reads a run's input, and remembers where it came from.
type Files struct {
	Read []File

	stdin    io.Reader
	contents map[string][]byte // so that targets that share a body share its memory
	total    int64
}

// bytes returns a file as it is.
func (f *Files) bytes(flag, path string, limit int64) ([]byte, error) {
	if content, ok := f.contents[path]; ok {
		if flag != "" {
			f.Read = append(f.Read, File{flag, path})
		}
		return content, nil
	}
	source := f.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	} else if f.stdin = nil; source == nil {
		return nil, errors.New("standard input can be read only once")
	} else if file, ok := source.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return nil, errors.New("- is standard input, but nothing is piped to it")
	}
	content, err := io.ReadAll(io.LimitReader(source, limit+1))
	switch f.total += int64(len(content)); {
	case err != nil:
		return nil, err
	case int64(len(content)) > limit:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	case f.total > maxAllFiles:
		return nil, fmt.Errorf("with %s, the run's files are over the limit of %d MiB in all", path, maxAllFiles>>20)
	}
	f.Read = append(f.Read, File{flag, path})
	if f.contents == nil {
		f.contents = map[string][]byte{}
	}
	if path != "-" {
		f.contents[path] = content
	}
	return content, nil
}

// text returns a file as UTF-8, with lines that end in LF.
func (f *Files) text(flag, path string, limit int64) ([]byte, error) {
	content, err := f.bytes(flag, path, limit)
	if err != nil {
		return nil, err
	}
	content, err = io.ReadAll(sheet.Decode(bytes.NewReader(content)))
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	return append([]byte{}, bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))...), err
}

// beside returns the path that name means when it is written in a file.
func beside(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), filepath.FromSlash(name))
}
