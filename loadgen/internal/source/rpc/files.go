package rpc

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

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

// compileFiles compiles .proto files. Protobuf's own are built in.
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
		resolver := &protocompile.SourceResolver{ImportPaths: importPaths(absolute)}
		files, err := compile(withEdition2024(resolver), []string{filepath.Base(path)})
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

// importPaths has a file's folder, those above it and the current one. Then come the third_party folders in these, and
// the folders in them, since each may be a repository such as googleapis.
func importPaths(file string) []string {
	paths := append(foldersAbove(file), ".")
	for _, folder := range slices.Clone(paths) {
		vendored := filepath.Join(folder, "third_party")
		entries, _ := os.ReadDir(vendored) // most have none
		if len(entries) > 0 {
			paths = append(paths, vendored)
		}
		for _, entry := range entries {
			path := filepath.Join(vendored, entry.Name())
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				paths = append(paths, path)
			}
		}
	}
	return paths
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

const wellKnownPackage = "google.protobuf"

// addWellKnown adds those of protobuf's own files that a server left out.
// They are all in the global registry, because protocompile links them.
func addWellKnown(set *descriptorpb.FileDescriptorSet) {
	served := slices.Clone(set.File)
	protoregistry.GlobalFiles.RangeFilesByPackage(wellKnownPackage, func(builtin protoreflect.FileDescriptor) bool {
		if slices.ContainsFunc(served, func(f *descriptorpb.FileDescriptorProto) bool { return overlaps(f, builtin) }) {
			return true
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(builtin))
		return true
	})
}

// overlaps reports whether a server's file has the path or a type of a built-in one.
func overlaps(file *descriptorpb.FileDescriptorProto, builtin protoreflect.FileDescriptor) bool {
	sameMessage := func(m *descriptorpb.DescriptorProto) bool {
		return builtin.Messages().ByName(protoreflect.Name(m.GetName())) != nil
	}
	sameEnum := func(e *descriptorpb.EnumDescriptorProto) bool {
		return builtin.Enums().ByName(protoreflect.Name(e.GetName())) != nil
	}
	return file.GetName() == builtin.Path() || file.GetPackage() == wellKnownPackage &&
		(slices.ContainsFunc(file.MessageType, sameMessage) || slices.ContainsFunc(file.EnumType, sameEnum))
}

// missingType returns the name of a type in a message that no file defines, if there is one.
func missingType(message protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) protoreflect.FullName {
	if message.IsPlaceholder() {
		return message.FullName()
	}
	seen[message.FullName()] = true
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		if enum := field.Enum(); enum != nil && enum.IsPlaceholder() {
			return enum.FullName()
		}
		if inner := field.Message(); inner != nil && !seen[inner.FullName()] {
			if name := missingType(inner, seen); name != "" {
				return name
			}
		}
	}
	return ""
}

// recoverFromTypes is deferred around the protobuf library. That trusts its descriptors,
// and panics if, say, a server's google.protobuf.Timestamp has no seconds.
func recoverFromTypes(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the service's types are malformed, so give correct ones with --proto FILE: %v", cause)
	}
}
