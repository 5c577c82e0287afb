package graphql_test

import (
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/graphql"
)

func TestARequestShowsWhetherItIsGraphQL(t *testing.T) {
	t.Parallel()
	for want, requests := range map[graphql.Kind][]string{
		graphql.Query: {
			`POST /api {"query":"{ me { id } }"}`,
			`POST /api {"query":"# who\nfragment F on User { id } query Me($a: Int) { me { ...F } }"}`,
			`POST /api [{"query":"{a}"},{"query":"{b}"}]`,
			`POST /api query=%7Bme%7D`,
			`GET /api?query=%7Bme%7D`,
			`GET /api?extensions=%7B%22persistedQuery%22:%7B%7D%7D`,
		},
		graphql.MayWrite: {
			`POST /api [{"query":"{a}"},{"query":"mutation { b }"}]`,
			`POST /api {"extensions":{"persistedQuery":{"version":1,"sha256Hash":"ab"}}}`,
			`POST /api {"documentId":"sha256:ab"}`,
			`POST /v1/graphql {"doc_id":"17","variables":{}}`,
			`POST /graphql {"query":"{ me { misspelt"}`,
		},
		graphql.None: {
			`POST /search {"query":"red shoes"}`,
			`POST /search {"query":{"match":{"name":"shoes"}}}`,
			`POST /search {"query":"{\"name\":\"shoes\"}"}`,
			`POST /search {"query":"query optimisation"}`,
			`POST /documents {"documentId":"17","variables":{}}`,
			`GET /logs?query=%7Bapp%3D%22shop%22%7D`,
			`GET /graphql`,
			`PUT /saved {"query":"{ me }"}`,
		},
	} {
		for _, request := range requests {
			method, rest, _ := strings.Cut(request, " ")
			target, body, _ := strings.Cut(rest, " ")
			if got := graphql.KindOf(method, target, "", []byte(body)); got != want {
				t.Errorf("%s: got %d, want %d", request, got, want)
			}
		}
	}
	if got := graphql.KindOf("POST", "/", "application/graphql; charset=utf-8", []byte("{me}")); got != graphql.Query {
		t.Errorf("a bare document: got %d", got)
	}
}
