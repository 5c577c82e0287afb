package executions

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func uuidOf(n int) string { return fmt.Sprintf("%08x-1c2d-4e5f-8a9b-%012x", uint32(n)*2654435761, n) }

func logsOf(texts []string, matches ...string) Logs {
	logs := Logs{Matches: matches, Open: func(name string) (io.ReadCloser, error) {
		i, _ := strconv.Atoi(name)
		return io.NopCloser(strings.NewReader(texts[i])), nil
	}}
	for i := range texts {
		logs.Names = append(logs.Names, strconv.Itoa(i))
	}
	return logs
}

func count(t *testing.T, ids []string, logs Logs) Result {
	t.Helper()
	var c Counter
	defer c.Close()
	for _, id := range ids {
		if err := c.Add(id, 0, true); err != nil {
			t.Fatal(err)
		}
	}
	r, err := c.Count(logs)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestFindsWhatRanTwice(t *testing.T) {
	a, b := uuidOf(1), uuidOf(2)
	for name, c := range map[string]struct {
		ids  []string
		logs Logs
		want []string
	}{
		"two logs":          {[]string{a, b}, logsOf([]string{`{"id":"` + a + `"}` + "\n" + b, "GET / id=" + a + "\r\n"}), []string{a}},
		"twice on one line": {[]string{a, b}, logsOf([]string{a + " " + a + "\n" + b}), nil},
		"glued to text":     {[]string{a, b}, logsOf([]string{"\x1b[32m" + a + "\n%22" + a + "ab\nreq-" + b}), []string{a}},
		"prefix of another": {[]string{"r1", "r17", "r2"}, logsOf([]string{"r1\nr17 user1\nid=r17,\nr2 r1x\nerr2"}), []string{"r17"}},
		"with punctuation":  {[]string{"a-1", "a-1-2", "b/=x"}, logsOf([]string{"a-1\na-1-2\n[b/=x]\nb/=x."}), []string{"b/=x"}},
		"matches":           {[]string{a, b}, logsOf([]string{"start " + a + "\nend " + a + "\n" + b + " begin\nstart " + b}, "start", "begin"), []string{b}},
		"lines end in CR":   {[]string{a, b}, logsOf([]string{a + "\r" + b + "\r" + a + "\r"}), []string{a}},
		"gzip":              {[]string{a, b}, logsOf([]string{gzipped(a+"\n") + gzipped(b+"\n"+b)}), []string{b}},
		"UTF-16":            {[]string{"x", "y"}, logsOf([]string{"\xff\xfex\x00\n\x00y\x00\n\x00y\x00"}), []string{"y"}},
		"an id used twice":  {[]string{a, a, b}, logsOf([]string{a + "\n" + a + "\n" + b}), nil},
	} {
		if r := count(t, c.ids, c.logs); !r.Known || r.Note != "" || !slices.Equal(r.IDs, c.want) || r.Total != int64(len(c.want)) {
			t.Errorf("%s: got %+v, want %q", name, r, c.want)
		}
	}
}

func TestLearnsWhatOneExecutionWrites(t *testing.T) {
	const start, end, warning = "INFO start id=%s\n", "INFO done id=%s status=200\n", "WARN slow query id=%s\n"
	const onGreen = "INFO start id=%s green\n"
	for name, c := range map[string]struct {
		usual, odd []string // the lines of a request
		odds       int      // how many of 40 requests have the odd ones
		twice      int64
		doubt      bool
	}{
		"two lines each":                   {[]string{start, end}, nil, 0, 0, false},
		"two lines each, some began again": {[]string{start, end}, []string{start, start, end}, 4, 4, false},
		"the last line is not flushed":     {[]string{start, end}, []string{start}, 1, 0, false},
		"again, on another replica":        {[]string{start}, []string{start, onGreen}, 4, 4, false},
		"most ran twice":                   {[]string{start}, []string{start, start}, 30, 30, false},
		"most did, on another replica":     {[]string{start}, []string{start, onGreen}, 30, 0, true},
		"some have a warning too":          {[]string{start}, []string{start, warning}, 4, 0, true},
	} {
		var ids []string
		var log strings.Builder
		for n := range 40 {
			ids = append(ids, uuidOf(n))
			lines := c.usual
			if n < c.odds {
				lines = c.odd
			}
			for _, line := range lines {
				fmt.Fprintf(&log, line, ids[n])
			}
		}
		if r := count(t, ids, logsOf([]string{log.String()})); !r.Known || r.Total != c.twice || r.Partial != c.doubt {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestLongLinesAreCutNowhere(t *testing.T) {
	for _, cut := range []int{pieceSize, pieceSize + maxID + 2*context} {
		for at := cut - 6; at < cut+3; at++ {
			long := strings.Repeat(" ", at) + "r17" + strings.Repeat(" ", pieceSize) + "start\n"
			r := count(t, []string{"r1", "r17"}, logsOf([]string{long + "start r1\nstart r17"}, "start"))
			if !slices.Equal(r.IDs, []string{"r17"}) {
				t.Errorf("id at byte %d: got %+v", at, r)
			}
			if r := count(t, []string{"r1", "r17"}, logsOf([]string{long + "r1"})); !r.Known || r.Total != 0 || r.Partial {
				t.Errorf("id at byte %d, once: got %+v", at, r)
			}
		}
	}
}

func TestSaysWhenTheLogsCannotBeTrusted(t *testing.T) {
	ids := []string{"r1", "r2"}
	for _, c := range []struct {
		ids   []string
		logs  Logs
		known bool
		note  string
	}{
		{ids, logsOf([]string{"nothing\n"}), false, "no request id was found"},
		{ids, logsOf([]string{"r1\nr2"}, "begin"), false, "holds the --backend-log-match text"},
		{ids, logsOf([]string{"r1\nr2", "r2\nr1"}), false, "nearly all ids (2 of 2)"},
		{ids, logsOf([]string{"r1"}), true, "only 1 of the 2 answered requests"},
		{[]string{"1", "200"}, logsOf([]string{"1 200\n200 200"}), true, "short numbers"},
		{nil, logsOf([]string{"r1"}), false, "nothing to look for"},
	} {
		if r := count(t, c.ids, c.logs); r.Known != c.known || !strings.Contains(r.Note, c.note) {
			t.Errorf("got %+v, want the note %q", r, c.note)
		}
	}
}

func TestUnreadableLogsAreErrors(t *testing.T) {
	var c Counter
	_ = c.Add("r1", 0, true)
	missing := Logs{Names: []string{"gone.log"}, Open: func(string) (io.ReadCloser, error) { return nil, fs.ErrNotExist }}
	if _, err := c.Count(missing); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "gone.log") {
		t.Errorf("missing log: got %v", err)
	}
	if _, err := c.Count(logsOf([]string{gzipped("r1\n")[:15]})); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("cut gzip: got %v", err)
	}
}

func TestLargeRunGoesThroughAFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	random := rand.New(rand.NewPCG(1, 1))
	var c Counter
	var first, second strings.Builder
	var want []string
	byClass := map[int]int64{}
	for n := range 120_000 {
		id, class := uuidOf(n), random.IntN(300)
		if err := c.Add(id, class, true); err != nil {
			t.Fatal(err)
		}
		first.WriteString("id=" + id + "\n")
		if random.IntN(50) == 0 {
			second.WriteString(id + " " + uuidOf(-n-1) + "\n")
			want = append(want, id)
			byClass[class]++
		}
	}
	r, err := c.Count(logsOf([]string{first.String(), second.String()}))
	if err != nil || r.Total != int64(len(want)) || !slices.Equal(r.IDs, want[:MaxListed]) || !maps.Equal(r.ByClass, byClass) {
		t.Errorf("got %d (%v), want %d", r.Total, err, len(want))
	}
	err = c.Close()
	if after, _ := os.ReadDir(dir); err != nil || c.spool.size == 0 || len(after) != 0 {
		t.Errorf("%d bytes were spooled, and Close (%v) left %v", c.spool.size, err, after)
	}
}

// generatedLog is a log too large to hold, with every thousandth id on it twice.
type generatedLog struct {
	bytes.Buffer
	next, lines int
}

func (g *generatedLog) Read(p []byte) (int, error) {
	for ; g.Len() < len(p) && g.next < g.lines; g.next++ {
		line := `{"time":"2026-01-02T03:04:05.678Z","event":"start","request_id":"` + uuidOf(g.next) + `","path":"/fast"}` + "\n"
		if g.WriteString(line); g.next%1000 == 999 {
			g.WriteString(line)
		}
	}
	return g.Buffer.Read(p)
}

// BenchmarkCount takes one request per operation: try -benchtime 10000000x.
func BenchmarkCount(b *testing.B) {
	var c Counter
	defer c.Close()
	for n := range b.N {
		if err := c.Add(uuidOf(n), 0, true); err != nil {
			b.Fatal(err)
		}
	}
	r, err := c.Count(Logs{Names: []string{"log"}, Open: func(string) (io.ReadCloser, error) {
		return io.NopCloser(&generatedLog{lines: b.N}), nil
	}})
	if err != nil || r.Total != int64(b.N/1000) {
		b.Fatalf("got %d, %v", r.Total, err)
	}
	b.ReportMetric(float64(c.spool.size)/float64(b.N), "disk-B/op")
}
