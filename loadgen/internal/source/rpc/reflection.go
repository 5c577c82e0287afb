package rpc

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The fields of reflection's messages, which are the same in both its versions.
const (
	askFileByName   protowire.Number = 3
	askFileBySymbol protowire.Number = 4
	askServices     protowire.Number = 7

	answerFiles    protowire.Number = 4
	answerServices protowire.Number = 6
	// Each answer has its list in this field, as a service has its name.
	firstField protowire.Number = 1
)

const (
	notFound      = "5"
	unimplemented = "12"
	// maxFiles bounds a server that keeps naming new imports.
	maxFiles = 2000
	// maxGuesses bounds the questions about types that no import leads to.
	maxGuesses = 200
)

var errNoReflection = errors.New("the server has no reflection: give its types with --proto FILE")

func unusable(err error) error {
	return fmt.Errorf("the server's reflection cannot be used, so give --proto FILE: %w", err)
}

// reflection asks one server about its types, in one version of the protocol.
type reflection struct {
	client  *Client
	request source.Request // without its body
}

// reflect asks a server for the files that define a service.
func (c *Client) reflect(service string, call source.Request) (_ *protoregistry.Files, err error) {
	request := overHTTP2(source.Request{Origin: call.Origin, Header: call.Header, KeepBody: true})
	for _, version := range []string{"v1", "v1alpha"} {
		request.Target = "/grpc.reflection." + version + ".ServerReflection/ServerReflectionInfo"
		files, failure := reflection{c, request}.filesOf(service)
		// A proxy that has no route to one version may answer with any status.
		if !errors.Is(failure, errNoReflection) && !errors.Is(failure, ErrNoAnswer) {
			return files, failure
		}
		if !errors.Is(err, ErrNoAnswer) { // which says more, since the server may answer later
			err = failure
		}
	}
	return nil, err
}

func (r reflection) filesOf(service string) (_ *protoregistry.Files, err error) {
	defer recoverFromTypes(&err)
	var set descriptorpb.FileDescriptorSet
	known := map[string]bool{}
	fetch := func(question protowire.Number, name string) error {
		answers, err := r.ask(question, name, answerFiles)
		for _, encoded := range answers {
			file := new(descriptorpb.FileDescriptorProto)
			if err := proto.Unmarshal(encoded, file); err != nil {
				return unusable(err)
			}
			if !known[file.GetName()] {
				known[file.GetName()] = true
				nameMapEntries(file)
				set.File = append(set.File, file)
			}
		}
		return err
	}
	if err := fetch(askFileBySymbol, service); err != nil {
		return nil, err
	}
	if len(set.File) == 0 {
		return nil, fmt.Errorf("the server has no service %s%s", service, r.listServices())
	}
	// Some servers send a file's imports with it, and others only when asked.
	for i := 0; i < min(len(set.File), maxFiles); i++ {
		for _, name := range set.File[i].GetDependency() {
			if known[name] {
				continue
			}
			if err := fetch(askFileByName, name); err != nil {
				return nil, err
			}
		}
	}
	// A file that names no imports may still need others, which can only be asked for by their types.
	for asked := map[string]bool{}; len(asked) < maxGuesses; {
		unknown := addImports(set.File)
		i := slices.IndexFunc(unknown, func(name string) bool { return !asked[name] })
		if i < 0 {
			break
		}
		asked[unknown[i]] = true
		if fetch(askFileBySymbol, strings.TrimPrefix(unknown[i], ".")) != nil {
			break // the call may not need the type
		}
	}
	addWellKnown(&set)
	addImports(set.File)
	// Any other import that the server lacks is often one that only defines options.
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	if err != nil {
		return nil, unusable(err)
	}
	return files, nil
}

// listServices returns the end of an error's sentence that names the services.
func (r reflection) listServices() string {
	services, _ := r.ask(askServices, "*", answerServices)
	var names []string
	for _, service := range services {
		for _, name := range fieldsOf(service, firstField) {
			names = append(names, r.client.engine.Scrub(string(name)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; it has " + human.Abridge(names, 10)
}

// ask sends one question, and returns the list in its answer. The list is empty if
// the server does not know the name.
func (r reflection) ask(question protowire.Number, name string, answer protowire.Number) ([][]byte, error) {
	message := protowire.AppendTag(nil, question, protowire.BytesType)
	message = protowire.AppendString(message, name)
	r.request.Body = frame(message)
	resp := r.client.engine.Do(r.client.ctx, r.request)

	var status statusError
	errors.As(CheckStatus(resp.Header, resp.Trailer), &status)
	switch {
	case status.Code == unimplemented || resp.Status == http.StatusNotFound:
		return nil, errNoReflection
	case status.Code == notFound:
		return nil, nil
	case resp.Outcome != history.OK:
		return nil, fmt.Errorf("%w (%s: %s); --proto FILE would spare the question",
			ErrNoAnswer, resp.Reason, r.client.engine.Scrub(resp.Detail))
	}
	prefix, message, broken := onlyMessage(resp.Body)
	if broken != nil {
		return nil, unusable(broken)
	}
	message, err := unpack(prefix, message, resp.Header)
	if err != nil {
		return nil, unusable(err)
	}
	var list [][]byte
	for _, found := range fieldsOf(message, answer) {
		list = append(list, fieldsOf(found, firstField)...)
	}
	return list, nil
}

// fieldsOf returns each value of a message's field of bytes, strings or messages.
func fieldsOf(message []byte, wanted protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == wanted && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}
