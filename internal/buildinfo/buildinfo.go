// Package buildinfo says which loadcheck this is.
package buildinfo

import "runtime/debug"

const module = "github.com/loadcheck/loadcheck"

// Version returns the module version that the Go toolchain stamped into the
// binary, or "devel" if it stamped none.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
