package watch

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/validate/history"
)

func TestTheGateKnowsAVersionByItsHashOrItsImage(t *testing.T) {
	commit := deploy{To: "3f9c2ab7d1e04", Sign: history.TraitVersion}
	assert.Check(t, commit.brings("3f9c2ab") && !commit.brings("3f9"))
	images := deploy{To: "shop/app:v12, envoy:1.3", Sign: history.TraitRollout}
	assert.Check(t, images.brings("v12") && !images.brings("v1") && !images.brings("12"))
}
