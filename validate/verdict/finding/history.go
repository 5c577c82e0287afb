package finding

import (
	"fmt"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// FailedFast is the moment at which --fail-fast ended the load.
const FailedFast Fixed = "a gate was broken, so --fail-fast ended the load"

// Demo says that the target was the built-in backend.
type Demo struct{}

func (Demo) String() string {
	return "no target was given, so this run tested the built-in demo backend, not your service"
}

// CutShort is a history without its end.
type CutShort struct{ Requests int64 }

func (f CutShort) String() string {
	return "the history is cut short after " + plural(f.Requests, "request") + ": the run's end is missing"
}

// EndedEarly is a run that was interrupted, or ended by --fail-fast.
type EndedEarly struct {
	After    time.Duration
	FailFast bool
}

func (f EndedEarly) String() string {
	if f.FailFast {
		return "--fail-fast ended the run after " + span(f.After)
	}
	return "the run was interrupted after " + span(f.After)
}

// WrongTotal is a history that holds more or fewer requests than its end says.
type WrongTotal struct{ Scheduled, Held int64 }

func (f WrongTotal) String() string {
	return fmt.Sprintf("the run scheduled %s, but its history holds %s", plural(f.Scheduled, "request"), count(f.Held))
}

// OutOfPlace counts the requests that break the order of the schedule.
type OutOfPlace struct{ Requests int64 }

func (f OutOfPlace) String() string {
	return "the history holds " + plural(f.Requests, "request") + " twice or out of place"
}

// UnknownMark is a kind of mark that this version cannot judge.
type UnknownMark struct{ Kind history.MarkKind }

func (f UnknownMark) String() string {
	return fmt.Sprintf("the history holds a mark of the kind %.40q, which this loadcheck cannot judge: use a newer one",
		f.Kind)
}

// ShardsFaulty names the shards that have one fault.
type ShardsFaulty struct {
	Shards []int
	Of     int
	Fault  string
}

func (f ShardsFaulty) String() string {
	if len(f.Shards) == 1 {
		return fmt.Sprintf("shard %d of %d is %s", f.Shards[0], f.Of, f.Fault)
	}
	names := make([]string, len(f.Shards))
	for i, shard := range f.Shards {
		names[i] = strconv.Itoa(shard)
	}
	return fmt.Sprintf("shards %s of %d are %s", human.Abridge(names, 10), f.Of, f.Fault)
}
