package loadgen

// Session is a run in progress.
type Session struct{}
