package rpc

import (
	"bytes"
	"io"
	"regexp"
	"slices"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// protocompile stops at edition 2023. All that 2024 adds is about generated code and who may import a type, and its
// messages are the same on the wire and in JSON. So such a file is compiled as 2023, without the additions.
var (
	edition2024  = regexp.MustCompile(`(?m)^(\s*edition\s*=\s*["'])2024`)
	visibility   = regexp.MustCompile(`\b(?:export|local)(\s+(?:message|enum)\s+\w+\s*\{)`)
	optionImport = regexp.MustCompile(`\bimport[ \t]+option[ \t]*["'][^"'\n]*["'][ \t]*;`)
	newFeatures  = []string{"enforce_naming_style", "default_symbol_visibility"}
)

func withEdition2024(sources protocompile.Resolver) protocompile.ResolverFunc {
	return func(path string) (protocompile.SearchResult, error) {
		found, err := sources.FindFileByPath(path)
		if err != nil {
			return found, err
		}
		if file, ok := found.Source.(io.Closer); ok {
			defer file.Close()
		}
		text, err := io.ReadAll(found.Source)
		if err != nil || !edition2024.Match(text) {
			return protocompile.SearchResult{Source: bytes.NewReader(text)}, err
		}
		parsed, err := parseAs2023(path, text)
		return protocompile.SearchResult{ParseResult: parsed}, err
	}
}

func parseAs2023(path string, text []byte) (parser.Result, error) {
	text = edition2024.ReplaceAll(text, []byte("${1}2023"))
	text = visibility.ReplaceAll(text, []byte("$1"))
	text = optionImport.ReplaceAll(text, nil)
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, bytes.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, true, handler)
	if err != nil {
		return nil, err
	}
	return parsed, protorange.Range(parsed.FileDescriptorProto().ProtoReflect(), func(at protopath.Values) error {
		if options, ok := at.Index(-1).Value.Interface().(protoreflect.List); ok {
			dropNewOptions(options)
		}
		return nil
	})
}

// dropNewOptions also drops custom options, whose imports may be gone. It leaves a list of anything else as it is.
func dropNewOptions(list protoreflect.List) {
	isNew := func(part *descriptorpb.UninterpretedOption_NamePart) bool {
		return part.GetIsExtension() || slices.Contains(newFeatures, part.GetNamePart())
	}
	kept := 0
	for i := range list.Len() {
		if item, ok := list.Get(i).Interface().(protoreflect.Message); ok {
			option, _ := item.Interface().(*descriptorpb.UninterpretedOption)
			if slices.ContainsFunc(option.GetName(), isNew) {
				continue
			}
		}
		list.Set(kept, list.Get(i))
		kept++
	}
	list.Truncate(kept)
}
