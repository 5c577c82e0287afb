package rpc

import (
	"context"
	"embed"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// The standard health check.
const (
	healthService = "grpc.health.v1.Health"
	healthMethod  = "Check"
)

//go:embed health.proto
var builtin embed.FS

// builtinFiles holds the health service, which few servers reflect.
var builtinFiles = sync.OnceValue(func() *protoregistry.Files {
	open := func(name string) (io.ReadCloser, error) { return builtin.Open(name) }
	files, err := compile(&protocompile.SourceResolver{Accessor: open}, []string{"health.proto"})
	if err != nil {
		panic(err)
	}
	return files
})

// compileFiles compiles .proto files. An import is looked for beside them, in each
// folder above, and in the current one. Protobuf's own files are built in.
func compileFiles(paths []string) (*protoregistry.Files, error) {
	all := new(protoregistry.Files)
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		resolver := &protocompile.SourceResolver{ImportPaths: append(foldersAbove(absolute), ".")}
		files, err := compile(resolver, []string{filepath.Base(path)})
		if err != nil {
			return nil, err
		}
		files.RangeFiles(func(file protoreflect.FileDescriptor) bool {
			register(all, file)
			return true
		})
	}
	return all, nil
}

// foldersAbove returns the folders that hold a path, the nearest first.
func foldersAbove(path string) []string {
	var folders []string
	for parent := filepath.Dir(path); parent != path; parent = filepath.Dir(path) {
		folders = append(folders, parent)
		path = parent
	}
	return folders
}

func compile(resolver protocompile.Resolver, names []string) (*protoregistry.Files, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	compiled, err := compiler.Compile(context.Background(), names...)
	if err != nil {
		return nil, err
	}
	files := new(protoregistry.Files)
	for _, file := range compiled {
		register(files, file)
	}
	return files, nil
}

// register adds a file and its imports. A file that is there already, under any
// name, is left as it is.
func register(files *protoregistry.Files, file protoreflect.FileDescriptor) {
	if files.RegisterFile(file) != nil {
		return
	}
	for i := range file.Imports().Len() {
		register(files, file.Imports().Get(i).FileDescriptor)
	}
}

// listServices returns the end of an error's sentence that names the services.
func listServices(files *protoregistry.Files) string {
	var names []string
	files.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			names = append(names, string(file.Services().Get(i).FullName()))
		}
		return true
	})
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return "; there is " + human.Abridge(names, 10)
}
