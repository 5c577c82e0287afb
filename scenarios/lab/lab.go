// Package lab holds the experiments, proxy configs and stacks that
// "loadcheck lab" runs.
package lab

import (
	"embed"
	"io/fs"
)

//go:embed *.yaml proxies stacks
var files embed.FS

// FS returns the experiments, one to a YAML file, and the folders proxies and
// stacks.
func FS() fs.FS { return files }
