package export_test

import (
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestCSVAndTimelineColumns(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(2, time.Second).Change(time.Millisecond, time.Second,
		historytest.Fail(history.Unsent, history.Local, 0))
	want := `seq,id,class,due_ms,lag_ms,latency_ms,outcome,reason,status,reused,declared_bytes,` +
		`read_bytes,version,instance,conn_mode,warmup,retries,checks,checks_too_large,idle_closes,` +
		`idle_ms,dns_ms,connect_ms,tls_ms,first_byte_ms,detail,run_end,` +
		`cause,address,server,step,continues,write,resent,cache,stale,version_guessed
0,00000000-0000-4000-8000-000000000000,fast,0,0.08,0.9,ok,,200,true,100,100,v1,a,reuse,false,,length id version json,,0,1.234,,,,0.7,,,,,,0,false,false,false,,false,false
1,00000000-0000-4000-8000-000000000001,fast,500,,,unsent,local,,,,,,,reuse,false,,,,0,1.234,,,,0.7,"request 1: want ""this"", got that",complete at_us=1000000 requests=2,,,,0,false,false,false,,false,false
`
	if got := saved(t, newCSV, run.Play); got != want {
		t.Errorf("got\n%s", got)
	}

	var out strings.Builder
	timeline := export.NewTimeline(&out)
	a := verdict.New(verdict.Options{OnSecond: timeline.Second})
	run.Start.Load.Classes[1].Name = "=slow"
	_, _ = timeline.Start(run.Start), run.Play(a)
	want = `second,class,scheduled,ok,http,transport,invalid,unsent,p50_ms,p90_ms,p99_ms,max_ms
0,"'=slow",0,0,0,0,0,0,,,,
0,fast,2,1,0,0,0,1,0.9,0.9,0.9,0.9
`
	if _, err := a.Summary(); err != nil || out.String() != want {
		t.Errorf("%v, got\n%s", err, &out)
	}
}

func TestACSVGivesTheSameAnalysisInAnyOrder(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		run := historytest.Eventful(seed)
		rows := strings.SplitAfter(saved(t, newCSV, run.Play), "\n")
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(rows)-1, reflect.Swapper(rows[1:]))
		run.Start.Time = time.Time{} // a CSV has no clock times
		live, read := analysisOf(t, run.Play), analysisOf(t, reading(strings.Join(rows, "")))
		if live.Start = (history.Start{}); live.Classes["slow"].Counts.Scheduled == 0 {
			continue // a CSV cannot know of a class that had no request
		}
		if got, want := jsonOf(t, read), jsonOf(t, live); got != want {
			t.Fatalf("seed %d: got %s\nwant %s", seed, got, want)
		}
	}
}

