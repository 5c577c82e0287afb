package source

import (
	"context"
	"time"
)

// Sleep waits for the given time, and reports whether the context outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
