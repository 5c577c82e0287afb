package rpc_test

import (
	"context"
	"encoding/binary"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection"
	reflectionalpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The tests of large messages are not parallel, since their work would blur the beats that others measure.
func TestALargeMessageMustBeWholeToo(t *testing.T) {
	for _, c := range []struct {
		declared, sent int
		reason         history.Reason
		warns          bool
	}{
		{6 << 20, 5 << 20, history.Truncated, false}, {5 << 20, 6 << 20, history.ExcessBytes, false},
		{5 << 20, 5 << 20, "", true}, {4 << 20, 4 << 20, "", false},
	} {
		body := string(binary.BigEndian.AppendUint32([]byte{0}, uint32(c.declared))) + strings.Repeat("x", c.sent)
		url := serveRaw(t, http.Header{"Content-Type": {"application/grpc"}}, http.Header{"Grpc-Status": {"0"}}, body)
		plan := tenCalls(url+"/shop.v1.Shop/Get", "")
		plan.Load.ProtoFiles, plan.Load.Duration = []string{protoFile}, time.Millisecond
		s := run(t, plan)
		if c.reason != "" {
			wantFailures(t, s, 1, c.reason, "gRPC message")
		}
		warns := slices.ContainsFunc(s.Warnings, func(text string) bool { return strings.Contains(text, "clients refuse") })
		if c.reason == "" && s.Counts.OK != 1 || warns != c.warns {
			t.Errorf("%+v: %+v, %q", c, s.Failures, s.Warnings)
		}
	}
}

func TestALargeMessageOfAStreamIsToldOf(t *testing.T) {
	server := newShop(t).reflecting()
	server.watch = func(ctx context.Context, send func(string)) error {
		send(`{"version": "` + strings.Repeat("x", 4<<20) + `"}`)
		<-ctx.Done()
		return nil
	}
	plan := watching(server.start().url, func() {})
	plan.Load.Duration = time.Second
	if s := run(t, plan); strings.Count(strings.Join(s.Warnings, " "), "Watch sent a message of over 4 MiB") != 1 {
		t.Errorf("got %q", s.Warnings)
	}
}

func TestOldReflectionIsTriedWhateverTheNewOneAnswers(t *testing.T) {
	t.Parallel()
	unavailable := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		return status.Error(codes.Unavailable, "no route")
	})
	server := newShop(t, unavailable)
	reflectionalpha.RegisterServerReflectionServer(server, reflection.NewServer(server.reflectionOptions()))
	wantPass(t, run(t, tenCalls(server.start().url+"/shop.v1.Shop/Get", "")))

	_, err := loadcheck.Run(t.Context(), tenCalls(newShop(t, unavailable).start().url+"/shop.v1.Shop/Get", ""))
	if !loadgen.IsNotReady(err) {
		t.Errorf("got %v from a server that may answer later", err)
	}
}

func TestProtoFilesOfEdition2024WithImportsUnderThirdParty(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"third_party/a/a.proto":            `syntax = "proto3"; package a; message A {}`,
		"third_party/googleapis/b/b.proto": `syntax = "proto3"; package b; message B {}`,
		"api/shop/v1/shop.proto": `// Ours.
edition = "2024";
package shop.v1;
import "a/a.proto";
import "b/b.proto";
import option "not/here.proto";
option features.enforce_naming_style = STYLE_LEGACY;
option features.default_symbol_visibility = LOCAL_ALL;
option (here.owner) = "ann";
export message Offer {
  local enum Size { SIZE_UNKNOWN = 0; }
  int64 seq = 2 [(here.doc) = "x", json_name = "n"];
  string version = 3 [features.field_presence = IMPLICIT, features.(pb.cpp).string_type = VIEW];
  a.A a = 7;
  b.B b = 8;
}
service Shop { rpc Get(Offer) returns (Offer); }`,
	} {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	url := serveRaw(t, http.Header{"Content-Type": {"application/grpc"}}, http.Header{"Grpc-Status": {"0"}},
		"\x00\x00\x00\x00\x02\x10\x07")
	plan := tenCalls(url+"/shop.v1.Shop/Get", "")
	plan.Load.ProtoFiles = []string{filepath.Join(dir, "api/shop/v1/shop.proto")}
	plan.Load.Requests[0].Expect.Contains = []string{`{"n":"7","version":""}`}
	wantPass(t, run(t, plan))
}
