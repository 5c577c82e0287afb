package cli

import (
	"context"
	"errors"
)

func jobCommand() command {
	return command{
		name:    "job",
		args:    "[flags] -- RUN-FLAGS URL",
		summary: "Print a Kubernetes Job for a sharded run",
		define: func(*flagSet) action {
			return func(context.Context, invocation) (int, error) { return exitError, errors.ErrUnsupported }
		},
	}
}
