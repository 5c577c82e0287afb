package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/parse"
)

// ourNames has our flag for those of other load generators.
var ourNames = map[string]string{
	"rate": "rps", "qps": "rps", "connections": "concurrency", "workers": "concurrency",
	"method": "request", "data-ascii": "data",
}

// curlAdvice says what to do in place of the flags of curl that a run lacks.
var curlAdvice = []struct {
	flags  []string
	advice string
}{
	{[]string{"-L", "--location"}, "redirects are never followed, since that would hide which request failed: " +
		"give the final URL, or accept them with --expect-status 2xx,3xx"},
	{[]string{"-s", "-S", "-f", "--silent", "--show-error", "--fail"},
		"leave it out, since an error status always fails and --quiet hides the progress"},
	{[]string{"-v", "-i", "--verbose", "--include"}, "--once shows each request with its answer"},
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

var curlToggles = regexp.MustCompile(`^[sSfkvi]*L[sSfkvi]*$`)

// unknownFlag explains a flag that the command does not have.
func (fs *flagSet) unknownFlag(unknown *pflag.NotExistError, args []string) error {
	shown, meant := typedFlag(unknown, args)
	if run, _ := runCommand().flags(nil); run.Lookup(meant) != nil && fs.Lookup(meant) == nil {
		where := cmp.Or(fs.runFlagAdvice, "which this command does not take")
		return fmt.Errorf("--%s is a flag of a run, %s", meant, where)
	}
	if curlToggles.MatchString(meant) { // of -sSL, it is -L that matters
		shown = "-L"
	}
	meant = cmp.Or(ourNames[meant], meant)
	if fs.Lookup("rps") != nil && fs.Lookup(meant) == nil {
		for _, curl := range curlAdvice {
			if slices.Contains(curl.flags, shown) {
				return fmt.Errorf("curl's %s is not a flag here: %s", shown, curl.advice)
			}
		}
	}
	if nearest, slip := parse.Nearest(meant, fs.names()); slip {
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

// refuseOneDash refuses a long flag typed with one dash, such as -dur, which
// would otherwise be read as -d with the value "ur".
func (fs *flagSet) refuseOneDash(f *pflag.Flag, value string, args []string) error {
	if f.Shorthand == "" || !slices.Contains(args, "-"+f.Shorthand+value) {
		return nil
	}
	typed, _, _ := strings.Cut(f.Shorthand+value, "=")
	name := typed
	if typed == "duration" { // vegeta's
		name = "dur"
	}
	if len(typed) > 1 && fs.Lookup(name) != nil {
		return fmt.Errorf("unknown flag -%s: did you mean --%s?", typed, name)
	}
	return nil
}
