package source

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWatchdogGivesUpOnlyAfterTenSecondsOfFailures(t *testing.T) {
	const never = time.Duration(0)
	for name, c := range map[string]struct {
		takes, idle time.Duration
		worksEvery  int
		want        time.Duration
	}{
		"refused":            {takes: time.Second, want: 10 * time.Second},
		"frozen":             {takes: 6 * time.Second, want: 10 * time.Second},
		"a longer timeout":   {takes: 30 * time.Second, want: 30 * time.Second},
		"slow":               {takes: 20 * time.Second, worksEvery: 1, want: never},
		"some work":          {takes: time.Second, worksEvery: 8, want: never},
		"failures far apart": {takes: time.Second, idle: time.Minute, want: never},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			w := NewWatchdog(func(string) { cancel() })
			defer w.Stop()
			start, got := time.Now(), never
			for i := 1; i <= 30 && got == never; i++ {
				done, began := w.Busy(), time.Now()
				switch {
				case !Sleep(ctx, c.takes):
					got = time.Since(start)
				case c.worksEvery > 0 && i%c.worksEvery == 0:
					w.Succeeded()
				default:
					w.Failed(began, "no answer")
				}
				synctest.Wait()
				done()
				time.Sleep(c.idle)
			}
			if got != c.want {
				t.Errorf("%s: gave up after %v, want %v", name, got, c.want)
			}
		})
	}
}
