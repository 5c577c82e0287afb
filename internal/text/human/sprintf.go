package human

import (
	"fmt"
	"time"
)

// Sprintf is fmt.Sprintf for sentences. With %v, it writes a time.Duration as Duration does and an
// int64 as Count does. An int, such as a status code, stays as it is.
func Sprintf(format string, args ...any) string {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch value := arg.(type) {
		case time.Duration:
			shown[i] = Duration(value)
		case int64:
			shown[i] = Count(value)
		default:
			shown[i] = arg
		}
	}
	return fmt.Sprintf(format, shown...)
}
