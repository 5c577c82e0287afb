package history

// The kinds of Mark that come from reading saved runs rather than from a run.
// A history that holds one cannot pass.
const (
	// Incomplete says, in Text, why the history is not the whole of one run.
	Incomplete MarkKind = "incomplete"
	// ShardFault says, in Text, what is wrong with one shard of a merged run.
	ShardFault MarkKind = "shard_fault"
)
