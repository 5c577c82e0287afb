// Package alarm sleeps precisely. On Linux Go's own timers wake on whole
// milliseconds, which would add half of one to every latency.
package alarm
