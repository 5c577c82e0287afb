package job

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	filesDir = "/files"
	// Kubernetes refuses a larger ConfigMap.
	maxConfigMap = 1 << 20
)

// File is a local file as a pod sees it.
type File struct {
	Key  string // in its ConfigMap or Secret
	Path string // under the mount

	local string
	data  []byte
}

// Files are the local files that a run reads. Pods see them in the same places
// relative to each other, so that the paths written in them still hold.
type Files struct {
	Plain, Secret []File
	WorkingDir    string // empty if there are no files
	root          string // the local folder that the mount stands for
}

// Source is a local file that the pods need.
type Source struct {
	Path string
	// Secret keeps it out of the manifest. Its base name is its key in the Secret.
	Secret bool
	// Indirect says that another file names it, and not a flag.
	Indirect bool
}

// Pack reads the files. With keepWorkingDir, paths relative to the working
// directory hold in the pods too.
func Pack(sources []Source, keepWorkingDir bool) (Files, error) {
	if len(sources) == 0 {
		return Files{}, nil
	}
	here, err := os.Getwd()
	if err != nil {
		return Files{}, err
	}
	files := Files{root: filepath.Dir(absolute(sources[0].Path)), WorkingDir: filesDir}
	for _, source := range sources {
		files.extendRoot(filepath.Dir(absolute(source.Path)))
	}
	if keepWorkingDir {
		files.extendRoot(here)
		files.WorkingDir = files.InPod(here)
		if files.WorkingDir != filesDir {
			// The mount is read-only, so the folder must be part of it.
			files.Plain = append(files.Plain, File{Key: "keep", Path: path.Join(files.relative(here), ".keep")})
		}
	}
	for _, source := range sources {
		if err := files.add(source); err != nil {
			return Files{}, err
		}
	}
	return files, files.checkPortable(sources)
}

// checkPortable refuses a file that names another by where it is on this machine.
func (f *Files) checkPortable(sources []Source) error {
	for _, source := range sources {
		for _, file := range f.Plain {
			if source.Indirect && filepath.IsAbs(source.Path) && bytes.Contains(file.data, []byte(source.Path)) {
				return fmt.Errorf("%s names %s, which the pods will not have there: write a relative path",
					file.local, source.Path)
			}
		}
	}
	return nil
}

// InPod returns where the pods find a file that was packed.
func (f *Files) InPod(local string) string { return path.Join(filesDir, f.relative(local)) }

func absolute(local string) string {
	abs, _ := filepath.Abs(local) // Pack has seen that there is a working directory
	return abs
}

func (f *Files) relative(local string) string {
	rel, _ := filepath.Rel(f.root, absolute(local)) // empty on another drive
	return filepath.ToSlash(rel)
}

// extendRoot moves the root up until dir is under it.
func (f *Files) extendRoot(dir string) {
	for !filepath.IsLocal(f.relative(dir)) && filepath.Dir(f.root) != f.root {
		f.root = filepath.Dir(f.root)
	}
}

func (f *Files) add(source Source) error {
	file := File{Key: filepath.Base(source.Path), Path: f.relative(source.Path), local: source.Path}
	samePath := func(other File) bool { return other.Path == file.Path }
	sameKey := func(other File) bool { return other.Key == file.Key }
	notInKeys := regexp.MustCompile(`[^-._a-zA-Z0-9]`)
	switch {
	case file.Path == "":
		return fmt.Errorf("%s is on another drive than the run's other files", source.Path)
	case slices.ContainsFunc(slices.Concat(f.Plain, f.Secret), samePath):
		return nil
	case !source.Secret:
		file.Key = fmt.Sprintf("%d-%.200s", len(f.Plain), notInKeys.ReplaceAllString(file.Key, "_"))
		return f.addPlain(file)
	case notInKeys.MatchString(file.Key) || slices.ContainsFunc(f.Secret, sameKey):
		return fmt.Errorf("%s: a secret file needs a name of its own, of letters, digits and -._ only", source.Path)
	}
	f.Secret = append(f.Secret, file)
	return nil
}

func (f *Files) addPlain(file File) error {
	local := file.local
	// What was piped in has been read once already, and would now be empty.
	if info, err := os.Stat(local); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so the pods cannot be given it", local)
	}
	in, err := os.Open(local)
	if err != nil {
		return err
	}
	defer in.Close()
	room := maxConfigMap
	for _, other := range f.Plain {
		room -= len(other.data)
	}
	switch file.data, err = io.ReadAll(io.LimitReader(in, int64(room)+1)); {
	case err != nil:
		return err
	case len(file.data) > room:
		return fmt.Errorf("with %s, the run's files are over 1 MiB, which is all that a ConfigMap holds", local)
	case bytes.Contains(file.data, []byte("PRIVATE KEY-----")):
		return fmt.Errorf("%s holds a private key, which must not go into a manifest: give --secret-file %[1]s", local)
	}
	f.Plain = append(f.Plain, file)
	return nil
}

type configMap struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct {
		Name      string
		Namespace string `yaml:",omitempty"`
		Labels    map[string]string
		Owners    []map[string]string `yaml:"ownerReferences,omitempty"`
	}
	Immutable  bool
	Data       map[string]yaml.Node `yaml:",omitempty"`
	BinaryData map[string]string    `yaml:"binaryData,omitempty"`
}

// configMap returns a YAML document, or nothing. Given the Job's UID, it is deleted with that Job.
func (f *Files) configMap(s Settings, jobUID string) ([]byte, error) {
	if len(f.Plain) == 0 {
		return nil, nil
	}
	c := configMap{APIVersion: "v1", Kind: "ConfigMap", Immutable: true, Data: map[string]yaml.Node{},
		BinaryData: map[string]string{}}
	c.Metadata.Name, c.Metadata.Namespace = s.Name, s.Namespace
	c.Metadata.Labels = map[string]string{"app.kubernetes.io/name": "loadcheck", "app.kubernetes.io/instance": s.Name}
	if jobUID != "" {
		c.Metadata.Owners = []map[string]string{
			{"apiVersion": "batch/v1", "kind": "Job", "name": s.Name, "uid": jobUID},
		}
	}
	// A literal block reads best, but keeps only plain lines byte for byte.
	plainLines := regexp.MustCompile(`^[!-~][ \n\pL\pN\pP\pS]*[!-~]\n$`)
	for _, file := range f.Plain {
		text := yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: string(file.data)}
		if plainLines.Match(file.data) {
			text.Style = yaml.LiteralStyle
		}
		if utf8.Valid(file.data) && !bytes.ContainsRune(file.data, 0) {
			c.Data[file.Key] = text
		} else {
			c.BinaryData[file.Key] = base64.StdEncoding.EncodeToString(file.data)
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(c); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
