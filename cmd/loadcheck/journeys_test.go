package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const checkoutJourney = `requests:
- name: checkout
  steps:
  - {name: cart, path: /carts, json: {}, capture: {cart: {json: cart.id}}}
  - name: pay
    after: 300ms
    path: "/carts/{{captured.cart}}/pay"
    json: {cart: "{{captured.cart}}"}
`

// carts are made by one version, and paid for with the cookie that came with them.
type carts struct {
	madeBy      map[string]string
	version     string
	paid        int
	failed      int
	beforeCart  func()
	acceptsCart func(madeBy string) bool
}

func addCarts(server *bookkeeper) *carts {
	c := &carts{madeBy: map[string]string{}, version: "v1", beforeCart: func() {}}
	c.acceptsCart = func(string) bool { return true }
	server.HandleFunc("POST /carts", func(w http.ResponseWriter, _ *http.Request) {
		c.beforeCart()
		// The id has what must be escaped in a path and in JSON.
		id := fmt.Sprintf(`%s/%d?"a" #\@%%`, secretMark, len(c.madeBy))
		c.madeBy[id] = c.version
		w.Header().Set("X-App-Version", c.version)
		http.SetCookie(w, &http.Cookie{Name: "visit", Value: fmt.Sprintf("%x", id), Path: "/"})
		_ = json.NewEncoder(w).Encode(map[string]map[string]string{"cart": {"id": id}})
	})
	server.HandleFunc("POST /carts/{id}/pay", func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Cart string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		id := r.PathValue("id")
		w.Header().Set("X-App-Version", c.version)
		madeBy, known := c.madeBy[id]
		ownCookie := r.Header.Get("Cookie") == fmt.Sprintf("visit=%x", id)
		if !known || body.Cart != id || !ownCookie || !c.acceptsCart(madeBy) {
			c.failed++
			http.Error(w, "no cart "+id, http.StatusConflict)
			return
		}
		c.paid++
	})
	return c
}

func TestJourneysCarryTheirOwnValuesAndFinishPastTheEnd(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	c := addCarts(server)
	run := runUsers(t, server.URL, checkoutJourney, "--assert=checkout.pay.errors==0")
	run.want(t, "pass")
	if *run.Journeys != (result.Journeys{Started: 40, Completed: 40}) || c.paid != 40 || run.Counts.OK != 80 {
		t.Errorf("got %+v and %+v, and %d were paid", run.Journeys, run.Counts, c.paid)
	}
}

func TestJourneysThatBrokeOnlyAcrossVersionsAreToldApart(t *testing.T) {
	t.Parallel()
	for _, onlyAcross := range []bool{true, false} {
		t.Run(fmt.Sprint(onlyAcross), func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			c := addCarts(server)
			c.beforeCart = func() {
				if len(c.madeBy) == 25 {
					c.version = "v2"
				}
			}
			c.acceptsCart = func(madeBy string) bool { return madeBy == c.version && (onlyAcross || madeBy == "v1") }
			run := runUsers(t, server.URL, checkoutJourney, "--dur=1.5s")
			run.want(t, "fail", "requests_failed")
			run.wantDetail(t, fmt.Sprintf("%d of 60 checkout journeys broke at checkout.pay", c.failed))
			blamesVersions := run.says("only where they spanned two versions")
			if blamesVersions != onlyAcross || run.Journeys.Completed != int64(c.paid) {
				t.Errorf("%d were paid, and the run has %+v: %q", c.paid, run.Journeys, run.Story)
			}
		})
	}
}

func TestACaptureThatFindsNothingEndsItsJourney(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	server.HandleFunc("/carts", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"cart": {"id": null}}`)
	})
	server.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent", r.URL) })
	run := runUsers(t, server.URL, checkoutJourney, "--dur=0.25s")
	run.want(t, "fail", "no_journey_completed")
	if run.Reasons["no_capture"] != 10 || *run.Journeys != (result.Journeys{Started: 10, Broken: 10}) {
		t.Errorf("got %v and %+v", run.Reasons, run.Journeys)
	}
}
