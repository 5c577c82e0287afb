//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// healthServer is a grpc-go server in this process.
type healthServer struct {
	*grpc.Server
	address string
	calls   atomic.Int64 // unary ones
}

func startHealthServer() (*healthServer, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &healthServer{address: ln.Addr().String()}
	count := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		s.calls.Add(1)
		return next(ctx, request)
	}
	s.Server = grpc.NewServer(grpc.UnaryInterceptor(count))
	healthpb.RegisterHealthServer(s, health.NewServer())
	reflection.Register(s)
	go s.Serve(ln) //nolint:errcheck // a failure shows in the runs
	return s, nil
}

// streams measures what 10,000 idle streams of each kind cost.
func (b *bench) streams() error {
	demo, stop, err := demo.Demo()
	if err != nil {
		return err
	}
	defer stop()
	server, err := startHealthServer()
	if err != nil {
		return err
	}
	defer server.Stop()

	table("10,000 idle streams, one run each", "", "peak MiB", "share of a core")
	for _, kind := range []struct{ name, url string }{
		{"WebSockets", strings.Replace(demo, "http", "ws", 1) + "ws?every=24h"},
		{"Event streams", demo + "events?every=24h"},
		{"gRPC streams", "grpc://" + server.address + "/grpc.health.v1.Health/Watch"},
	} {
		command := []string{b.loadcheck, "--stream", kind.url, "--streams", "10000", "--dur", b.dur.String(), "--quiet"}
		s, err := b.measure(tool{name: kind.name, command: command}) // an error unless the run passes
		if err != nil {
			return err
		}
		row(kind.name, human.Number(s.peakMiB()), human.Percent(s.coreShare()))
	}
	return nil
}

// k6Calls does the same work as loadcheck: an open-loop rate, JSON in and out, and
// a check of the status and the message.
const k6Calls = `
import grpc from 'k6/net/grpc';
import { check } from 'k6';

export const options = {
  scenarios: { calls: { executor: 'constant-arrival-rate', rate: %d, duration: '%s', preAllocatedVUs: 20 } },
  thresholds: { checks: ['rate==1'] },
};
const client = new grpc.Client();

export default function () {
  if (__ITER === 0) client.connect('%s', { plaintext: true, reflect: true });
  const response = client.invoke('grpc.health.v1.Health/Check', {});
  check(response, { serving: (r) => r.status === grpc.StatusOK && r.message.status === 'SERVING' });
}
`

// grpc compares the cost of a unary call with k6's.
func (b *bench) grpc() error {
	server, err := startHealthServer()
	if err != nil {
		return err
	}
	defer server.Stop()
	const rps = 2000
	tools := []tool{
		k6Running("k6", fmt.Sprintf(k6Calls, rps, b.dur, server.address)),
		b.ours("loadcheck", rps, "grpc://"+server.address),
	}
	for i := range tools {
		tools[i].served = func() (int64, error) { return server.calls.Load(), nil }
	}
	results, err := b.interleave(tools...)
	if err != nil {
		return err
	}
	table("Unary gRPC at 2,000 calls a second", "", "calls", "CPU µs each", "CPU against k6", "peak MiB")
	for i, own := range results {
		row(tools[i].name, own.cell(func(s sample) float64 { return s.requests }), own.cell(sample.cpuEach),
			own.ratio(results[0], sample.cpuEach), own.cell(sample.peakMiB))
	}
	return nil
}
