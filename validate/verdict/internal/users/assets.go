package users

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type assetChecker struct {
	check.Base
	*timeline.Timeline
	events []history.Asset // sorted out once it is known when the deploy began
	assetTally
	shards int           // Pages events
	pages  history.Pages // their sum
}

// assetTally is what became of the assets, by their keys.
type assetTally struct {
	checked map[string]bool
	broken  map[string]history.Asset // what the shard that first found it broken knows
	doubted map[string]history.Asset // its last fetch showed nothing
	// These never worked, and do not count against the run.
	brokenBefore map[string]history.Asset // a page needs it, and the deploy found it so
	neverThere   map[string]history.Asset // it is lazy, and may be a wrong guess
	askedLate    map[string]history.Asset // likewise, but the deploy may have deleted it first

	finals      int // Asset events at a shard's end
	fetches     int64
	unanswered  int64 // of those
	failed      int64 // those of them that would have failed a user
	firstFailed history.Asset
	lastFailed  history.Micros
}

// NewAssetChecker returns a checker that judges whether the assets of every version of a page could be
// fetched. Shards fetch the same assets, so it joins them by their keys.
func NewAssetChecker(t *timeline.Timeline) check.Checker {
	return &assetChecker{Timeline: t}
}

func (c *assetChecker) AddMark(m *history.Mark) {
	switch event := m.Event.(type) {
	case *history.Asset:
		c.events = append(c.events, *event)
	case *history.Pages:
		c.shards++
		c.pages.Read += event.Read
		c.pages.TooLarge += event.TooLarge
		c.pages.Assets += event.Assets
		c.pages.Limit = max(c.pages.Limit, event.Limit)
		c.pages.LazyLimit = max(c.pages.LazyLimit, event.LazyLimit)
		for _, file := range event.Unfollowed {
			c.pages.Unfollowed = timeline.AppendNew(c.pages.Unfollowed, file)
		}
		c.pages.Replaced = max(c.pages.Replaced, event.Replaced)
		for _, origin := range event.OtherOrigins {
			c.pages.OtherOrigins = timeline.AppendNew(c.pages.OtherOrigins, origin)
		}
	}
}

// tally sorts out the events so far.
func (c *assetChecker) tally() {
	byKey := func() map[string]history.Asset { return map[string]history.Asset{} }
	c.assetTally = assetTally{
		checked: map[string]bool{}, broken: byKey(), doubted: byKey(),
		brokenBefore: byKey(), neverThere: byKey(), askedLate: byKey(),
	}
	for i := range c.events {
		a := &c.events[i]
		if a.Final {
			c.finals++
		}
		if excused := c.excuse(a); excused == nil {
			c.noteAsset(a)
		} else if a.Good == 0 {
			excused[a.Key] = *a
		} else {
			c.checked[a.Key] = true
		}
	}
	for key := range c.checked { // it worked later, or for another shard
		delete(c.brokenBefore, key)
		delete(c.neverThere, key)
	}
}

// excuse returns where an asset belongs whose trouble is not the deploy's fault, or nil.
func (c *assetChecker) excuse(a *history.Asset) map[string]history.Asset {
	firstTrouble := time.Duration(a.FirstBroken)
	if a.Broken == 0 {
		firstTrouble = time.Duration(a.FirstFailed)
	}
	deployBegan := c.deployBegan()
	sinceDeploy := deployBegan > 0 && firstTrouble >= deployBegan
	wasMended := !a.WorkedBefore && a.WorkedAfter
	isWritten := func(g gate.Gate) bool { return g.Metric == gate.AssetsBroken }
	switch {
	case a.Good > 0 && (!wasMended || a.Added || sinceDeploy):
		return nil
	case a.Lazy && time.Duration(a.Since) < deployBegan && sinceDeploy && !a.Added:
		return c.askedLate
	case a.Lazy:
		return c.neverThere
	case a.Broken > 0 && firstTrouble < deployBegan && !a.Added && !slices.ContainsFunc(c.Gates, isWritten):
		return c.brokenBefore
	default:
		return nil
	}
}

