// Package lab holds the experiments and proxy configs that "loadcheck lab" runs.
package lab

import (
	"embed"
	"io/fs"
)

//go:embed *.yaml proxies
var files embed.FS

// FS returns the experiments, one to a YAML file, and the folder proxies.
func FS() fs.FS { return files }
