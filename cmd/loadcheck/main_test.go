package main_test

import (
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

var bin testkit.Binary

func TestMain(m *testing.M) { testkit.Main(m, &bin) }
