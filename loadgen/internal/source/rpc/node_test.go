package rpc_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func TestNodesReflection(t *testing.T) {
	t.Parallel()
	// This program comes with the packages, and so tells where they are.
	program := testkit.Need(t, "proto-loader-gen-types",
		"npm install @grpc/grpc-js @grpc/proto-loader @grpc/reflection, and put node_modules/.bin on PATH")
	cmd := exec.CommandContext(t.Context(), testkit.Need(t, "node", "apt-get install nodejs"), "testdata/node/server.js")
	cmd.Env, cmd.Stderr = append(os.Environ(), "NODE_PATH="+filepath.Dir(filepath.Dir(program))), t.Output()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	var port string
	if _, err := fmt.Fscan(out, &port); err != nil {
		t.Fatal(err)
	}
	const item = `{"part":{"7":{"sizeByName":{"a":"LARGE"}}},"prices":{"eur":{"cents":3}},"at":"2020-01-02T03:04:05Z"}`
	plan := tenCalls("grpc://127.0.0.1:"+port+"/stock.v1.Stock/Echo", item)
	plan.Load.Requests[0].Expect.Contains = []string{item}
	wantPass(t, run(t, plan))
}