func FuzzServerTextStaysText(f *testing.F) {
	for _, text := range []string{
		"=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1", "'=1", "'", "''", "a;=1",
		`a; "+1`, "a,=1", "\x1b[2Jred\u009b",
		"line\nbreak\r\n", "\u202eevil", `C:\new\u0041\`, `"`, "trailing\u00a0", "日本語",
		"NA", "\x00", "\ufffd", "\U000e0001",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > 500 {
			t.Skip()
		}
		run := historytest.Steady(1, time.Second).Change(0, time.Second,
			func(r *history.Record) { r.Version, r.Instance, r.Detail = text, text, text })
		file := saved(t, newCSV, run.Play)
		if strings.Count(file, "\n") != 2 || strings.ContainsFunc(file, func(r rune) bool {
			return r != '\n' &&
				!unicode.IsGraphic(r)
		}) {
			t.Errorf("a terminal would act on %q", file)
		}
		rows, err := csv.NewReader(strings.NewReader(file)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range strings.Split(strings.Join(rows[1], ";"), ";") {
			if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@") == 0 {
				t.Errorf("a spreadsheet would act on %q", cell)
			}
		}
		for _, format := range []func(io.Writer) history.Sink{newCSV, export.NewLog} {
			if got := kept(t, reading(saved(t, format, run.Play))).Records; !reflect.DeepEqual(got, run.Records) {
				t.Errorf("read back %+v", got)
			}
		}
	})
}

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	t.Parallel()
	const clean = "id,class,due_ms,latency_ms,outcome,status,reused\nr0,slow,0,3.125,ok,200,false\n" +
		"r1,slow,1250,3002.5,http,502,true\nr2,slow,2500,,unsent,,\n"
	want := kept(t, reading(clean))
	if r := want.Records; r[0].Latency != 3125*time.Microsecond || r[1].Due != 1250*time.Millisecond ||
		r[1].Seq != history.Unknown ||
		r[1].Retries != history.Unknown || r[1].Lag != history.Unknown ||
		*want.End != (history.End{At: 3750 * time.Millisecond, Scheduled: 3}) {
		t.Fatalf("%+v %+v", r, want.End)
	}
	for name, variant := range map[string]string{
		"UTF-16 with tabs": asUTF16(strings.NewReplacer(",", "\t", "\n", "\r\n").Replace(clean)),
		"title and blanks": "\ufeffLoad test\n,,\n" + strings.ReplaceAll(clean, "\n", "\n,,,,\n"),
		"gzip":             gzipped(clean),
		"semicolons":       strings.ReplaceAll(clean, ",", ";"),
		"decimal commas": strings.NewReplacer(",", ";", ".", ",", "1250", "1.250", "3002", "3.002", "2500",
			"2\u00a0500").Replace(clean),
		"thousands": strings.NewReplacer("1250", `"1,250"`, "3002.5", `"3,002.50"`).Replace(clean),
		"pandas": strings.NewReplacer("200", "200.0", "true", "True", "1250", "1.25e3", "3.125",
			"3.1249999999", ",,u", ",NaN,u").Replace(clean),
		"reordered": "Outcome,note,Latency MS,ID,Reused,Due_ms,STATUS,Class\nOK,x,3.125,r0,FALSE,0,200,slow\n" +
			" HTTP ,y,3002.5,r1,TRUE,1250,502,slow\nUnsent,z,,r2,,2500,,slow",
	} {
		var got keptRun
		if err := reading(variant)(&got); err != nil || !reflect.DeepEqual(got.run, want) {
			t.Errorf("%s: %v, %+v", name, err, got.run)
		}
	}
}

func TestABadCSVNamesLineAndValue(t *testing.T) {
	t.Parallel()
	const header = "id,class,due_ms,latency_ms,outcome,status\nr0,a,0,1,ok,200\n"
	for row, want := range map[string]string{
		`r1,a,"1,250",1,ok,200`:   `line 3: due_ms is "1,250": its mark may be`,
		`r1,a,0.5,"2,5",ok,200`:   `line 3: latency_ms is "2,5": other numbers`,
		`r1,a,1,2,5,ok,200`:       "line 3 has 7 cells",
		`r1,a,-1,1,ok,200`:        `due_ms is "-1": it is not a number`,
		`r1,a,1,5ms,ok,200`:       `latency_ms is "5ms"`,
		`r1,a,1,Inf,ok,200`:       `latency_ms is "Inf"`,
		`r1,a,1e300,1,ok,200`:     "too large",
		`r1,a,9000000000000,1,ok`: "over a century",
		`r1,a,,1,ok,200`:          "needs a due time",
		`r1,a,1,,transport,`:      "only an unsent request",
		`r1,a,1,1,failed,`:        `outcome is "failed": want ok`,
		`r1,a,1,1`:                `line 3: outcome is ""`,
		`r1,a,1,1,ok,200.5`:       "not a whole number",
		`r1,a,1,1,ok,2000`:        "not an HTTP status",
	} {
		wantReadError(t, want, header+row+"\n")
	}
	wantReadError(t, `line 2: latency_ms is "1.250"`, "id;class;due_ms;latency_ms;outcome\nr0;a;0;1.250;ok\n")
	wantReadError(t, "latency_ms", "id,class,due_ms,outcome\n")
	wantReadError(t, "file0 is not a log", header, sampleLog(t))

	rows := strings.SplitAfter(saved(t, newCSV, historytest.Steady(4, time.Second).Play), "\n")
	rows[2] = rows[2][:50] + "\n"
	wantReadError(t, "line 3", strings.Join(rows[:4], ""))
}

func TestRequestsAboveTheHeaderAreAnError(t *testing.T) {
	t.Parallel()
	const header, good = "id,class,due_ms,latency_ms,outcome,detail\n", "r0,a,0,1,ok,\n"
	for _, above := range []string{"r1,a,5,1,http,", "r1,a,5,,UNSENT", `r1,a,"1,250",1,failed,`,
		`r1,a,5,1,invalid,got "x"`, ",,,,ok"} {
		wantReadError(t, "line 3 is a request, but stands above the header on line 4",
			"A title\n\n"+above+"\n"+header+good)
	}
	wantReadError(t, "move its header back to the top", strings.Repeat(good, 10_000)+header)
	titles := "Load test, run 7,2026-01-02\nrps,20,30,40\n\"open\" quote\n"
	if run := kept(t, reading(titles+header+good)); len(run.Records) != 1 {
		t.Errorf("below titles, got %+v", run.Records)
	}
}

