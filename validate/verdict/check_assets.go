package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// assetChecker judges whether the assets of every version of a page could be
// fetched. Shards fetch the same assets, so it joins them by their keys.
type assetChecker struct {
	noChecks
	*run
	checked map[string]bool
	broken  map[string]history.Asset // what the shard that first found it broken knows
	doubted map[string]history.Asset // its last fetch showed nothing

	finals      int   // Asset events at a shard's end
	unanswered  int64 // fetches
	failed      int64 // those of them that would have failed a user
	firstFailed history.Asset
	lastFailed  history.Micros
	shards      int           // Pages events
	pages       history.Pages // their sum
}

func newAssetChecker(r *run) *assetChecker {
	return &assetChecker{
		run: r, checked: map[string]bool{}, broken: map[string]history.Asset{}, doubted: map[string]history.Asset{},
	}
}

func (c *assetChecker) mark(m *history.Mark) {
	switch event := m.Event.(type) {
	case *history.Asset:
		c.noteAsset(event)
	case *history.Pages:
		c.shards++
		c.pages.Read += event.Read
		c.pages.TooLarge += event.TooLarge
		c.pages.Assets += event.Assets
		c.pages.Limit = max(c.pages.Limit, event.Limit)
		c.pages.Replaced = max(c.pages.Replaced, event.Replaced)
		for _, origin := range event.OtherOrigins {
			c.pages.OtherOrigins = appendNew(c.pages.OtherOrigins, origin)
		}
	}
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
	c.finals++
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

func (c *assetChecker) implies() []gate.Gate { return []gate.Gate{gate.Zero(gate.AssetsBroken)} }

func (c *assetChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	if subject.Metric != gate.AssetsBroken {
		return m, false
	}
	m = measurement{value: int64(len(c.broken)), total: int64(len(c.checked)), doubt: c.doubt()}
	if breaks := c.breaks(); len(breaks) > 0 {
		m.found = finding.AssetsBroken{Broken: m.value, Of: m.total, First: breaks[0]}
	}
	return m, true
}

func (c *assetChecker) doubt() finding.Finding {
	switch {
	case c.shards < max(c.Merged, 1) || c.finals != c.pages.Assets:
		return finding.AssetsUnreported
	case c.pages.Limit > 0:
		return finding.TooManyAssets{Limit: int64(c.pages.Limit)}
	case c.pages.TooLarge > 0:
		return finding.PagesUnread{Pages: c.pages.TooLarge}
	case len(c.doubted) > 0:
		first := inOrder(c.doubted)[0]
		return finding.AssetsUnanswered{Assets: int64(len(c.doubted)), URL: first.URL, Problem: first.Doubt}
	case c.pages.Read == 0:
		return finding.NoPageCame
	case len(c.checked) == 0:
		return finding.NoAssetNamed{OtherOrigins: c.pages.OtherOrigins}
	case c.pages.Replaced != "" && c.Criteria.JudgesDeploy():
		return finding.AssetsReplacedElsewhere{Origin: c.pages.Replaced}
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

func faultOf(a history.Asset) finding.AssetFault {
	switch {
	case a.Dropped && a.WorkedBefore:
		return finding.OldAssetsGone
	case a.Added && (!a.WorkedBefore || a.WorkedAfter):
		return finding.PageBeforeAssets
	case a.WorkedBefore:
		return finding.AssetsBrokeInUse
	default:
		return finding.AssetsBrokenAtFirst
	}
}

// breaks groups the broken assets by their fault, in order of time.
func (c *assetChecker) breaks() (breaks []finding.AssetBreak) {
	for _, a := range inOrder(c.broken) {
		fault := faultOf(a)
		i := slices.IndexFunc(breaks, func(b finding.AssetBreak) bool { return b.Fault == fault })
		if i < 0 {
			i = len(breaks)
			breaks = append(breaks, finding.AssetBreak{
				Fault: fault, URL: a.URL, Problem: a.Problem, First: time.Duration(a.FirstBroken), Mended: true,
			})
		}
		b := &breaks[i]
		b.Assets++
		b.Last = max(b.Last, time.Duration(a.LastBroken))
		b.Mended = b.Mended && a.WorkedAfter
	}
	return breaks
}

func (c *assetChecker) judge(s *result.Summary) (j judgement) {
	s.Assets = &result.Assets{Checked: int64(len(c.checked)), Broken: int64(len(c.broken)), BrokenURLs: []string{}}
	for _, a := range inOrder(c.broken) {
		s.Assets.BrokenURLs = append(s.Assets.BrokenURLs, a.URL)
	}
	for _, b := range c.breaks() {
		j.tellHarm(b.First, b.Last, result.EventAsset, b)
	}
	if origins := c.pages.OtherOrigins; len(origins) > 0 {
		slices.Sort(origins)
		j.skip(finding.OtherOrigins{Origins: origins})
	}
	if c.failed > 0 {
		c.judgeFailed(&j)
	}
	if c.unanswered > c.failed {
		j.warn(finding.FetchesUnanswered{Fetches: c.unanswered - c.failed})
	}
	if len(c.broken) == 0 && c.failed == 0 && c.doubt() == nil {
		j.proved = append(j.proved, finding.AssetsHeld{Assets: s.Assets.Checked})
	}
	return j
}

// judgeFailed fails the run for fetches that got an error, unless a written gate
// allows for failures. If they lasted to the end, doubt still keeps it from passing.
func (c *assetChecker) judgeFailed(j *judgement) {
	first := c.firstFailed
	failed := finding.FetchesFailed{Fetches: c.failed, URL: first.URL, Problem: first.Failure}
	j.tellHarm(time.Duration(first.FirstFailed), time.Duration(c.lastFailed), result.EventAsset, failed)
	allowsFailures := func(g gate.Gate) bool {
		isAboutThem := countsFailures(g.Metric) || g.Metric == gate.Outage || g.Metric == gate.AssetsBroken
		return isAboutThem && g.Class == "" && g.Limit > 0 && (g.Percent || g.Holds(1))
	}
	if slices.ContainsFunc(c.gates, allowsFailures) {
		j.warn(failed)
		return
	}
	j.checks = append(j.checks, check{name: "asset_fetches", implied: true, result: result.Fail, found: failed})
}