// deployBegan is zero if nothing dates a deploy.
func (c *assetChecker) deployBegan() time.Duration {
	if c.Deploy == nil && (!c.Criteria.JudgesDeploy() || c.Switches.Count == 0) {
		return 0
	}
	return c.BaselineEnd(0)
}

func (c *assetChecker) noteAsset(a *history.Asset) {
	if a.Good+a.Broken > 0 {
		c.checked[a.Key] = true
	}
	if earlier, known := c.broken[a.Key]; a.Broken > 0 && (!known || a.FirstBroken <= earlier.FirstBroken) {
		c.broken[a.Key] = *a
	}
	if !a.Final {
		return
	}
	c.fetches += a.Good + a.Broken + a.Unanswered
	c.unanswered += a.Unanswered
	if a.Failed > 0 && (c.failed == 0 || a.FirstFailed < c.firstFailed.FirstFailed) {
		c.firstFailed = *a
	}
	c.failed += a.Failed
	c.lastFailed = max(c.lastFailed, a.LastFailed)
	if a.Doubt != "" && a.Broken == 0 {
		c.doubted[a.Key] = *a
	}
}

func (c *assetChecker) ImpliedGates() []gate.Gate { return []gate.Gate{gate.Zero(gate.AssetsBroken)} }

func (c *assetChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	if subject.Metric != gate.AssetsBroken {
		return m, false
	}
	c.tally()
	m = check.Measurement{Value: int64(len(c.broken)), Total: int64(len(c.checked)), Doubt: c.doubt()}
	if breaks := c.breaks(); len(breaks) > 0 {
		b := breaks[0]
		m.Finding = check.Findingf(b.fault.kind, "%v of %v broke; %v (%v gave %v)",
			m.Value, human.Plural(m.Total, "asset"), b.fault.text, b.first.URL, b.first.Problem).WithNext(b.fault.next)
	}
	return m, true
}

// doubt says why an asset may have broken unseen, if one may.
func (c *assetChecker) doubt() *result.Finding {
	switch {
	case c.shards < max(c.Merged, 1) || c.finals != c.pages.Assets:
		return check.Findingf("assets_unreported", "the history does not say what became of every asset")
	case c.pages.Limit > 0:
		return check.Findingf("too_many_assets",
			"the pages named more than the limit of %v, and the rest were not fetched",
			human.Plural(c.pages.Limit, "asset"))
	case c.pages.TooLarge > 0:
		return check.Findingf("pages_unread",
			"%v could not be searched: above %v MiB, too deep, or in an unknown coding",
			human.Plural(c.pages.TooLarge, "page"), validate.MaxBody>>20)
	case len(c.doubted) > 0:
		first := inOrder(c.doubted)[0]
		return check.Findingf("assets_unanswered", "%v could not be checked at the end (%v: %v)",
			human.Plural(len(c.doubted), "asset"), first.URL, first.Doubt)
	case len(c.askedLate) > 0:
		return check.Findingf("assets_asked_late",
			"the deploy began before %v had been fetched, so it may have deleted them (%v)",
			human.Plural(len(c.askedLate), "lazy asset"), firstProblem(c.askedLate)).
			WithNext("Give a later --deploy-at: assets are found at up to 100 a second.")
	case len(c.checked) == 0 && len(c.brokenBefore) > 0:
		return check.Findingf("assets_broken_before", "no asset worked, even before the deploy (%v)",
			firstProblem(c.brokenBefore))
	case c.pages.Read == 0:
		return check.Findingf("no_page", "no response was an HTML page")
	case len(c.checked) == 0 && len(c.pages.OtherOrigins) == 0:
		return check.Findingf("no_assets", "no page named a script, a stylesheet or a preload")
	case len(c.checked) == 0:
		return check.Findingf("assets_elsewhere", "every asset is on another origin: allow it with --assets-from %v",
			c.pages.OtherOrigins[0])
	case c.pages.Replaced != "" && c.Criteria.JudgesDeploy():
		return check.Findingf("assets_elsewhere",
			"a page's assets changed on %v, where they were not fetched: allow it with --assets-from %[1]v",
			c.pages.Replaced)
	default:
		return nil
	}
}

