//go:build stacks && linux

package clustertest

import "testing"

func TestStackAServiceAnswersThroughKubeProxy(t *testing.T) {
	t.Parallel()
	s := newShop(t, "Deployment", "")
	if run := bin.Run(t, s.url, "--dur=1s"); run.Code != 0 {
		t.Errorf("%+v", run)
	}
}
