package output

import "github.com/loadcheck/loadcheck/internal/secret"

// CredentialsIn returns the credentials that command lines spell out.
func CredentialsIn(commands ...string) []string { return secret.InCommands(commands...) }