// inOrder sorts assets by when they broke.
func inOrder(assets map[string]history.Asset) []history.Asset {
	return slices.SortedFunc(maps.Values(assets), func(a, b history.Asset) int {
		return cmp.Or(cmp.Compare(a.FirstBroken, b.FirstBroken), cmp.Compare(a.URL, b.URL), cmp.Compare(a.Key, b.Key))
	})
}

func firstProblem(assets map[string]history.Asset) string {
	first := inOrder(assets)[0]
	return first.URL + " gave " + cmp.Or(first.Problem, first.Failure, first.Doubt, "a redirect to another origin")
}

// assetFault is a way in which assets break, and its remedy.
type assetFault struct {
	kind       result.Kind
	text, next string
}

func faultOf(a history.Asset) assetFault {
	const checkTheBuild = "Check that the page names the files that the build made, and that every replica serves them."
	switch {
	case a.Refusal == history.WrongContent:
		return assetFault{"asset_changed", "an asset is not what its page's integrity says",
			"Give an asset a new name whenever its content changes, such as one with a hash of it."}
	case a.Refusal == history.WrongType:
		return assetFault{"asset_type", "assets have the wrong type",
			"Serve scripts, .mjs too, as text/javascript, and stylesheets as text/css."}
	case a.Refusal == history.NoCORS:
		return assetFault{"asset_cors", "assets on another origin lack CORS",
			"Have that origin send Access-Control-Allow-Origin. If users know the page by another origin, " +
				"give it with -H 'Origin: …'."}
	case a.Dropped && a.WorkedBefore:
		return assetFault{"old_assets_gone", "the old page's assets are gone",
			"Keep the previous release's assets after a deploy: tabs that are open still ask for them."}
	case a.Added && (!a.WorkedBefore || a.WorkedAfter):
		return assetFault{"page_before_assets", "the new page came before its assets",
			"Publish a release's assets, to every replica, before the page that names them."}
	case a.WorkedBefore:
		return assetFault{"assets_broke", "assets broke that the page still names", checkTheBuild}
	default:
		return assetFault{"assets_broken_at_start", "the page's assets were broken from the start", checkTheBuild}
	}
}

// assetBreak is the assets that have one fault.
type assetBreak struct {
	fault      assetFault
	first      history.Asset
	assets     int64
	began, end time.Duration
	recovered  bool // all of them worked afterwards
}

func (b assetBreak) String() string {
	text := b.fault.text + ": " + b.first.URL + " gave " + b.first.Problem
	if b.assets > 1 {
		text += human.Sprintf(", and %v more broke", b.assets-1)
	}
	switch {
	case !b.recovered:
		return text + ", to the end"
	case b.end > b.began:
		return text + ", for at least " + human.Duration(b.end-b.began)
	default:
		return text + ", for a moment"
	}
}

// breaks groups the broken assets by their fault, in order of time.
func (c *assetChecker) breaks() (breaks []assetBreak) {
	for _, a := range inOrder(c.broken) {
		fault := faultOf(a)
		i := slices.IndexFunc(breaks, func(b assetBreak) bool { return b.fault == fault })
		if i < 0 {
			i = len(breaks)
			breaks = append(breaks, assetBreak{
				fault: fault, first: a, began: time.Duration(a.FirstBroken), recovered: true,
			})
		}
		b := &breaks[i]
		b.assets++
		b.end = max(b.end, time.Duration(a.LastBroken))
		b.recovered = b.recovered && a.WorkedAfter
	}
	return breaks
}

