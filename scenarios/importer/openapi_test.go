package importer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/scenarios/importer"
)

func TestOpenAPI(t *testing.T) {
	const api, query = "https://api.shop.test/v1", "?since=2026-01-02&tags=a%20b,%C3%A9&by%5Bprice%5D=1.10"
	description := sample(t, "shop.openapi.yaml")
	got := importText(t, description, importer.Options{Writes: true})
	got.want(t, []string{
		"1 GET " + api + "/items" + query, "1 POST " + api + `/items {"name":"pen","sizes":["S"],"value":0}`,
		"1 GET " + api + "/items/1234567890123456789", "1 POST " + api + "/login password=password&user=ann",
		"1 GET " + api + "/old",
	}, "no example or default. That is DELETE /items/{id} (id)", "--stream checks. That is GET /events", "may be live")
	r := got.config.Requests
	headers := fmt.Sprint(r[0].Header, r[1].Header, r[2].Header)
	if headers != "map[X-Api-Key:[api_key] X-Tenant:[${A}]] "+
		"map[Authorization:[Bearer token] Content-Type:[application/json]] map[]" ||
		r[2].Class != "GET /items/*" || r[4].Expect.Status.String() != "2xx,308" {
		t.Errorf("got %s from\n%s", headers, got.scenario)
	}
	for origin, want := range map[string]string{
		"http://localhost:8080": "http://localhost:8080/dev/items", "http://staging.test": "http://staging.test/v1/items",
	} {
		if url := importText(t, description, importer.Options{Origin: origin}).config.Requests[0].URL; url != want+query {
			t.Errorf("with --origin %s, got %s", origin, url)
		}
	}
}

func TestWritesAreCommentsThatCanBeTakenIn(t *testing.T) {
	result, err := importer.Import(strings.NewReader(sample(t, "shop.swagger.json")), importer.Options{})
	if err != nil {
		t.Fatal(err)
	}
	const get = "1 GET http://target_url/v1/items/7?with=a,b"
	load(t, result).want(t, []string{get}, "written as comments")
	result.Scenario = []byte(strings.ReplaceAll(string(result.Scenario), "  # ", "  "))
	got := load(t, result)
	got.want(t, []string{
		get, `1 PUT http://target_url/v1/items/7 {"name":"café"}`, "1 POST http://target_url/v1/search q=a%26b",
	})
	for _, r := range got.config.Requests {
		if r.Header.Get("Authorization") != "Basic basic_auth" {
			t.Errorf("got\n%s", got.scenario)
		}
	}
}

// operationWith is a path with one required parameter.
func operationWith(path, schemaRef string) string {
	return fmt.Sprintf("  %s: {get: {parameters: [{name: v, in: query, required: true, schema: {$ref: %q}}]}}\n",
		path, schemaRef)
}

