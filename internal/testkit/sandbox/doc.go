// Package sandbox runs a command in new user, network, mount and PID namespaces, on Linux. What runs there is never real
// root, cannot reach or change the machine's network or cgroups, and ends with the command.
package sandbox
