package loadcheck_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// serveCatalog leaves out the price while isNew. Its bodies are compressed.
func serveCatalog(t *testing.T, isNew *atomic.Bool) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		body := gzip.NewWriter(w)
		defer body.Close()
		price := map[bool]string{false: `,"price":5`}[isNew.Load()]
		fmt.Fprintf(body, `{"items":[{"name":"private tea"%s}],"carts":{"private@example.com":1,"privateann":2}}`,
			price)
	})
}

// catalogDeploy is a deploy that loses the price, with these further keys of a scenario.
func catalogDeploy(t *testing.T, keys string) loadcheck.Plan {
	isNew := new(atomic.Bool)
	plan := readKeys(t, "url: "+serveCatalog(t, isNew)+"\n"+keys)
	plan.Load.Duration, plan.Load.Criteria.StableFor = 0, time.Second
	plan.Deploy = loadcheck.Deploy{At: time.Second, MaxBaseline: time.Minute, SettleTimeout: 20 * time.Second}
	plan.Deploy.Func = func(context.Context, io.Writer) error {
		isNew.Store(true)
		return nil
	}
	return plan
}

func readKeys(t *testing.T, keys string) loadcheck.Plan {
	path := filepath.Join(t.TempDir(), "check.yaml")
	assert.NilError(t, os.WriteFile(path, []byte("rps: 40\ndur: 2s\nmax-lag: 1m\n"+keys), 0o600))
	plan, err := loadcheck.ReadScenario(path)
	assert.NilError(t, err)
	plan.Outputs.Log = filepath.Join(t.TempDir(), "run.jsonl")
	return plan
}

func shapeChanges(s *result.Summary) []result.Regression {
	return slices.DeleteFunc(append([]result.Regression{}, s.Regressions...), func(r result.Regression) bool {
		return r.Kind != result.RegressedShape
	})
}

var lostPrice = []result.Regression{
	{Class: "default", Kind: result.RegressedShape, Path: "items[].price", Before: "number", After: "missing"},
}

func savedLog(t *testing.T, plan loadcheck.Plan) string {
	log, err := os.ReadFile(plan.Outputs.Log)
	assert.NilError(t, err)
	return string(log)
}

func TestALostFieldFailsTheDeployAndItsLog(t *testing.T) {
	t.Parallel()
	plan := catalogDeploy(t, "")
	live := run(t, plan)
	assert.Equal(t, live.Verdict, result.Fail)
	assert.DeepEqual(t, shapeChanges(live), lostPrice)
	assert.Assert(t, !strings.Contains(savedLog(t, plan), "private"))

	saved, err := loadcheck.Report(t.Context(), []string{plan.Outputs.Log}, nil, loadcheck.Outputs{})
	assert.NilError(t, err)
	assert.DeepEqual(t, saved.Findings, live.Findings)
	allow := func(c *history.Criteria) { c.AllowedChanges = []string{"items[].price"} }
	saved, err = loadcheck.Report(t.Context(), []string{plan.Outputs.Log}, allow, loadcheck.Outputs{})
	assert.NilError(t, err)
	assert.Equal(t, len(shapeChanges(saved)), 0)
}

func TestALostFieldCanBeAllowedOrSkipped(t *testing.T) {
	t.Parallel()
	for keys, logsShapes := range map[string]bool{"allow-change: [items.price]": true, "skip: shape": false} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			plan := catalogDeploy(t, keys)
			assert.Equal(t, len(shapeChanges(run(t, plan))), 0)
			assert.Equal(t, strings.Contains(savedLog(t, plan), "answer_shape"), logsShapes)
		})
	}
}

func TestACandidateThatLacksAFieldFails(t *testing.T) {
	t.Parallel()
	isNew := new(atomic.Bool)
	isNew.Store(true)
	s := run(t, readKeys(t, "url: "+serveCatalog(t, isNew)+"\nagainst: "+serveCatalog(t, new(atomic.Bool))))
	assert.Equal(t, s.Verdict, result.Fail)
	assert.DeepEqual(t, shapeChanges(s), lostPrice)
}

func TestAPlainRunExpectsFieldsAndTakesNoShapes(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"zero":0,"no":false,"null":null,"text":"","list":[ ],"map":{},"items":[{}]}`)
	})
	for paths, want := range map[string]result.Verdict{
		"zero, 'no', items, '!null', '!other'": result.Pass,
		"other":                                result.Fail, "'null'": result.Fail, "text": result.Fail,
		"list": result.Fail, "map": result.Fail, "'!zero'": result.Fail, "'!list'": result.Fail,
	} {
		plan := readKeys(t, fmt.Sprintf("url: %s\nrequests: [{path: /, expect: {json: [%s]}}]", url, paths))
		plan.Load.Duration = 10 * time.Millisecond
		assert.Equal(t, run(t, plan).Verdict, want, paths)
		assert.Assert(t, !strings.Contains(savedLog(t, plan), "answer_shape"))
	}
}
