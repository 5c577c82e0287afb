package finding

import (
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// What a run that judges a deploy may leave unchecked.
var (
	SkippedStability     = Skipped{"that the service stays up afterwards", "--stable-for 15s"}
	SkippedRestarts      = Skipped{"restarts and crash loops", "--instance-header or --instance-field"}
	SkippedNewConns      = Skipped{"new connections, and replicas that only they would reach", "--conn auto"}
	SkippedKeptConns     = Skipped{"connections that are kept alive", "--conn auto"}
	SkippedDraining      = Skipped{"slow requests in flight when a replica stops", "--mix with a slow path"}
	SkippedSimpleClients = Skipped{"clients that write to a closed idle connection", "--stale fail"}
)

// SkippedVersion is a deploy of whose version nothing was asked.
type SkippedVersion struct {
	Changed bool // a version or an instance was new
	Named   bool // responses named a version
}

func (f SkippedVersion) String() string {
	if f.Changed {
		return "that every replica has the new version"
	}
	return "that the deploy took effect: nothing showed a change"
}

// Flag implements Unchecked.
func (f SkippedVersion) Flag() string {
	if f.Named {
		return "--expect-version or --expect-change"
	}
	return "--expect-change with --version-url or --version-regex"
}

// AddressesUntried are addresses of the target's name that no connection went to.
type AddressesUntried struct{ Addresses []string }

func (f AddressesUntried) String() string { return human.Abridge(f.Addresses, 3) + ": never tried" }

// Flag implements Unchecked.
func (AddressesUntried) Flag() string { return "--conn both" }

// AddressesUnanswered are addresses of the target's name that took no connection.
type AddressesUnanswered struct{ Addresses []string }

func (f AddressesUnanswered) String() string {
	return human.Abridge(f.Addresses, 3) + ": refused or unreachable throughout"
}

// Flag implements Unchecked.
func (AddressesUnanswered) Flag() string { return "--resolve" }

// AddressSkipped is an address that took some connections, and not others.
type AddressSkipped struct {
	Address string
	Times   int64
}

func (f AddressSkipped) String() string {
	return fmt.Sprintf("%s refused or was unreachable %s, and the next address was tried; "+
		"a client that tries only one would have failed", f.Address, plural(f.Times, "time"))
}

// SkippedFeatures are the things that users keep, which the run did not try.
type SkippedFeatures struct{ Logins, Writes, Assets, Streams bool }

func (f SkippedFeatures) String() string {
	return human.List(f.those("logins", "writes", "page assets", "streams"))
}

// Flag implements Unchecked.
func (f SkippedFeatures) Flag() string {
	return strings.Join(f.those("login:", "verify:", "--assets", "--stream"), ", ")
}

// those picks, of a word for each feature, the words for the skipped ones.
func (f SkippedFeatures) those(words ...string) (picked []string) {
	for i, skipped := range []bool{f.Logins, f.Writes, f.Assets, f.Streams} {
		if skipped {
			picked = append(picked, words[i])
		}
	}
	return picked
}

// SkippedHolds is a slow class of which no request ended before the deploy.
type SkippedHolds struct {
	Class string
	Took  time.Duration
}

func (f SkippedHolds) String() string {
	return fmt.Sprintf("whether %s always takes %s or was held: none ended before the deploy", f.Class, span(f.Took))
}

// Flag implements Unchecked.
func (SkippedHolds) Flag() string { return "a later --deploy-at" }

// SkippedClasses are classes that one shard of a run did not send.
type SkippedClasses struct{ Classes []string }

func (f SkippedClasses) String() string {
	return human.Abridge(f.Classes, 3) + ": not sent by this shard"
}

// Flag implements Unchecked.
func (SkippedClasses) Flag() string { return "report on all shards' logs" }
