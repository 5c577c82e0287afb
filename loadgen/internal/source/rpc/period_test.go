package rpc_test

import (
	"context"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// It runs alone, since the other tests' start would blur its beat.
func TestAPeriodicCallMustStayPeriodicWhenReopened(t *testing.T) {
	for want, mute := range map[result.Verdict]bool{result.Fail: true, result.Pass: false} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			old, deploy := context.WithCancel(t.Context())
			server := newShop(t).reflecting()
			server.watch = func(ctx context.Context, send func(string)) error {
				isOld := old.Err() == nil
				for beat := time.Tick(100 * time.Millisecond); ctx.Err() == nil && isOld == (old.Err() == nil); <-beat {
					if isOld || !mute {
						send("{}")
					}
				}
				return nil
			}
			plan := watching(server.start().url, deploy)
			plan.Load.Streams[0].Seq = ""
			plan.Deploy.At = 2 * time.Second
			plan.Load.Timeout = 1500 * time.Millisecond
			if s := run(t, plan); s.Verdict != want || (s.Streams.Silent > 0) != mute {
				t.Errorf("%s %q", s.Verdict, s.Why)
			}
		})
	}
}
