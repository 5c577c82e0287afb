package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
)

func runCommand() command {
	return command{
		args:    "[flags] [URL]",
		summary: "Send HTTP load on a fixed schedule, check every response, and give a verdict",
		define: func(fs *flagSet) action {
			var version bool
			fs.toggle(&version, "version", "print the version")
			return func(_ context.Context, in invocation) (int, error) {
				if version {
					_, err := fmt.Fprintln(in.stdout, "loadcheck", buildinfo.Version())
					return exitPass, err
				}
				return exitError, errors.ErrUnsupported
			}
		},
	}
}