func TestReferencesStayInTheFolder(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was fetched") }))
	defer server.Close()
	dir := t.TempDir()
	outside := filepath.Join(dir, "outside.yaml")
	description := "openapi: 3.0.0\npaths:\n" + operationWith("/in", "parts/a%20b.yaml#/A")
	refused := []string{"../outside.yaml", "parts/../../outside.yaml", "%2E%2E/outside.yaml", filepath.ToSlash(outside),
		"file://" + filepath.ToSlash(outside), "link.yaml", "up/outside.yaml", "parts", server.URL, "#/nowhere"}
	for i, ref := range refused {
		description += operationWith(fmt.Sprint("/out", i), ref)
	}
	for name, text := range map[string]string{
		"outside.yaml": "example: s3cr3t", "api/parts/a b.yaml": "A: {$ref: '#/B'}\nB: {$ref: ../c.json}",
		"api/c.json": "\ufeff" + `{"example": "inside"}`,
	} {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, to := range map[string]string{"api/link.yaml": outside, "api/up": ".."} {
		if err := os.Symlink(to, filepath.Join(dir, name)); err != nil && runtime.GOOS != "windows" {
			t.Fatal(err)
		}
	}
	importText(t, description, importer.Options{Path: filepath.Join(dir, "api", "main.yaml")}).want(t,
		[]string{"1 GET http://target_url/in?v=inside"},
		"link.yaml: there is no such file within the description's folder", "nothing is fetched", "#/nowhere leads nowhere")
}

func TestDescriptionsPastALimitAreRefused(t *testing.T) {
	const start = "openapi: 3.0.0\npaths:\n"
	numbered := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			text.WriteString(strings.NewReplacer("<N>", fmt.Sprint(i), "<NEXT>", fmt.Sprint(i+1)).Replace(format))
		}
		return text.String()
	}
	for want, input := range map[string]string{
		"32 MiB":           start + "# " + strings.Repeat("x", 32<<20),
		"1,000,000 values": start + "a0: &a0 x\n" + numbered(30, "a<NEXT>: &a<NEXT> [*a<N>, *a<N>, *a<N>]\n"),
		"limit of 100":     `{"openapi": "3.0.0", "a": ` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}",
		"100 levels":       start + "a: &a [*a]",
		"128 MiB": start + numbered(200, "  /<N>: {$ref: '#/big'}\n") +
			"big: {get: {description: " + strings.Repeat("x", 1<<20) + "}}",
		"over 20 references": start + operationWith("/a", "#/a") + "a: {$ref: '#/b'}\nb: {$ref: '#/a'}",
		// Written out, this value would have 2⁶⁰ fields.
		"no example or default": start + operationWith("/a", "#/s0") + "s60: {example: 1}\n" +
			numbered(60, "s<N>: {required: [a, b], properties: {a: {$ref: '#/s<NEXT>'}, b: {$ref: '#/s<NEXT>'}}}\n"),
		"standard input has no folder": start + operationWith("/a", "other.yaml"),
		"--writes sends them":          start + "  /a: {delete: {}}",
		"line 2":                       "{\"openapi\": \"3.0.0\",\n\"paths\": ]}",
		"more than one document":       start + "---\n" + start,
		"neither openapi: 3":           "swagger: 1.2",
		"is not valid":                 start + "  /a: {get: {parameters: 7}}",
	} {
		if _, err := importer.Import(strings.NewReader(input), importer.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkOpenAPI imports 2,000 operations, which must take under 5 s and 300 MiB. MiB-reserved is all that the
// process has taken from the system, so it bounds the peak.
func BenchmarkOpenAPI(b *testing.B) {
	var paths, schemas strings.Builder
	for i := range 1000 {
		item := fmt.Sprintf(`{application/json: {schema: {$ref: "#/components/schemas/Item%d"}}}`, i)
		fmt.Fprintf(&paths, "  /items%d/{id}:\n    parameters: [{name: id, in: path, required: true, example: 7}]\n", i)
		fmt.Fprintf(&paths, "    get: {description: %s, responses: {200: {content: %s}}}\n",
			strings.Repeat("Words. ", 100), item)
		fmt.Fprintf(&paths, "    put: {requestBody: {content: %s}, responses: {200: {content: %[1]s}}}\n", item)
		fmt.Fprintf(&schemas, "    Item%d:\n      required: [field0, field1]\n      properties:\n", i)
		fmt.Fprintf(&schemas, "        next: {$ref: '#/components/schemas/Item%d'}\n", (i+1)%1000)
		for field := range 30 {
			fmt.Fprintf(&schemas, "        field%d: {type: string, description: One of its fields., example: text}\n", field)
		}
	}
	description := "openapi: 3.0.3\npaths:\n" + paths.String() + "components:\n  schemas:\n" + schemas.String()
	b.SetBytes(int64(len(description)))
	for b.Loop() {
		result, err := importer.Import(strings.NewReader(description), importer.Options{})
		if err != nil || !strings.Contains(string(result.Scenario), "2,000 operations") {
			b.Fatal(err, result.Notes)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys>>20), "MiB-reserved")
}
