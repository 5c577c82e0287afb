package content_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/loadcheck/loadcheck/validate/internal/content"
)

func TestLargeBodiesTakeTurnsAndTheRestGoUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, large := content.NewBudget(), make([]byte, 70_000)
		open := func(data []byte) (*content.Body, content.Obstacle) {
			body := content.NewBody(budget)
			body.Add(data, content.KeepSmall)
			opened, _ := body.Open(nil)
			return &body, opened.Obstacle
		}
		holder, _ := open(large)
		for turns := 1; ; turns++ {
			if _, obstacle := open(large); obstacle == content.Overloaded {
				break
			} else if turns == 3 {
				t.Fatal("more than three bodies had a turn at once")
			}
		}
		start := time.Now()
		if _, obstacle := open(large[:60_000]); obstacle != content.None || time.Since(start) > 0 {
			t.Error("a small body waited for a turn")
		}

		results := make(chan content.Obstacle, 200)
		for range cap(results) {
			go func() {
				body, obstacle := open(large)
				body.Reset()
				results <- obstacle
			}()
		}
		synctest.Wait()
		holder.Reset()
		checked := 0
		for range cap(results) {
			if <-results == content.None {
				checked++
			}
		}
		if checked != 128 {
			t.Errorf("%d of a burst of 200 were checked, want the 128 that may wait", checked)
		}
	})
}
