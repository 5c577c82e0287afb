package rpc

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

const wellKnownPackage = "google.protobuf"

// addWellKnown adds those of protobuf's own files that a server left out. Every other file
// is made to import them, since some servers name them by other paths, or not at all.
// They are all in the global registry, because protocompile links them.
func addWellKnown(set *descriptorpb.FileDescriptorSet) {
	served := slices.Clone(set.File)
	protoregistry.GlobalFiles.RangeFilesByPackage(wellKnownPackage, func(builtin protoreflect.FileDescriptor) bool {
		if slices.ContainsFunc(served, func(f *descriptorpb.FileDescriptorProto) bool { return overlaps(f, builtin) }) {
			return true
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(builtin))
		for _, file := range served {
			if file.GetPackage() != wellKnownPackage && !slices.Contains(file.Dependency, builtin.Path()) {
				file.Dependency = append(file.Dependency, builtin.Path())
			}
		}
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
