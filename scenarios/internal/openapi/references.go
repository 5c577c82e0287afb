package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-openapi/jsonpointer"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
)

const (
	// maxWrittenOut bounds all the work. A part counts each time that it is used.
	maxWrittenOut = 128 << 20
	maxHops       = 20 // from a reference to a reference
)

// folder follows references. The library's own loader follows all of them before any is needed, and takes
// exponential time over those between files.
type folder struct {
	dir, main string // dir is empty for a description that is no file
	files     map[string]file
	parts     map[string]part // by reference

	size      size // of the files so far
	spent     int  // of maxWrittenOut
	overLimit error
}

type file struct {
	tree any
	err  error
}

// part is what a reference leads to, as one of the library's types.
type part struct {
	value any
	size  int
	err   error
}

func newFolder(mainFile string) *folder {
	f := &folder{main: "-", files: map[string]file{}, parts: map[string]part{}}
	if mainFile != "" {
		f.dir, f.main = filepath.Dir(mainFile), filepath.Base(mainFile)
	}
	return f
}

func (f *folder) spend(bytes int) error {
	if f.spent += bytes; f.spent > maxWrittenOut && f.overLimit == nil {
		f.overLimit = fmt.Errorf("with its references written out, it is over the limit of %d MiB", maxWrittenOut>>20)
	}
	return f.overLimit
}

func (f *folder) add(name string, source io.Reader) (any, error) {
	tree, err := f.size.readTree(source)
	if err == nil {
		tree, err = preparer{file: name}.prepare(tree, "", 0)
	}
	if errors.Is(err, errTooMany) {
		f.overLimit = err
	}
	f.files[name] = file{tree, err}
	return tree, err
}

func (f *folder) open(name string) (any, error) {
	if known, ok := f.files[name]; ok {
		return known.tree, known.err
	}
	if f.dir == "" {
		return nil, errors.New("standard input has no folder, so give the description as a file")
	}
	root, err := os.OpenRoot(f.dir) // which also refuses a symbolic link that leads out of it
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(filepath.FromSlash(name)); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("there is no such file within the description's folder")
	}
	source, err := root.Open(filepath.FromSlash(name))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return f.add(name, sheet.Decode(source))
}

// fromFolder makes a file's reference one that means the same from anywhere.
func fromFolder(file, ref string) string {
	to, err := url.Parse(ref)
	switch {
	case err != nil || to.Scheme != "" || to.Host != "" || path.IsAbs(to.Path):
		return ref
	case to.Path == "":
		to.Path = file
	default:
		to.Path = path.Join(path.Dir(file), to.Path)
	}
	return to.String()
}

func refOf(tree any) string {
	fields, _ := tree.(map[string]any)
	ref, _ := fields["$ref"].(string)
	return ref
}

// find returns what a reference leads to in the end.
func (f *folder) find(ref string) (tree any, err error) {
	for range maxHops {
		to, err := url.Parse(ref)
		if err != nil {
			return nil, errors.New("a reference is not a URL")
		}
		if to.Scheme != "" || to.Host != "" {
			return nil, fmt.Errorf("a reference leads to %s://%s, and nothing is fetched", to.Scheme, to.Host)
		}
		if tree, err = f.open(to.Path); err != nil {
			return nil, fmt.Errorf("a reference leads to %s: %w", to.Path, err)
		}
		pointer, err := jsonpointer.New(to.Fragment)
		if err == nil {
			tree, _, err = pointer.Get(tree)
		}
		if err != nil {
			return nil, fmt.Errorf("the reference %s#%s leads nowhere", strings.TrimPrefix(to.Path, f.main), to.Fragment)
		}
		if ref = refOf(tree); ref == "" {
			return tree, nil
		}
	}
	return nil, fmt.Errorf("over %d references lead from one to the next", maxHops)
}

// follow decodes what a reference leads to, once.
func follow[T any](f *folder, ref string) (*T, error) {
	if f.overLimit != nil {
		return nil, f.overLimit
	}
	key := fmt.Sprintf("%T %s", (*T)(nil), ref)
	p, known := f.parts[key]
	if !known {
		var tree any
		if tree, p.err = f.find(ref); p.err == nil {
			p.value, p.size, p.err = decode[T](tree)
		}
		f.parts[key] = p
	}
	if err := cmp.Or(f.spend(len(key)+p.size), p.err); err != nil {
		return nil, err
	}
	return p.value.(*T), nil
}

func decodeOrFollow[T any](f *folder, tree any) (*T, error) {
	if ref := refOf(tree); ref != "" {
		return follow[T](f, ref)
	}
	value, size, err := decode[T](tree)
	return value, cmp.Or(f.spend(size), err)
}

// decode makes one of the library's types of a tree.
func decode[T any](tree any) (value *T, size int, err error) {
	text, err := json.Marshal(tree)
	value = new(T)
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		return nil, len(text), fmt.Errorf("the description is not valid: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return value, len(text), nil
}
