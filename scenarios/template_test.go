package scenarios_test

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen"
)

// Whatever a value holds, a standard parser must get it back unchanged from
// each place, with nothing else disturbed.
func TestValuesSurviveWhereverTheyLand(t *testing.T) {
	pieces := []string{`"`, `\`, "/", "?", "&", "#", "%", "+", " ", "=", "@", ":", "<", "'", "é", "{{id}}", "${V}",
		"}", ",", "[", "\t"}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100 {
		value := "a"
		for range 6 {
			value += pieces[random.IntN(len(pieces))]
		}
		value += "z"
		var data strings.Builder
		_ = csv.NewWriter(&data).WriteAll([][]string{{"v"}, {value}})
		requests := setup{env: map[string]string{"V": value},
			files: map[string]string{"d.csv": data.String(), "s.yaml": strings.ReplaceAll(`
url: http://user:${V}@h/${V}?k=${V}
data: d.csv
requests:
  - {path: "/HOLE/end?q=HOLE", headers: {A: "HOLE"}, json: {a: "HOLE"}}
  - {body: '{"note\"": "\\", "a": HOLE}'}
  - {body: "a=HOLE&b=1", headers: {Content-Type: application/x-www-form-urlencoded}}
  - {body: "<a>HOLE</a>", headers: {Content-Type: text/xml}}
  - {body: "a=HOLE&b=1"}
  - {form: {"a &": ["1 + 1=HOLE", "${UNSET:-50% & more}", "$${V} {{{{id}}"]}}
`, "HOLE", []string{"${V}", "{{data.v}}"}[i%2])}}.config(t).Requests
		for i, r := range requests {
			if r.Vary != nil {
				v := r.Vary(loadgen.Turn{})
				u, _ := url.Parse(r.URL)
				requests[i] = loadgen.Request{URL: "http://" + u.User.String() + "@h" + v.Target, Header: v.Header, Body: v.Body}
			}
		}

		u, _ := url.Parse(requests[0].URL)
		password, _ := u.User.Password()
		segments := strings.Split(u.EscapedPath(), "/")
		equal(t, "segments", len(segments), 4)
		inBase, _ := url.PathUnescape(segments[1])
		inPath, _ := url.PathUnescape(segments[2])
		var quoted, bare struct{ A string }
		var inXML string
		_ = json.Unmarshal(requests[0].Body, &quoted)
		_ = json.Unmarshal(requests[1].Body, &bare)
		form, _ := url.ParseQuery(string(requests[2].Body))
		_ = xml.Unmarshal(requests[3].Body, &inXML)
		untyped, _ := url.ParseQuery(string(requests[4].Body))
		fields, _ := url.ParseQuery(string(requests[5].Body))
		equal(t, "a form's fields", strings.Join(fields["a &"], "\n"), "1 + 1="+value+"\n50% & more\n${V} {{id}}")
		for place, got := range map[string]string{
			"password": password, "base": inBase, "path": inPath, "base query": u.Query().Get("k"), "query": u.Query().Get("q"),
			"header": requests[0].Header.Get("A"), "JSON string": quoted.A, "JSON value": bare.A, "form": form.Get("a"),
			"XML": inXML, "a body with no type": untyped.Get("a"),
		} {
			equal(t, place, got, value)
		}
	}
}

func TestLiteralsAndDefaults(t *testing.T) {
	cfg := scenario(`requests: [{body: '$${A} {{{{id}} ${PORT:-80} $5 {"a":{"b":1}}'}]`).config(t)
	equal(t, "body", string(cfg.Requests[0].Body), `${A} {{id}} 80 $5 {"a":{"b":1}}`)
}

func TestRandomValuesDependOnSeedAndPositionAlone(t *testing.T) {
	roll := func(seed string) (rolls []string) {
		in := scenario("requests: [{body: '{{random 1 6}}{{random 1 6}}'}]")
		in.flags = []string{"seed=" + seed}
		vary := in.config(t).Requests[0].Vary
		for seq := range int64(3600) {
			rolls = append(rolls, string(vary(loadgen.Turn{Seq: seq, ID: fmt.Sprint(rand.Int())}).Body))
		}
		return rolls
	}
	rolls, counts := roll("1"), map[string]int{}
	equal(t, "the same seed agrees", fmt.Sprint(rolls) == fmt.Sprint(roll("1")), true)
	equal(t, "another seed agrees", fmt.Sprint(rolls) == fmt.Sprint(roll("2")), false)
	for _, pair := range rolls {
		counts[pair]++
	}
	equal(t, "pairs", len(counts), 36)
	for pair, n := range counts {
		if n < 60 || n > 140 {
			t.Errorf("%s came %d times, want about 100", pair, n)
		}
	}
}

func TestDataFiles(t *testing.T) {
	with := func(data string) setup {
		in := scenario("data: d.csv\nrequests: [{path: '/{{data.user_id}}', headers: {A: '{{data.name}}', Host: " +
			"'{{data.user_id}}'}}]")
		in.files["d.csv"] = data
		return in
	}
	request := with("\ufeffOur users;\r\nName;User ID\r\na,b;007\r\n;\r\nc;8\r\n").config(t).Requests[0]
	equal(t, "failures keep the response to themselves", request.Expect.Private, true)
	for nth, want := range []string{"/007 a,b", "/8 c", "/007 a,b"} {
		v := request.Vary(loadgen.Turn{Nth: int64(nth)})
		equal(t, "row", v.Target+" "+v.Header.Get("A"), want)
	}
	for data, want := range map[string]string{
		"user,name\n1,a":                    "d.csv: no header row names user_id",
		"user_id,name\n1,a\nTotal":          "line 3: the row ends before the column name",
		"user_id,name\n":                    "no rows",
		"user_id,name\n1,a\n2,Zo\xeb":       "line 3: name is not UTF-8",
		"user_id,name\n1,\"hunter2\nB: c\"": "line 2: name goes into a header",
	} {
		with(data).refuses(t, want)
	}
}

func TestTheTargetIsShownAsWritten(t *testing.T) {
	for yaml, want := range map[string]string{
		"url: ${URL}":                        "${URL}",
		"url: http://u:p@h/${KEY}?k=literal": "http://h/${KEY}",
		"url: http://u:${KEY}@h":             "",
		"url: http://u:p@h/a\nrequests: [{path: '/${KEY}?k=1'}]": "http://h/a/${KEY}",
	} {
		in := setup{files: map[string]string{"s.yaml": yaml},
			env: map[string]string{"URL": "http://h/hunter2", "KEY": "hunter2"}}
		equal(t, yaml, in.config(t).Label, want)
	}
}

func BenchmarkVary(b *testing.B) {
	in := scenario(`{data: d.csv, requests: [{path: "/u/{{data.a}}?n={{seq}}", json: {id: "{{id}}", n: "{{random}}"}}]}`)
	in.files["d.csv"] = "a\nann\nbob"
	vary := in.config(b).Requests[0].Vary
	b.ReportAllocs()
	for n := int64(0); b.Loop(); n++ {
		vary(loadgen.Turn{Seq: n, Nth: n, ID: "6ba7b810-9dad-41d1-80b4-00c04fd430c8"})
	}
}
