package cli

import (
	"context"
	"errors"
)

func compareCommand() command {
	return command{
		name:    "compare",
		args:    "[flags] OLD NEW",
		summary: "Say what changed between saved runs",
		define: func(*flagSet) action {
			return func(context.Context, invocation) (int, error) { return exitError, errors.ErrUnsupported }
		},
	}
}
