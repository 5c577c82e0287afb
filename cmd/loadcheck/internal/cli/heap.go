package cli

import (
	"os"
	"runtime/debug"

	"github.com/loadcheck/loadcheck/loadgen"
)

const (
	// From manyStreams on, they are most of the heap.
	manyStreams = 1000
	// streamsGCPercent is half of Go's default.
	streamsGCPercent = 50
)

// trimHeadroom keeps garbage from doubling the memory of a run that holds many streams. Other runs have small heaps,
// on which more collections would cost time and save little.
func trimHeadroom(load loadgen.Config) {
	total := 0
	for _, stream := range load.Streams {
		total += stream.Count
	}
	if total/max(load.Shard.Count, 1) >= manyStreams && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(streamsGCPercent)
	}
}
