package report_test

import (
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/junit"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// wantEverywhere draws a run in every format, and looks for texts in each,
// however they were wrapped or set.
func wantEverywhere(t *testing.T, s *result.Summary, texts ...string) {
	t.Helper()
	r := report.Run(s, nil)
	formats := map[string]func(io.Writer) error{
		"terminal": func(w io.Writer) error { return terminal.Summary(w, s, true) },
		"page":     func(w io.Writer) error { return page.Write(w, r) },
		"Markdown": func(w io.Writer) error { return markdown.Write(w, r) },
		"JUnit":    func(w io.Writer) error { return junit.Write(w, r) },
	}
	bare := strings.NewReplacer(" ", "", "\n", "", "`", "", "*", "", "|", "", "│", "").Replace
	for format, write := range formats {
		var out strings.Builder
		if err := write(&out); err != nil {
			t.Fatal(err)
		}
		shown := html.UnescapeString(out.String())
		if format == "page" {
			document := reporttest.Parse(t, []byte(out.String()))
			shown = document.Texts("header")[0] + document.Texts("main")[0]
		}
		for _, text := range texts {
			if text == "" || !strings.Contains(bare(shown), bare(text)) {
				t.Fatalf("the %s lacks %q:\n%.6000s", format, text, shown)
			}
		}
	}
}

// blocksOf returns the blocks of one type that a report has at a size.
func blocksOf[B report.Block](r *report.Report, size report.Size) []B {
	var found []B
	for _, section := range r.At(size).Sections {
		for _, block := range section.Blocks {
			if b, ok := block.(B); ok {
				found = append(found, b)
			}
		}
	}
	return found
}

func TestEveryFormatSaysWhatHappenedAndWhereToLook(t *testing.T) {
	t.Parallel()
	run := reporttest.Recreate()
	run.Start.Criteria.Follows = []string{"tail -F error.log"}
	run.Print(19990*time.Millisecond, 0, "stopping web")
	run.Print(19995*time.Millisecond, 1, "noise")
	run.Print(19996*time.Millisecond, 1, "more noise")
	run.Print(40*time.Second, 1, "no upstream for "+run.Records[420].ID)
	s, _ := run.Analyze(t)
	wantEverywhere(t, s,
		"502 for 4 s from the moment the deploy began", s.Failures[0].Advice,
		s.Proved[0], s.NotChecked[0].What, s.NotChecked[0].Flag,
		"from the deploy's start, 2026-03-01T12:00:20.250Z", "12:00:22.250Z",
		"+1.00 s (2026-03-01T12:00:21.251Z)", run.Records[420].ID,
		"12:00:20.240Z [deploy] stopping web", "[tail] no upstream for",
		"v1 400 0", "v2 720 0",
	)
}

func TestEveryFormatListsEveryOutage(t *testing.T) {
	t.Parallel()
	s, _ := reporttest.EightOutages().Analyze(t)
	var rows []string
	for i := range 8 {
		rows = append(rows, fmt.Sprint("ms 4 1 502 step ", i))
	}
	wantEverywhere(t, s, append(rows, "12:00:34.250Z 250 ms")...)
}

func TestEveryFormatCountsWhatUsersKept(t *testing.T) {
	t.Parallel()
	s, _ := reporttest.Clean().Analyze(t)
	s.Sessions = &result.Sessions{Users: 5, Lost: 4}
	s.Journeys = &result.Journeys{Started: 70, Completed: 63}
	s.Writes = &result.Writes{Acknowledged: 80, Kept: 45, Lost: 33, Unknown: 2, LostIDs: []string{"order-7"}}
	s.Assets = &result.Assets{Checked: 3, Broken: 1, BrokenURLs: []string{"/app-1.js"}}
	s.Streams = &result.Streams{
		Wanted: 10, Opened: 20, Cut: 10, Messages: 400, Missed: new(int64(6)), Repeated: new(int64(0)),
		Problems: []result.StreamProblem{{How: history.StreamCut, Count: 10, Detail: "no close frame"}},
	}
	wantEverywhere(t, s, "5 users · 4 lost", "63 completed", "45 kept · 33 lost", "duplicates not checked",
		"2 could not be read back", "order-7", "/app-1.js", "10 cut", "6 missed", "10 streams cut", "no close frame")
}

func TestARunOfStreamsAloneDrawsNoRequests(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Records = nil
	run.Start.Load = history.Load{Duration: time.Minute}
	run.Start.Load.Streams = []history.StreamTarget{{URL: "ws://shop.test", Count: 1}}
	run.Add(0, &history.StreamOpened{})
	run.Add(time.Minute, &history.StreamEnded{How: history.StreamHeld, Lasted: history.Micros(time.Minute)})
	r := report.Run(run.Analyze(t))
	charts := blocksOf[report.Charts](r, report.Page)
	if len(charts) != 1 || len(charts[0]) != 1 || charts[0][0].Title != "Streams" {
		t.Errorf("the charts are %v", charts)
	}
	if r.Subject != "1 stream to ws://shop.test for 60 s" {
		t.Errorf("the subject is %q", r.Subject)
	}
}

func TestTheGravestCauseComesFirst(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Records[0].Address = "10.0.0.1:80"
	causes := []history.Cause{history.IdleClose, history.IdleClose, history.IdleClose, history.Race, history.Race}
	for i, cause := range append(causes, history.InFlight) {
		r := &run.Records[600+i]
		reporttest.Drop(r, history.StaleConn, cause)
		r.Conn, r.Address = history.ReusedConn, "10.0.0.2:80"
	}
	s, _ := run.Analyze(t)
	problems := blocksOf[report.Problems](report.Run(s, nil), report.Screen)[0]
	for i, want := range []string{"cut off in flight", "closed as the request went out", "closed while idle"} {
		if title := problems[i].Title.Text; !strings.HasSuffix(title, want) || !strings.Contains(title, "10.0.0.2:80") {
			t.Errorf("group %d is %q", i, title)
		}
	}
	wantEverywhere(t, s, "a simple one would have lost 6", "looks before it writes, 3")
}

func TestALongRunReadsInHoursAndNamesAnotherDay(t *testing.T) {
	t.Parallel()
	s, _ := reporttest.Recreate().Analyze(t)
	after := func(d time.Duration) result.Event {
		return result.Event{At: s.Deploy.Start + result.Millis(d), Kind: result.EventVersion, Text: "later"}
	}
	s.Story = append(s.Story, after(185*time.Second), after(13*time.Hour+65*time.Second))
	wantEverywhere(t, s, "+3 min 5 s", "12:03:25.250Z", "+13 h 1 min 5 s", "2026-03-02T01:01:25.250Z")
}

func TestAHistoryWithoutAClockShowsNone(t *testing.T) {
	t.Parallel()
	run := reporttest.Recreate()
	run.Start.Time = time.Time{}
	s, _ := run.Analyze(t)
	if text := terminal.PlainText(report.Run(s, nil)); strings.Contains(text, "0001-") || strings.Contains(text, "()") {
		t.Errorf("got:\n%s", text)
	}
}

func TestWhateverIsCutShortSaysSo(t *testing.T) {
	t.Parallel()
	lines := slices.Repeat([]string{"line"}, 500)
	var r report.Report
	r.Add(report.Section{Blocks: []report.Block{
		report.Table{Columns: []report.Column{{}}, Rows: slices.Repeat([][]report.Cell{{{Text: "row"}}}, 500)},
		report.Listing{Title: "Output", Lines: lines},
		report.IDs{IDs: lines, Total: 700},
	}})
	text := terminal.PlainText(&r)
	for _, want := range []string{"and 400 more rows", "Output (the last 20 of 500 lines)", "line and 695 more"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if rows := blocksOf[report.Table](&r, report.Page)[0].Rows; len(rows) != 500 {
		t.Errorf("the page has %d rows", len(rows))
	}
}

func TestLongNamesKeepThePartThatDiffers(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		stem := []rune(strings.Repeat("/api/購入/orders", 5))
		places := random.Perm(len(stem))[:2]
		var names []string
		for _, letters := range []string{"AA", "AB", "BA", "BB"} {
			stem[places[0]], stem[places[1]] = rune(letters[0]), rune(letters[1])
			names = append(names, string(stem))
		}
		width := 9 + random.IntN(24)
		seen := map[string]bool{}
		for _, name := range names {
			short := report.Abbreviate(name, names, width)
			if seen[short] || uniseg.StringWidth(short) > width || !strings.Contains(short, "…") {
				t.Fatalf("at width %d, %q of %q became %q", width, name, names, short)
			}
			seen[short] = true
		}
	}
}
