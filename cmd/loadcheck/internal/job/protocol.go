package job

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"
)

// A Runner speaks HTTP/2 to each Pod, on one connection. Whatever it says can be said again, so a broken connection is
// only made anew:
//
//	POST /orders      takes all the orders so far, and answers with the pod's state
//	GET /log?from=N   is the log from that byte on, gzipped, as it grows. The last state is its trailer
//
// A pod listens only on its own loopback, which takes the right to port-forward. It also wants a key that never leaves
// the Runner's memory but for these requests, since the Job holds only its hash.
const (
	// PodCommand is the command that runs a Pod. Its arguments are the key's hash, and then those of a run.
	PodCommand = "job-pod"
	// PodPort is where that command listens.
	PodPort      = 7411
	stateTrailer = "Shard-State"
)

// Patience is how long a pod and its Runner may be out of touch, before each gives the other up.
const Patience = 2 * time.Minute

// orders only ever gain fields.
type orders struct {
	StartAt   time.Time     `json:",omitzero"` // when request 0 is due, by the cluster's clock
	StopAt    time.Duration `json:",omitzero"` // on the run's clock
	Interrupt bool          `json:",omitzero"`
	Release   bool          `json:",omitzero"` // the log is no longer needed
}

type state struct {
	Now   time.Time
	Ready bool  // it needs only its start time
	Size  int64 // of the log so far
	Ended bool
	// These are set once it has ended.
	Sum     string // the SHA-256 of the whole log
	Problem string
}

func keySum(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

func plainHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}
