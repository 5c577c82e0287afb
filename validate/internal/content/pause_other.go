//go:build !unix

package content

import "runtime"

// Pause lets other goroutines run in the middle of long work.
func Pause() { runtime.Gosched() }
