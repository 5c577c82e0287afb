package cli

import (
	"context"
	"errors"
)

func serveCommand() command {
	return command{
		name:    "serve",
		args:    "[flags]",
		summary: "Run the demo backend",
		define: func(*flagSet) action {
			return func(context.Context, invocation) (int, error) { return exitError, errors.ErrUnsupported }
		},
	}
}