func TestLaterColumnsMeanNothingInAForeignCSV(t *testing.T) {
	t.Parallel()
	run := kept(t, reading("id,class,due_ms,latency_ms,outcome,cause,step,write\nr0,a,0,1,ok,a typo,login,12ms\n"))
	if r := run.Records[0]; r.Cause != "" || r.Step != 0 || r.Write {
		t.Errorf("got %+v", r)
	}
}

func TestACSVCannotPassARunThatWasJudgedOnMore(t *testing.T) {
	t.Parallel()
	marked := func(m history.Mark) func(*historytest.Run) {
		return func(run *historytest.Run) { run.Marks = append(run.Marks, m) }
	}
	for name, c := range map[string]struct {
		change func(*historytest.Run)
		passes bool
	}{
		"a poll":          {marked(history.Mark{Event: &history.VersionPoll{}}), false},
		"giving up":       {marked(history.Mark{Kind: history.GaveUp}), false},
		"a failed deploy": {func(run *historytest.Run) { run.Deploy(0, time.Millisecond, 1) }, false},
		"a journey":       {func(run *historytest.Run) { run.Records[3].Continues = true }, false},
		"a deploy":        {func(run *historytest.Run) { run.Deploy(0, time.Millisecond, 0) }, true},
		"an address":      {marked(history.Mark{Event: &history.Address{}}), true},
		"output":          {marked(history.Mark{Event: &history.OutputLine{}, Ignorable: true}), true},
	} {
		run := historytest.Steady(20, time.Second)
		c.change(run)
		s := analysisOf(t, reading(saved(t, newCSV, run.Play)))
		pointsToLog := strings.Contains(strings.Join(s.Why, "\n"), "judge the run's --log")
		if (s.Verdict == result.Pass) != c.passes || pointsToLog == c.passes {
			t.Errorf("%s: %s, %q", name, s.Verdict, s.Why)
		}
	}
}

func TestConvertingCannotMakeAPass(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, time.Second)
	log, rows := saved(t, export.NewLog, run.Play), saved(t, newCSV, run.Play)
	interrupted := historytest.Steady(20, time.Second)
	interrupted.End.Interrupted = true
	lines := strings.SplitAfter(rows, "\n")
	for name, c := range map[string]struct {
		file string
		want result.Verdict
	}{
		"a whole log":       {log, result.Pass},
		"a whole CSV":       {rows, result.Pass},
		"a foreign CSV":     {"id,class,due_ms,latency_ms,outcome\nr0,a,5,1,ok\nr1,a,0,1,ok\n", result.Pass},
		"a cut log":         {log[:len(log)/2], result.Inconclusive},
		"a cut CSV":         {strings.Join(lines[:10], ""), result.Inconclusive},
		"a filtered CSV":    {lines[0] + strings.Join(lines[10:], ""), result.Inconclusive},
		"an interrupted":    {saved(t, export.NewLog, interrupted.Play), result.Inconclusive},
		"one shard's log":   {saved(t, export.NewLog, run.Shard(0, 2).Play), result.Inconclusive},
		"one shard's CSV":   {saved(t, newCSV, run.Shard(0, 2).Play), result.Inconclusive},
		"a header, no rows": {lines[0], result.Inconclusive},
	} {
		for _, format := range []func(io.Writer) history.Sink{export.NewLog, newCSV, newCSV,
			export.NewLog, export.NewLog} {
			if s := analysisOf(t, reading(c.file)); s.Verdict != c.want {
				t.Errorf("%s: %s, %q, from\n%s", name, s.Verdict, s.Why, c.file)
			}
			c.file = saved(t, format, reading(c.file))
		}
	}
}

// passedCSV is the CSV of a run that is taken to have passed.
type passedCSV struct{ *export.CSV }

func newCSV(w io.Writer) history.Sink { return passedCSV{export.NewCSV(w)} }

func (c passedCSV) End(end history.End) error {
	return errors.Join(c.CSV.End(end), c.Conclude(&result.Summary{Verdict: result.Pass}))
}
