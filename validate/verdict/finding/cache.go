package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const reachTheApp = "Reach the app itself: use its own address or --resolve, add a path that is not cached, " +
	"or put {{id}} in the query."

// OnlyCached is a deploy after which no answer came from the application.
type OnlyCached struct {
	Header string // by which the cache made itself known
	// Last is the end of the run that was looked at, if no deploy could be dated.
	Last time.Duration
}

func (f OnlyCached) String() string {
	when := "after the deploy"
	if f.Last > 0 {
		when = "in the last " + span(f.Last)
	}
	return fmt.Sprintf("a cache gave every answer %s (%s), so the app may be down behind it", when, f.Header)
}

// Next implements Actionable.
func (OnlyCached) Next() string { return reachTheApp }

// StaleToTheEnd is a run that ended on a cache's expired copies.
type StaleToTheEnd struct {
	For    time.Duration
	Header string
}

func (f StaleToTheEnd) String() string {
	return fmt.Sprintf("a cache gave only expired copies for the last %s (%s), so the app may be down behind it",
		span(f.For), f.Header)
}

// Next implements Actionable.
func (StaleToTheEnd) Next() string { return reachTheApp }

// CachedClasses are classes that only a cache answered, while others reached the application.
type CachedClasses struct {
	Classes []string
	Header  string
}

func (f CachedClasses) String() string {
	return fmt.Sprintf("%s: only a cache answered after the deploy (%s)", human.Abridge(f.Classes, 3), f.Header)
}

// Flag implements Unchecked.
func (CachedClasses) Flag() string { return "{{id}} in the query" }
