package spill_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline/spill"
)

func useTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestSortsWithinAnyBudgetAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	useTempDir(t, dir)
	random := rand.New(rand.NewPCG(1, 2))
	for _, budget := range []int{1, 100, 5000, 1 << 20} {
		sorter := spill.Sorter{Budget: budget}
		var want, got [][]byte
		for range 500 {
			entry := make([]byte, 8+random.IntN(200))
			for i := range entry {
				entry[i] = byte(random.IntN(2))
			}
			if err := sorter.Add(entry); err != nil {
				t.Fatal(err)
			}
			want = append(want, entry)
		}
		if err := errors.Join(sorter.Drain(func(entry []byte) { got = append(got, slices.Clone(entry)) }), sorter.Close()); err != nil {
			t.Fatal(err)
		}
		if slices.SortFunc(want, bytes.Compare); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("budget %d: not sorted", budget)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Error(left, err)
	}
}

func TestNoRoomForTheFileIsAnError(t *testing.T) {
	useTempDir(t, filepath.Join(t.TempDir(), "absent"))
	sorter := spill.Sorter{Budget: 8}
	if err := errors.Join(sorter.Add(make([]byte, 8)), sorter.Add(make([]byte, 8))); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
