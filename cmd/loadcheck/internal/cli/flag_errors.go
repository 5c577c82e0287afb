package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/parse"
)

// explain replaces the errors of pflag that quote an argument, or that could be of more help.
func (c *command) explain(err error, args []string) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return c.explainUnknown(typedFlag(unknown, args))
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return errors.New("bad flag syntax: a flag is two dashes and then its name")
	}
	if errors.Is(err, pflag.ErrHelp) { // from parseFlags; cobra would take it for its own, and exit 0
		return errors.New("--help goes before --")
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok { // only cobra's own --help=VALUE
		return fmt.Errorf("--%s takes no value", invalid.GetFlag().Name)
	}
	return err
}

// synonyms has our flag for those of other load generators.
var synonyms = map[string]string{
	"rate": "rps", "qps": "rps", "connections": "concurrency", "workers": "concurrency",
	"method": "request", "data-ascii": "data",
}

// curlAdvice says what to do in place of the flags of curl that a run lacks.
var curlAdvice = []struct {
	flags  []string
	advice string
}{
	{[]string{"-s", "-S", "-f", "--silent", "--show-error", "--fail"},
		"leave it out, since an error status always fails and --quiet hides the progress"},
	{[]string{"-i", "--include"}, "--once shows each request with its answer"},
	{[]string{"-o", "-O", "--output"}, "bodies are not saved: --once shows them, and --log saves the run"},
	{[]string{"-m", "--max-time", "--connect-timeout"}, "use --timeout"},
	{[]string{"-e", "--referer"}, "use -H 'Referer: URL'"},
	{[]string{"-G", "--get"}, "put the query in the URL"},
	{[]string{"-T", "--upload-file"}, "use -X PUT --body @FILE"},
	{[]string{"--compressed"}, "use -H 'Accept-Encoding: gzip, br, zstd'; a compressed body is always decoded"},
	{[]string{"--cookie-jar"}, "with --users, each user keeps the cookies that it is given"},
	{[]string{"--retry"}, "no request is retried, so that no failure is hidden"},
	{[]string{"--url"}, "give the URL without a flag"},
}

// explainUnknown explains a flag that the command does not have.
func (c *command) explainUnknown(shown, meant string) error {
	if newRun(nil).options.Find(meant) != nil && c.options.Find(meant) == nil {
		where := cmp.Or(c.runFlagAdvice, "which this command does not take")
		return fmt.Errorf("--%s is a flag of a run, %s", meant, where)
	}
	meant = cmp.Or(synonyms[meant], meant)
	if c.options.Find("rps") != nil && c.options.Find(meant) == nil {
		for _, curl := range curlAdvice {
			if slices.Contains(curl.flags, shown) {
				return fmt.Errorf("curl's %s is not a flag here: %s", shown, curl.advice)
			}
		}
	}
	if nearest, isTypo := parse.Nearest(meant, c.options.Names()); isTypo {
		return fmt.Errorf("unknown flag %s: did you mean --%s?", shown, nearest)
	}
	return fmt.Errorf("unknown flag %s", shown)
}

// typedFlag returns how to show an unknown flag without its value, and the name
// that may have been meant.
func typedFlag(unknown *pflag.NotExistError, args []string) (shown, meant string) {
	// A flag and its value may have been quoted as one argument.
	name, _, _ := strings.Cut(unknown.GetSpecifiedName(), " ")
	letters := unknown.GetSpecifiedShortnames()
	if letters == "" {
		return "--" + name, name
	}
	// This may be a long flag typed with one dash.
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, letters) {
			meant, _, _ = strings.Cut(arg[1:], "=")
			return "-" + name, meant
		}
	}
	return "-" + name, name
}
