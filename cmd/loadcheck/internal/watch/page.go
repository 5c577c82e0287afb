package watch

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const timeFormat = "2006-01-02 15:04:05"

// DemoNotice is for a watch that was given no target.
const DemoNotice = "This is a demo: it watches the built-in backend, which deploys itself now and then."

// view is the journal at one instant. Its lists have the newest first.
type view struct {
	loadcheck.Status
	deploys   []deploy
	incidents []incident
	unsaved   error
	demo      bool
}

func (j *Journal) view() view {
	j.mu.Lock()
	defer j.mu.Unlock()
	v := view{
		Status: j.status, unsaved: j.unsaved, demo: j.config.Demo,
		deploys: append([]deploy{}, j.store.deploys...), incidents: slices.Clone(j.store.incidents),
	}
	slices.Reverse(v.deploys)
	slices.Reverse(v.incidents)
	return v
}

func (j *Journal) servePage(w http.ResponseWriter, r *http.Request) {
	p := j.view().report()
	content, _ := json.Marshal(p) // it has only text and finite numbers
	p.Revision = strconv.FormatUint(xxhash.Sum64(content), 16)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set(page.RevisionHeader, p.Revision)
	if r.Method != http.MethodHead {
		_ = page.Write(w, p) // the client is the one to notice
	}
}

func (v view) report() *report.Report {
	p := &report.Report{
		Subject: "Watching " + cmp.Or(v.Target, "the service"), Footer: "Made by loadcheck " + buildinfo.Version(),
	}
	p.Verdict, p.Headline = v.state()
	if v.demo {
		p.Notice = DemoNotice
	}
	if v.unsaved != nil {
		p.Warnings = append(p.Warnings, "The latest results could not be saved: "+v.unsaved.Error())
	}
	judged := slices.DeleteFunc(slices.Clone(v.deploys), func(d deploy) bool { return d.Verdict == running })
	if len(judged) > 0 {
		p.Reasons = []string{human.Sprintf("The last verdict, on %v, was %v.", judged[0].change(), judged[0].Verdict)}
	}
	const screenful = 20
	p.Tiles, p.Index = trendTiles(judged), len(v.deploys) > screenful
	p.Add(
		report.Section{
			Title: "Deploys", Anchor: "deploys", Note: "The newest first. Times are in UTC.",
			Blocks: []report.Block{v.deployTable()},
		},
		report.Section{
			Title: "Incidents", Anchor: "incidents",
			Note:   "Trouble with no sign of a deploy. No deploy is blamed for it, or judged against it.",
			Blocks: []report.Block{v.incidentTable()},
		},
		report.Section{
			Title: "Over time", Anchor: "trends", Note: "The newest first.",
			Blocks: []report.Block{trendCharts(judged)},
		},
	)
	return p
}

// state says how the service is now. It has no running counts, since the page reloads at each change.
func (v view) state() (report.Cell, string) {
	var since string
	if v.Trouble != nil {
		since = v.Trouble.Began.UTC().Format(timeFormat) + " UTC"
	}
	switch {
	case v.Paused != "":
		return report.Cell{Text: "PAUSED", Tone: report.Warn}, "No load is being sent: " + v.Paused
	case len(v.deploys) > 0 && v.deploys[0].Verdict == running:
		return report.Cell{Text: "DEPLOYING", Tone: report.Quiet}, "A deploy is being judged: " + v.deploys[0].change()
	case v.Trouble != nil && v.OfDeploy:
		return report.Cell{Text: "TROUBLE", Tone: report.Bad}, "The service has been in trouble since the last deploy"
	case v.Trouble != nil:
		return report.Cell{Text: "TROUBLE", Tone: report.Bad},
			"An incident began at " + since + ", with no sign of a deploy so far"
	case v.Failing:
		return report.Cell{Text: "FAILING", Tone: report.Bad}, "Requests keep failing, as they have for a while"
	case v.Blind:
		return report.Cell{Text: "BLIND", Tone: report.Warn}, loadcheck.BlindAdvice
	case !v.Answers:
		return report.Cell{Text: "STARTING", Tone: report.Quiet}, "The service has not answered yet"
	default:
		return report.Cell{Text: "STEADY", Tone: report.Good}, answering(v.Status)
	}
}

func answering(s loadcheck.Status) string {
	if len(s.Versions) > 1 {
		return human.Abridge(s.Versions, 3) + " are answering"
	}
	return cmp.Or(human.List(s.Versions), "the service") + " is answering"
}

func (v view) deployTable() report.Block {
	if len(v.deploys) == 0 {
		return report.List{Items: report.Cells(report.Quiet, "No deploy has been noticed yet.")}
	}
	table := report.Table{Columns: []report.Column{
		{Name: "deploy", Words: true}, {Name: "verdict", Words: true},
		{Name: "what happened", Words: true}, {Name: "began"},
	}}
	for _, d := range v.deploys {
		verdict := report.Verdict(d.Verdict)
		if d.Verdict == running {
			verdict.Tone = report.Quiet
		}
		table.Rows = append(table.Rows, []report.Cell{
			{Text: d.change(), Href: d.Report}, verdict, {Text: d.Headline}, {Text: d.StartTime.Format(timeFormat)},
		})
	}
	return table
}

func (v view) incidentTable() report.Table {
	table := report.Table{Columns: []report.Column{
		{Name: "what happened", Words: true}, {Name: "lasted"}, {Name: "began"},
	}}
	for _, i := range v.incidents {
		lasted := human.Duration(i.EndTime.Sub(i.StartTime).Round(time.Millisecond))
		table.Rows = append(table.Rows, report.Cells(report.Plain, i.What, lasted, i.StartTime.Format(timeFormat)))
	}
	return table
}

func countOf(deploys []deploy, verdict result.Verdict) (n int) {
	for _, d := range deploys {
		if d.Verdict == verdict {
			n++
		}
	}
	return n
}
