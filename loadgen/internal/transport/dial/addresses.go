package dial

import (
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// An address that has answered before may hold up the next one this long,
	// which allows for one lost SYN.
	maxConnectWait = 2 * time.Second
	// One that never has, while another does, gets at least this long.
	minConnectWait = 250 * time.Millisecond
	// An address that stayed silent is tried last for this long.
	silentFor = 30 * time.Second
	// A name's addresses are remembered up to this many.
	maxAddresses = 256
)

// Addresses lets new connections take turns among the addresses of one name, and
// counts how each was used. It is safe for concurrent use.
type Addresses struct {
	mu      sync.Mutex
	known   []*address // in the order that they were first seen
	turn    int
	fastest time.Duration // of all connects; zero before the first
}

type address struct {
	ipPort             string
	connected, skipped int64
	silentUntil        time.Time
}

// attempt is one address to try, and how long it may hold up the next.
type attempt struct {
	*address
	wait time.Duration
}

// plan returns the order in which the next connection tries a name's present
// addresses. It also reports whether the name has ever had more than one.
func (a *Addresses) plan(present []string) (attempts []attempt, several bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, ipPort := range present {
		a.find(ipPort)
	}
	// The order is our own, since a DNS server that rotates its answers could fall
	// in step with the turns.
	var silent []attempt
	for _, known := range a.known {
		switch next := (attempt{known, a.waitFor(known)}); {
		case !slices.Contains(present, known.ipPort):
		case time.Now().Before(known.silentUntil):
			silent = append(silent, next)
		default:
			attempts = append(attempts, next)
		}
	}
	first := a.turn % max(len(attempts), 1)
	a.turn++
	return slices.Concat(attempts[first:], attempts[:first], silent), len(a.known) > 1
}

// find returns what is known of an address, and adds it if it is new.
func (a *Addresses) find(ipPort string) *address {
	for _, known := range a.known {
		if known.ipPort == ipPort {
			return known
		}
	}
	added := &address{ipPort: ipPort}
	a.known = append(a.known[max(len(a.known)+1-maxAddresses, 0):], added)
	return added
}

// noteOnlyFirst counts a connection that could not take turns.
func (a *Addresses) noteOnlyFirst(present []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.find(present[0]).connected++
	for _, ipPort := range present[1:] {
		a.find(ipPort)
	}
}

func (a *Addresses) waitFor(known *address) time.Duration {
	if known.connected > 0 || a.fastest == 0 {
		return maxConnectWait
	}
	return min(max(3*a.fastest, minConnectWait), maxConnectWait)
}

func (a *Addresses) noteConnected(to *address, took time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	to.connected++
	to.silentUntil = time.Time{}
	if a.fastest == 0 || took < a.fastest {
		a.fastest = took
	}
}

func (a *Addresses) noteSkipped(failed *address, wasSilent bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	failed.skipped++
	if wasSilent {
		failed.silentUntil = time.Now().Add(silentFor)
	}
}

// Events says how each address was used, if the name has had more than one.
func (a *Addresses) Events(name string) []*history.Address {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.known) < 2 {
		return nil
	}
	var events []*history.Address
	for _, known := range a.known {
		events = append(events,
			&history.Address{Name: name, Address: known.ipPort, Connected: known.connected, Skipped: known.skipped})
	}
	return events
}
