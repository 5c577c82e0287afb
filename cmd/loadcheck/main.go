// Command loadcheck sends open-loop HTTP load, checks every response, and says
// whether a deploy really was zero-downtime.
package main

import (
	"os"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
