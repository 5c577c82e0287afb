package cli

import (
	"context"
	"errors"
)

func labCommand() command {
	return command{
		name:    "lab",
		args:    "[flags] [NAME...]",
		summary: "Run deploy experiments against real proxies",
		define: func(*flagSet) action {
			return func(context.Context, invocation) (int, error) { return exitError, errors.ErrUnsupported }
		},
	}
}