func (c *assetChecker) Judge(s *result.Summary, j *check.Judgement) {
	c.tally()
	s.Assets = &result.Assets{Checked: int64(len(c.checked)), Broken: int64(len(c.broken)), BrokenURLs: []string{}}
	for _, a := range inOrder(c.broken) {
		s.Assets.BrokenURLs = append(s.Assets.BrokenURLs, a.URL)
	}
	for _, b := range c.breaks() {
		j.AddHarm(b.began, b.end, result.EventAsset, b.String())
	}
	if origins := c.pages.OtherOrigins; len(origins) > 0 {
		slices.Sort(origins)
		j.AddUnchecked("assets_elsewhere", "the assets on "+human.Abridge(origins, 3), "--assets-from "+origins[0])
	}
	c.judgeUnknown(j)
	if c.failed > 0 {
		c.judgeFailed(j)
	}
	if c.unanswered > c.failed {
		j.AddWarning(check.Findingf("asset_fetches_unanswered",
			"%v for assets failed without showing whether the asset was there",
			human.Plural(c.unanswered-c.failed, "request")))
	}
	if len(c.broken) == 0 && c.failed == 0 && c.doubt() == nil {
		which := "that a page named or may load"
		if len(c.brokenBefore)+len(c.neverThere) > 0 {
			which = "that had worked"
		}
		j.AddProved(check.Findingf("assets_kept", "every asset %v was there to the end (%v)", which, s.Assets.Checked))
	}
}

// judgeUnknown says what was left out of the count.
func (c *assetChecker) judgeUnknown(j *check.Judgement) {
	if n := len(c.brokenBefore); n > 0 && len(c.checked) > 0 {
		j.AddWarning(check.Findingf("assets_broken_before", "%v did not work before the deploy either (%v)",
			human.Plural(n, "asset"), firstProblem(c.brokenBefore)))
	}
	added := maps.Clone(c.neverThere)
	maps.DeleteFunc(added, func(_ string, a history.Asset) bool { return !a.Added })
	if len(added) > 0 {
		j.AddWarning(check.Findingf("lazy_assets_missing", "the new version seems to load %v that never worked (%v)",
			human.Plural(len(added), "file"), firstProblem(added)))
	} else if n := len(c.neverThere); n > 0 {
		j.AddUnchecked("lazy_assets_missing", human.Sprintf("%v that the page may load, which never worked (%v)",
			human.Plural(n, "file"), firstProblem(c.neverThere)), "")
	}
	if files := c.pages.Unfollowed; len(files) > 0 {
		slices.Sort(files)
		j.AddUnchecked("assets_unfollowed", "what some files load: "+human.Abridge(files, 2), "")
	}
	if limit := c.pages.LazyLimit; limit > 0 {
		j.AddUnchecked("too_many_lazy_assets", human.Sprintf("lazy assets past the limit of %v", limit), "")
	}
}

// judgeFailed fails the run for fetches that got an error, unless a written gate
// allows for failures. If they lasted to the end, doubt still keeps it from passing.
func (c *assetChecker) judgeFailed(j *check.Judgement) {
	first := c.firstFailed
	failed := check.Findingf("asset_fetches_failed", "%v for assets failed (%v: %v)",
		human.Plural(c.failed, "request"), first.URL, first.Failure).
		WithNext("Keep whatever serves the assets up through the deploy: a page whose script fails to load is broken.")
	if c.Failures().Allows(c.failed, c.fetches) {
		j.AddWarning(check.Findingf(failed.Kind, "%v, which the service's usual errors explain", failed.Text))
		return
	}
	j.AddHarm(time.Duration(first.FirstFailed), time.Duration(c.lastFailed), result.EventAsset, failed.Text)
	allowsFailures := func(g gate.Gate) bool {
		isAboutThem := g.Metric.CountsFailures() || g.Metric == gate.Outage || g.Metric == gate.AssetsBroken
		return isAboutThem && g.Class == "" && g.Limit > 0 && (g.Percent || g.Holds(1))
	}
	if slices.ContainsFunc(c.Gates, allowsFailures) {
		j.AddWarning(failed)
		return
	}
	j.AddCheck(check.Condition{Name: "asset_fetches", Implied: true, Verdict: result.Fail, Finding: failed})
}
