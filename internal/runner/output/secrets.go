package output

import (
	"regexp"
	"strings"
)

// A value on a command line is quoted, or runs up to white space or one of the shell's operators.
const commandValue = `("[^"]*"|'[^']*'|[^\s"';|&]+)`

// The last group of each pattern is the credential.
var credentialPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?i)\bauthorization: *(?:\w+ +)?([^\s"']+)`),
	regexp.MustCompile(`(?i)(?:token|secret|passw(?:or)?d|api[-_]?key|cookie)[\w-]*(?:=|: *)` + commandValue),
	regexp.MustCompile(`(?i)\s--(?:[\w-]+-)?(?:token|password|api-?key) +` + commandValue),
	regexp.MustCompile(`://[^\s/:@]*:([^\s/@]+)@`),
	regexp.MustCompile(`\bcurl\b.*\s(?:-u|--user) *["']?[^\s:]*:([^\s"']+)`),
}

// CredentialsIn returns the credentials that command lines spell out, as in "kubectl --token=abc". A followed command
// is named in every report, so these must be blanked as the load's own are.
func CredentialsIn(commands ...string) (credentials []string) {
	for _, command := range commands {
		for _, pattern := range credentialPatterns {
			for _, match := range pattern.FindAllStringSubmatch(command, -1) {
				if value := strings.Trim(match[1], `"'`); !strings.HasPrefix(value, "$") {
					credentials = append(credentials, value)
				}
			}
		}
	}
	return credentials
}
