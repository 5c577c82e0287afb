package scenarios_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestALoadWhoseDeployIsNotRunCannotPass(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "s.yaml")
	content := "{url: " + server.URL + ", dur: 0.1, max-lag: 1m, deploy: exit 1, deploy-at: 0}"
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := scenarios.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	analyzer := verdict.New(verdict.Options{})
	defer analyzer.Close()
	if err := loadgen.Run(t.Context(), cfg, analyzer); err != nil {
		t.Log("refused:", err)
		return
	}
	if summary, err := analyzer.Summary(); err != nil || summary.Verdict != result.Inconclusive {
		t.Errorf("got %v, %v; want an inconclusive run", summary, err)
	}
}
