package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// obeysEscapes asks the console to, which it otherwise does not.
func obeysEscapes(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
