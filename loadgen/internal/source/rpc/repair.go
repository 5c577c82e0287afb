package rpc

import (
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/types/descriptorpb"
)

type (
	fileProto    = descriptorpb.FileDescriptorProto
	messageProto = descriptorpb.DescriptorProto
)

// Not every server's descriptors come from protoc. Node's are made from its own model of the types: one file for each
// package, with no imports, relative names, and other names for the entries of maps.

// eachMessage goes through a file's messages and those within them, with their full names as in ".shop.Item".
func eachMessage(file *fileProto, visit func(name string, m *messageProto)) {
	var walk func(string, []*messageProto)
	walk = func(scope string, messages []*messageProto) {
		for _, m := range messages {
			visit(scope+"."+m.GetName(), m)
			walk(scope+"."+m.GetName(), m.NestedType)
		}
	}
	walk(scopeOf(file), file.MessageType)
}

func scopeOf(file *fileProto) string { return strings.TrimSuffix("."+file.GetPackage(), ".") }

// nameMapEntries gives the entry type of each map the name that protobuf prescribes.
func nameMapEntries(file *fileProto) {
	eachMessage(file, func(name string, m *messageProto) {
		for _, field := range m.Field {
			i := slices.IndexFunc(m.NestedType, func(entry *messageProto) bool {
				return entry.GetOptions().GetMapEntry() && entry.GetName() == field.GetTypeName()
			})
			if i >= 0 && field.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED {
				m.NestedType[i].Name = new(mapEntryName(field.GetName()))
				field.TypeName = new(name + "." + m.NestedType[i].GetName())
			}
		}
	})
}

func mapEntryName(field string) string {
	var name []rune
	for word := range strings.SplitSeq(field, "_") {
		if letters := []rune(word); len(letters) > 0 {
			name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
		}
	}
	return string(name) + "Entry"
}

// addImports has each file import those that define the types which it uses. It returns what the names that no file
// defines may stand for.
func addImports(files []*fileProto) (unknown []string) {
	definedIn := map[string]*fileProto{}
	for _, file := range files {
		addEnums := func(scope string, enums []*descriptorpb.EnumDescriptorProto) {
			for _, enum := range enums {
				definedIn[scope+"."+enum.GetName()] = file
			}
		}
		addEnums(scopeOf(file), file.EnumType)
		eachMessage(file, func(name string, m *messageProto) {
			definedIn[name] = file
			addEnums(name, m.EnumType)
		})
	}
	for _, file := range files {
		eachUse(file, func(scope, name string) {
			meanings := meaningsOf(scope, name)
			i := slices.IndexFunc(meanings, func(full string) bool { return definedIn[full] != nil })
			if i < 0 {
				unknown = append(unknown, meanings...)
			} else if other := definedIn[meanings[i]]; other != file && !slices.Contains(file.Dependency, other.GetName()) {
				file.Dependency = append(file.Dependency, other.GetName())
			}
		})
	}
	return unknown
}

// eachUse goes through the names of types that a file uses, each with the scope in which it stands.
func eachUse(file *fileProto, visit func(scope, name string)) {
	eachMessage(file, func(name string, m *messageProto) {
		for _, field := range m.Field {
			if field.GetTypeName() != "" {
				visit(name, field.GetTypeName())
			}
		}
	})
	for _, service := range file.Service {
		for _, method := range service.Method {
			visit(scopeOf(file), method.GetInputType())
			visit(scopeOf(file), method.GetOutputType())
		}
	}
}

// meaningsOf returns the full names for which a name may stand, from the innermost scope outward.
func meaningsOf(scope, name string) (full []string) {
	if strings.HasPrefix(name, ".") {
		return []string{name}
	}
	for ; scope != ""; scope = scope[:strings.LastIndexByte(scope, '.')] {
		full = append(full, scope+"."+name)
	}
	return append(full, "."+name)
}
