package parse

import (
	"fmt"
	"slices"
)

// OnLine puts a line number before an error. Line 0 is for text that came from
// no file.
func OnLine(line int, err error) error {
	if err == nil || line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// Warnings are remarks about input that is accepted, but may not do what was
// meant.
type Warnings []string

// Add adds a warning, unless it is there already.
func (w *Warnings) Add(warning string) {
	if !slices.Contains(*w, warning) {
		*w = append(*w, warning)
	}
}
