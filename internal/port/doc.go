// Package port keeps a loopback port free for a server that has yet to start, or will stop and start again.
package port
