package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
)

// What keeps a run from showing that its pages' assets held.
const (
	AssetsUnreported Fixed = "the history does not say what became of every asset"
	NoPageCame       Fixed = "no response was an HTML page"
)

// AssetFault is the way in which assets broke.
type AssetFault string

// The faults, as they are told.
const (
	OldAssetsGone       AssetFault = "the old page's assets are gone"
	PageBeforeAssets    AssetFault = "the new page came before its assets"
	AssetsBrokeInUse    AssetFault = "assets broke that the page still names"
	AssetsBrokenAtFirst AssetFault = "the page's assets were broken from the start"
)

// AssetBreak is the assets that have one fault.
type AssetBreak struct {
	Fault        AssetFault
	Assets       int64
	URL, Problem string // of the first
	First, Last  time.Duration
	Mended       bool // all of them worked afterwards
}

func (f AssetBreak) String() string {
	text := fmt.Sprintf("%s: %s gave %s", f.Fault, f.URL, f.Problem)
	if f.Assets > 1 {
		text += ", and " + count(f.Assets-1) + " more broke"
	}
	switch {
	case f.Mended && f.Last > f.First:
		return text + ", for at least " + span(f.Last-f.First)
	case f.Mended:
		return text + ", for a moment"
	default:
		return text + ", to the end"
	}
}

// AssetsBroken is what the gate on assets found.
type AssetsBroken struct {
	Broken, Of int64
	First      AssetBreak
}

func (f AssetsBroken) String() string {
	return fmt.Sprintf("%s of %s broke; %s (%s gave %s)",
		count(f.Broken), plural(f.Of, "asset"), f.First.Fault, f.First.URL, f.First.Problem)
}

// Next implements Actionable.
func (f AssetsBroken) Next() string {
	switch f.First.Fault {
	case OldAssetsGone:
		return "Keep the previous release's assets after a deploy: tabs that are open still ask for them."
	case PageBeforeAssets:
		return "Publish a release's assets, to every replica, before the page that names them."
	default:
		return "Check that the page names the files that the build made, and that every replica serves them."
	}
}

// AssetsHeld is said when no asset of any version of a page broke.
type AssetsHeld struct{ Assets int64 }

func (f AssetsHeld) String() string {
	return "every asset that a page named was there to the end (" + count(f.Assets) + ")"
}

// AssetsUnanswered is assets whose last fetch showed nothing.
type AssetsUnanswered struct {
	Assets       int64
	URL, Problem string // of one
}

func (f AssetsUnanswered) String() string {
	return fmt.Sprintf("%s could not be checked at the end (%s: %s)", plural(f.Assets, "asset"), f.URL, f.Problem)
}

// FetchesUnanswered is fetches of assets that found them neither good nor broken.
type FetchesUnanswered struct{ Fetches int64 }

func (f FetchesUnanswered) String() string {
	return plural(f.Fetches, "request") + " for assets failed without showing whether the asset was there"
}

// FetchesFailed is fetches of assets that got an error, or no response.
type FetchesFailed struct {
	Fetches      int64
	URL, Problem string // of the first
}

func (f FetchesFailed) String() string {
	return fmt.Sprintf("%s for assets failed (%s: %s)", plural(f.Fetches, "request"), f.URL, f.Problem)
}

// Next implements Actionable.
func (FetchesFailed) Next() string {
	return "Keep whatever serves the assets up through the deploy: a page whose script fails to load is broken."
}

// AssetsReplacedElsewhere is a page whose assets changed on an origin that may not be asked.
type AssetsReplacedElsewhere struct{ Origin string }

func (f AssetsReplacedElsewhere) String() string {
	return "a page's assets changed on " + f.Origin + ", where they were not fetched: allow it with --assets-from " +
		f.Origin
}

// TooManyAssets is pages that named more assets than are followed.
type TooManyAssets struct{ Limit int64 }

func (f TooManyAssets) String() string {
	return "the pages named more than the limit of " + plural(f.Limit, "asset") + ", and the rest were not fetched"
}

// PagesUnread is pages that could not be searched for assets.
type PagesUnread struct{ Pages int64 }

func (f PagesUnread) String() string {
	return fmt.Sprintf("%s could not be searched: above %d MiB, or in an unknown coding",
		plural(f.Pages, "page"), validate.MaxBody>>20)
}

// NoAssetNamed is pages that named no asset which could be fetched.
type NoAssetNamed struct{ OtherOrigins []string }

func (f NoAssetNamed) String() string {
	if len(f.OtherOrigins) == 0 {
		return "no page named a script, a stylesheet or a preload"
	}
	return "every asset is on another origin: allow it with --assets-from " + f.OtherOrigins[0]
}

// OtherOrigins is origins whose assets were not fetched.
type OtherOrigins struct{ Origins []string }

func (f OtherOrigins) String() string { return "the assets on " + human.Abridge(f.Origins, 3) }

// Flag implements Unchecked.
func (f OtherOrigins) Flag() string { return "--assets-from " + f.Origins[0] }
