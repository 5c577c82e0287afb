package rpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Method turns the messages of one gRPC method into JSON and back.
type Method struct {
	descriptor protoreflect.MethodDescriptor
	types      types
	target     string // its path
	warnOfSize func()
	// latest is the latest request message, which most calls repeat.
	latest atomic.Pointer[encodedMessage]
}

type encodedMessage struct {
	document string
	framed   []byte
}

// types finds the messages that a google.protobuf.Any may hold.
type types struct{ *dynamicpb.Types }

// lenientTypes shows an Any of an unknown type as only its name, since that is no
// fault of the server's.
type lenientTypes struct{ types }

func (t lenientTypes) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if found, err := t.types.FindMessageByURL(url); err == nil {
		return found, nil
	}
	return new(emptypb.Empty).ProtoReflect().Type(), nil
}

// findMethod looks a method up in the files that define its service.
func findMethod(files *protoregistry.Files, a address) (*Method, error) {
	found, _ := files.FindDescriptorByName(protoreflect.FullName(a.service))
	service, ok := found.(protoreflect.ServiceDescriptor)
	if !ok {
		return nil, fmt.Errorf("there is no service %s%s", a.service, listServices(files))
	}
	methods := service.Methods()
	descriptor := methods.ByName(protoreflect.Name(a.method))
	if descriptor == nil {
		var names []string
		for i := range methods.Len() {
			names = append(names, string(methods.Get(i).Name()))
		}
		return nil, fmt.Errorf("%s has no method %s; it has %s", a.service, a.method, human.Abridge(names, 10))
	}
	if descriptor.IsStreamingClient() {
		return nil, fmt.Errorf("%s takes a stream of messages; "+
			"only unary and server-streaming methods can be called", a)
	}
	return &Method{descriptor: descriptor, types: types{dynamicpb.NewTypes(files)}}, nil
}

// fromJSON returns the framed request message, which must not be written to.
func (m *Method) fromJSON(document []byte) ([]byte, error) {
	if latest := m.latest.Load(); latest != nil && latest.document == string(document) {
		return latest.framed, nil
	}
	framed, err := m.encode(document)
	if err == nil {
		m.latest.Store(&encodedMessage{document: string(document), framed: framed})
	}
	return framed, err
}

// encode takes an empty document for an empty message.
func (m *Method) encode(document []byte) (_ []byte, err error) {
	defer recoverFromTypes(&err)
	message := dynamicpb.NewMessage(m.descriptor.Input())
	if len(bytes.TrimSpace(document)) == 0 {
		document = []byte("{}")
	}
	if err := (protojson.UnmarshalOptions{Resolver: m.types}).Unmarshal(document, message); err != nil {
		return nil, fmt.Errorf("the body is not the JSON of a %s: %w", m.descriptor.Input().FullName(), err)
	}
	encoded, err := proto.Marshal(message)
	return frame(encoded), err
}

// ToJSON returns a response message in protobuf's standard JSON form, with the
// fields that have their default value.
func (m *Method) ToJSON(prefix Prefix, encoded []byte, header http.Header) (_ []byte, err error) {
	defer recoverFromTypes(&err)
	encoded, err = unpack(prefix, encoded, header)
	if err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(m.descriptor.Output())
	options := proto.UnmarshalOptions{Resolver: m.types, DiscardUnknown: true}
	if err := options.Unmarshal(encoded, message); err != nil {
		return nil, fmt.Errorf("the message is not a %s: %w", m.descriptor.Output().FullName(), err)
	}
	spaced, err := protojson.MarshalOptions{Resolver: lenientTypes{m.types}, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("the message is not a valid %s: %w", m.descriptor.Output().FullName(), err)
	}
	// protojson varies its spaces from build to build, and expectations must not.
	var compact bytes.Buffer
	err = json.Compact(&compact, spaced)
	return compact.Bytes(), err
}

// clientLimit is the largest message that gRPC's libraries take, unless they are told otherwise.
const clientLimit = 4 << 20

// NoteSize takes the prefix of each whole message.
func (m *Method) NoteSize(prefix Prefix) {
	if prefix.Size > clientLimit {
		m.warnOfSize()
	}
}

// translate turns the response to a unary call into JSON, for the usual checks.
func (m *Method) translate(resp *source.Response) {
	if resp.Status == http.StatusOK && !isGRPC(resp.Header) && resp.Header.Get("Grpc-Status") == "" {
		resp.Fail(history.HTTP, history.GRPCStatus, CheckHead(resp.Status, resp.Header).Error())
		return
	}
	// The usual checks judge a status, which the user may have asked for.
	if resp.Status != http.StatusOK || CheckStatus(resp.Header, resp.Trailer) != nil {
		return
	}
	prefix, broken := checkFraming(resp.Body, resp.Read)
	if broken != nil {
		resp.Fail(broken.outcome, broken.reason, broken.detail)
		return
	}
	if m.NoteSize(prefix); resp.BodyMissing {
		return
	}
	var err error
	resp.Body, err = m.ToJSON(prefix, resp.Body[PrefixSize:], resp.Header)
	if err != nil {
		resp.Fail(history.Invalid, history.Unexpected, err.Error())
		return
	}
	resp.Header.Set("Content-Type", "application/json")
	resp.Header.Del("Content-Length")
	m.checkHealth(resp)
}

// checkHealth fails a health check whose answer is not SERVING.
func (m *Method) checkHealth(resp *source.Response) {
	if m.descriptor.FullName() != healthService+"."+healthMethod {
		return
	}
	value, _ := jsonpath.Get(string(resp.Body), "status")
	if status, _ := value.Scalar(); status != "SERVING" {
		resp.Fail(history.Invalid, history.Unexpected, history.NotServing+status)
	}
}
