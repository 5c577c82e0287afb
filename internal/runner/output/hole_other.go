//go:build !linux

package output

import (
	"errors"
	"os"
)

func freeStart(*os.File, int64) error { return errors.ErrUnsupported }
