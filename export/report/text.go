package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// runnerCommand matches what GitHub Actions, Azure Pipelines and TeamCity obey
// in a job's output: "::" at the start of a line, and "##[" or "##vso["
// anywhere in it.
var runnerCommand = regexp.MustCompile(`^[\s\p{Z}]*::|##[A-Za-z]*\[`)

// Inert returns a line that a CI runner will only print.
func Inert(line string) string {
	return runnerCommand.ReplaceAllStringFunc(line, func(command string) string {
		return strings.NewReplacer("::", `:\:`, "##", `#\#`).Replace(command)
	})
}

// Abbreviate returns a name in at most width columns, safe to show. Of a name
// that is too long it keeps the parts where it differs from the others.
func Abbreviate(name string, others []string, width int) string {
	letters := []rune(safetext.Line(name))
	if uniseg.StringWidth(string(letters)) <= width {
		return string(letters)
	}
	forks := forksOf(letters, others)
	// The start says what kind of name it is, so it is given up last but one.
	for _, places := range [][]int{append(forks, 0), forks} {
		for reach := len(letters); reach >= minReach; reach-- {
			if short := around(letters, places, reach); uniseg.StringWidth(short) <= width {
				return short
			}
		}
	}
	for len(forks) > 1 && uniseg.StringWidth(around(letters, forks, 1)) > width {
		forks = forks[1:]
	}
	return around(letters, forks, 1)
}

// Fewer letters than this around a difference are hard to recognize.
const minReach = 3

// forksOf returns, in order, the places at which a name first differs from
// each of the others. Without others, that is its start.
func forksOf(name []rune, others []string) []int {
	var forks []int
	for _, text := range others {
		other := []rune(safetext.Line(text))
		same := 0
		for same < len(name) && same < len(other) && name[same] == other[same] {
			same++
		}
		if !slices.Equal(name, other) {
			forks = append(forks, min(same, len(name)-1))
		}
	}
	if len(forks) == 0 {
		return []int{0}
	}
	slices.Sort(forks)
	return slices.Clip(slices.Compact(forks))
}

// around keeps reach letters from each place on, and half as many before it.
// An ellipsis stands for each run of the others.
func around(letters []rune, places []int, reach int) string {
	keep := make([]bool, len(letters))
	for _, place := range places {
		for i := max(place-reach/2, 0); i < min(place+reach, len(letters)); i++ {
			keep[i] = true
		}
	}
	var short strings.Builder
	for i, letter := range letters {
		switch {
		case keep[i]:
			short.WriteRune(letter)
		case i == 0 || keep[i-1]:
			short.WriteRune('…')
		}
	}
	return short.String()
}
