package rpc_test

import (
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/validate/history"
)

// partialReflection knows only the files that it sends for any symbol.
type partialReflection struct{ files [][]byte }

func (p partialReflection) ServerReflectionInfo(s reflectionv1.ServerReflection_ServerReflectionInfoServer) error {
	question, err := s.Recv()
	if err != nil || question.GetFileContainingSymbol() == "" {
		return status.Error(codes.NotFound, "no such file")
	}
	return s.Send(&reflectionv1.ServerReflectionResponse{
		MessageResponse: &reflectionv1.ServerReflectionResponse_FileDescriptorResponse{
			FileDescriptorResponse: &reflectionv1.FileDescriptorResponse{FileDescriptorProto: p.files},
		},
	})
}

// echoing returns calls to a server whose message has one field, of a type from a file that it does not reflect.
func echoing(t *testing.T, file, kind, value string, more ...*descriptorpb.FileDescriptorProto) loadcheck.Plan {
	sources := protocompile.SourceAccessorFromMap(map[string]string{
		"own.proto": `syntax = "proto3"; message Money { int32 units = 1; } enum Size { S = 0; L = 1; }`,
		"echo.proto": `syntax = "proto3"; import "` + file + `"; message M { ` + kind + ` v = 1; }` +
			`service Echo { rpc Get(M) returns (M); }`,
	})
	resolver := protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: sources})
	files, err := (&protocompile.Compiler{Resolver: resolver}).Compile(t.Context(), "echo.proto")
	if err != nil {
		t.Fatal(err)
	}
	answer := dynamicpb.NewMessage(files[0].Messages().Get(0))
	if err := protojson.Unmarshal([]byte(`{"v":`+value+`}`), answer); err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, s grpc.ServerStream) error {
		return s.SendMsg(answer)
	}))
	var reflection partialReflection
	for _, file := range append(more, protodesc.ToFileDescriptorProto(files[0])) {
		encoded, _ := proto.Marshal(file)
		reflection.files = append(reflection.files, encoded)
	}
	reflectionv1.RegisterServerReflectionServer(server, reflection)
	ln := testkit.Listen(t)
	go server.Serve(ln) //nolint:errcheck // it ends when it is stopped
	t.Cleanup(server.Stop)
	return tenCalls("grpc://"+ln.Addr().String()+"/Echo/Get", "")
}

func TestWellKnownTypesThatReflectionLacksAreBuiltIn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, kind, value string }{
		{"timestamp", "Timestamp", `"2020-01-02T03:04:05Z"`},
		{"duration", "Duration", `"3s"`},
		{"struct", "Struct", `{"a":[1,null]}`},
		{"wrappers", "StringValue", `"tea"`},
		{"field_mask", "FieldMask", `"a,b"`},
		{"empty", "Empty", `{}`},
		{"any", "Any", `{"@type":"type.googleapis.com/google.protobuf.Duration","value":"3s"}`},
	} {
		plan := echoing(t, "google/protobuf/"+c.file+".proto", "google.protobuf."+c.kind, c.value)
		whole := `{"v":` + c.value + `}`
		plan.Load.Requests[0].Body = []byte(whole)
		plan.Load.Requests[0].Expect.Contains = []string{whole}
		wantPass(t, run(t, plan))
	}
}

func TestAnyOtherMissingTypeMattersOnlyIfFieldsAreRead(t *testing.T) {
	t.Parallel()
	for kind, value := range map[string]string{
		"Money": `{"units":3}`, "Size": `"L"`, "repeated Size": `["L"]`, "map<string, Money>": `{"a":{"units":3}}`,
	} {
		plan := echoing(t, "own.proto", kind, value)
		wantPass(t, run(t, plan))
		plan.Load.Requests[0].Expect.Contains = []string{value}
		if s, err := loadcheck.Run(t.Context(), plan); s != nil || !strings.Contains(err.Error(), "--proto") {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestAMalformedWellKnownTypeIsNoPanic(t *testing.T) {
	t.Parallel()
	const path = "google/protobuf/timestamp.proto"
	plan := echoing(t, path, "google.protobuf.Timestamp", `"2020-01-02T03:04:05Z"`, &descriptorpb.FileDescriptorProto{
		Name: new(path), Package: new("google.protobuf"),
		MessageType: []*descriptorpb.DescriptorProto{{Name: new("Timestamp")}},
	})
	wantFailures(t, run(t, plan), 10, history.Unexpected, "--proto")
}
