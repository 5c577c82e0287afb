package lab

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
)

// imageStore makes Docker images of this machine's programs, so that nothing is
// pulled. All of a lab's runs share them.
type imageStore struct {
	mu       sync.Mutex
	names    map[string]string // by the program's path
	removals []*cleanup
}

// build returns the name of an image that holds a program, on its PATH, and
// the program's libraries.
func (s *imageStore) build(ctx context.Context, tools programSet, program string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := tools[program].command[0]
	if name, built := s.names[path]; built {
		return name, nil
	}
	files, err := withLibraries(ctx, path)
	if err != nil {
		return "", err
	}
	name := uniqueName()
	docker := tools[dockerProgram].command[0]
	removal, err := deferScript("the image "+name, removeImageScript(docker, name))
	if err != nil {
		return "", err
	}
	s.removals = append(s.removals, removal)

	archive, writer := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() { writer.CloseWithError(writeArchive(writer, program, files)) })
	defer writing.Wait()
	defer archive.Close()
	cmd := exec.Command(docker, "import", "--change=ENV PATH="+imagePath, "-", name)
	cmd.Stdin = archive
	if _, err := runToEnd(ctx, "docker import", cmd, scriptTimeout); err != nil {
		return "", err
	}
	s.names[path] = name
	return name, nil
}

// removeImageScript keeps trying for a while, because after a lab that was
// killed the image's containers are still being removed.
func removeImageScript(docker, name string) string {
	return fmt.Sprintf(`for try in $(seq 30); do
		%[1]s image inspect %[2]s >/dev/null 2>&1 || exit 0
		%[1]s image rm %[2]s && exit 0
		sleep 1
	done
	exit 1`, shellescape.Quote(docker), name)
}

func (s *imageStore) close() (err error) {
	for _, removal := range s.removals {
		err = errors.Join(err, removal.run())
	}
	return err
}

// imagePath is the folder of an image that has a link to its program.
const imagePath = "/programs"

var libraryShape = regexp.MustCompile(`(/.*) \(0x[0-9a-f]+\)`)

// withLibraries returns a program's real path, and then its shared libraries'.
func withLibraries(ctx context.Context, program string) ([]string, error) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	file, err := elf.Open(program)
	if err != nil {
		return nil, fmt.Errorf("cannot make an image of %s, which must be a Linux binary: %w", program, err)
	}
	defer file.Close()
	i := slices.IndexFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
	if i < 0 {
		return []string{program}, nil // it is static
	}
	// ldd leaves out the loader of a program that has no libraries.
	loader, err := io.ReadAll(file.Progs[i].Open())
	if err != nil {
		return nil, err
	}
	paths := []string{program, strings.TrimRight(string(loader), "\x00")}
	listing, err := runToEnd(ctx, "ldd", exec.Command("ldd", program), stepTimeout)
	for _, match := range libraryShape.FindAllStringSubmatch(listing, -1) {
		if path := filepath.Clean(match[1]); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// writeArchive writes files at the paths that they have here, where the program
// looks for its libraries, and a link to the first of them.
func writeArchive(w io.Writer, linkName string, files []string) error {
	archive := tar.NewWriter(w)
	linkPath := strings.TrimPrefix(imagePath, "/") + "/" + linkName
	link := &tar.Header{Typeflag: tar.TypeSymlink, Name: linkPath, Linkname: files[0], Mode: 0o777}
	if err := archive.WriteHeader(link); err != nil {
		return err
	}
	for _, path := range files {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Size: int64(len(content)), Mode: 0o755}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return archive.Close()
}
