package main_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	placeOrder   = "- name: order\n  path: /orders\n  json: {ref: '{{id}}'}\n"
	countedOrder = placeOrder + "  verify: {path: '/orders?ref={{id}}', count: total}\n"
)

// orders takes writes, and knows what became of each.
type orders struct {
	stored       map[string]int // copies, by ref
	acknowledged map[string]bool
	unreadable   map[string]bool
	postedAt     map[string]time.Time
	posts        int

	// A test may set these. They get the number of the POST, from 1.
	copies     func(nth int) int
	answer     func(nth int) int // a status, or zero to close the connection
	beforeRead func(w http.ResponseWriter, r *http.Request) (answered bool)
}

func addOrders(server *bookkeeper) *orders {
	o := &orders{stored: map[string]int{}, acknowledged: map[string]bool{}, unreadable: map[string]bool{}}
	o.postedAt = map[string]time.Time{}
	o.copies = func(int) int { return 1 }
	o.answer = func(int) int { return http.StatusCreated }
	o.beforeRead = func(http.ResponseWriter, *http.Request) bool { return false }
	server.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		var order struct{ Ref string }
		_ = json.NewDecoder(r.Body).Decode(&order)
		o.posts++
		o.postedAt[order.Ref] = time.Now()
		o.stored[order.Ref] += o.copies(o.posts)
		status := o.answer(o.posts)
		o.acknowledged[order.Ref] = status == http.StatusCreated
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("X-Order", secretMark+order.Ref)
		w.WriteHeader(status)
	})
	server.HandleFunc("GET /orders", func(w http.ResponseWriter, r *http.Request) {
		if !o.beforeRead(w, r) {
			copies := o.stored[r.FormValue("ref")]
			items := strings.TrimSuffix(strings.Repeat("{},", copies), ",")
			fmt.Fprintf(w, `{"total": %d, "items": [%s]}`, copies, items)
		}
	})
	server.HandleFunc("GET /orders/{ref}", func(w http.ResponseWriter, r *http.Request) {
		if !o.beforeRead(w, r) && o.stored[strings.TrimPrefix(r.PathValue("ref"), secretMark)] == 0 {
			http.NotFound(w, r)
		}
	})
	return o
}

// wantAgreement compares a run's figures with the server's books.
func (o *orders) wantAgreement(t *testing.T, got *result.Writes) {
	t.Helper()
	want := result.Writes{LostIDs: []string{}, DuplicatedIDs: []string{}}
	for ref, copies := range o.stored {
		acknowledged := o.acknowledged[ref]
		if acknowledged {
			want.Acknowledged++
		}
		switch {
		case o.unreadable[ref]:
			want.Unknown++
		case copies > 1:
			want.Duplicated++
			want.DuplicatedIDs = append(want.DuplicatedIDs, ref)
		case copies == 1 && acknowledged:
			want.Kept++
		case copies == 1:
			want.Recovered++
		case acknowledged:
			want.Lost++
			want.LostIDs = append(want.LostIDs, ref)
		}
	}
	for _, ids := range [][]string{want.LostIDs, want.DuplicatedIDs, got.LostIDs, got.DuplicatedIDs} {
		slices.Sort(ids)
	}
	if !reflect.DeepEqual(*got, want) {
		t.Errorf("the run has\n%+v\nand the server's books\n%+v", *got, want)
	}
}

func TestWritesOfEveryFateAgreeWithTheServersBooks(t *testing.T) {
	t.Parallel()
	for seed, count := range []string{"total", "items"} {
		t.Run(count, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			o := addOrders(server)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			o.copies = func(int) int { return []int{0, 1, 1, 1, 2, 3}[random.IntN(6)] }
			o.answer = func(int) int { return []int{0, 500, 409, 201, 201, 201}[random.IntN(6)] }
			o.beforeRead = func(w http.ResponseWriter, r *http.Request) bool {
				ref := r.FormValue("ref")
				if o.unreadable[ref] = strings.HasPrefix(ref, "0"); o.unreadable[ref] {
					w.WriteHeader(http.StatusInternalServerError)
				}
				return o.unreadable[ref]
			}
			order := strings.Replace(countedOrder, "total", count, 1)
			scenario := "requests:\n" + order + "  expect: {status: '201,409'}"
			run := runUsers(t, server.URL, scenario, "--rps=200", "--dur=0.5s", "--conn=fresh")
			run.want(t, "fail", "writes_lost", "writes_duplicated")
			o.wantAgreement(t, run.Writes)
		})
	}
}

func TestKeptWritesPass(t *testing.T) {
	t.Parallel()
	for name, verify := range map[string]string{
		"by count":  "  verify: {path: '/orders?ref={{id}}', count: total, within: 1s}",
		"by status": "  verify: {path: '/orders/{{id}}', within: 1s}",
		"by capture": "  capture: {order: {header: X-Order}}\n" +
			"  verify: {path: '/orders/{{captured.order}}', within: 1s}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			a, o := addAccounts(server), addOrders(server)
			// Every session ends with the last write.
			o.copies = func(nth int) int {
				if nth == 10 {
					clear(a.sessions)
				}
				return 1
			}
			o.beforeRead = func(w http.ResponseWriter, r *http.Request) bool {
				if _, in := a.who(r); !in {
					a.turnAway(w, r)
					return true
				}
				ref := r.FormValue("ref") + strings.TrimPrefix(r.PathValue("ref"), secretMark)
				if time.Since(o.postedAt[ref]) < 900*time.Millisecond {
					t.Errorf("%s was read back before its time", r.URL)
				}
				return false
			}
			run := runUsers(t, server.URL, "users: 2\n"+tokenLogin+"requests:\n"+placeOrder+verify, "--dur=0.25s")
			run.want(t, "pass")
			o.wantAgreement(t, run.Writes)
			if run.has("copies_uncounted") != (name != "by count") || run.Counts.Scheduled != 10 {
				t.Errorf("got %+v and %q", run.Counts, run.NotChecked)
			}
		})
	}
}

func TestAVerifyThatCannotFailIsRefusedBeforeTheLoad(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	o := addOrders(server)
	got := bin.Run(t, userArgs(t, server.URL, "requests:\n"+placeOrder+"  verify: {path: '/orders?ref={{id}}'}")...)
	if got.Code != 2 || !strings.Contains(got.Stderr, "finds a write that was never made") || o.posts > 0 {
		t.Errorf("got %+v after %d writes", got, o.posts)
	}
}

func TestAVerifyThatShowsNothingIsNoPass(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		verify, verdict, text string
		laterStatus           int // of every read-back after the first write
	}{
		"wrong path":    {"{path: '/order/{{id}}'}", "fail", "its verify may be wrong", 0},
		"wrong count":   {"{path: '/orders?ref={{id}}', count: n}", "inconclusive", "number or a list at n", 0},
		"reads fail":    {"{path: '/orders/{{id}}'}", "inconclusive", "10 writes could not be read back", 500},
		"now finds any": {"{path: '/orders/{{id}}'}", "inconclusive", "finds a write that was never made", 200},
		"none acknowledged": {
			"{path: '/orders/{{id}}'}\n  expect: {status: 429}", "inconclusive", "was acknowledged", 404,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			o := addOrders(server)
			if name == "none acknowledged" {
				o.answer = func(int) int { return http.StatusTooManyRequests }
			}
			o.beforeRead = func(w http.ResponseWriter, _ *http.Request) bool {
				if o.posts == 0 || c.laterStatus == 0 {
					return false
				}
				w.WriteHeader(c.laterStatus)
				return true
			}
			run := runUsers(t, server.URL, "requests:\n"+placeOrder+"  verify: "+c.verify, "--dur=0.25s")
			run.want(t, c.verdict)
			run.wantDetail(t, c.text)
			if run.Writes.Kept != 0 {
				t.Errorf("got %+v", run.Writes)
			}
		})
	}
}

// The backend stores some orders and then drops the connection. HAProxy sends each
// of those again, and the client sees only success.
func TestReadBacksFindThePostsThatHAProxyRanTwice(t *testing.T) {
	t.Parallel()
	haproxy := testkit.Need(t, "haproxy", "apt-get install haproxy")
	server := newBookkeeper(t)
	o := addOrders(server)
	o.answer = func(nth int) int {
		if nth%10 == 0 {
			return 0
		}
		return http.StatusCreated
	}
	socket := filepath.Join(t.TempDir(), "s")
	dir := folderWith(t, map[string]string{"haproxy.cfg": fmt.Sprintf(`
global
  maxconn 200
listen shop
  mode http
  bind unix@%s
  timeout connect 20s
  timeout client 20s
  timeout server 20s
  option http-server-close
  option http-buffer-request
  retries 3
  retry-on all-retryable-errors
  server only %s
`, socket, server.Listener.Addr())})
	proxy := exec.CommandContext(t.Context(), haproxy, "-db", "-f", filepath.Join(dir, "haproxy.cfg"))
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Wait() })
	testkit.Eventually(t, "HAProxy to listen", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})

	run := runUsers(t, server.URL, "requests:\n"+countedOrder, "--unix-socket", socket)
	run.want(t, "fail", "writes_duplicated")
	o.wantAgreement(t, run.Writes)
	if run.Counts.OK != 40 || run.Writes.Duplicated == 0 {
		t.Errorf("got %+v and %+v", run.Counts, run.Writes)
	}
}

func TestAWriteThatIsSentToTheLoginIsNotLost(t *testing.T) {
	t.Parallel()
	server := newBookkeeper(t)
	a, o := addAccounts(server), addOrders(server)
	server.HandleFunc("POST /form", func(w http.ResponseWriter, r *http.Request) {
		if o.posts++; o.posts == 5 {
			clear(a.sessions)
		}
		next := "/login"
		if _, in := a.who(r); in {
			next = "/thanks"
			o.stored[r.FormValue("ref")] = 1
			o.acknowledged[r.FormValue("ref")] = true
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	})
	run := runUsers(t, server.URL, cookieLogin+
		"requests: [{method: POST, path: '/form?ref={{id}}', expect: {status: 303}, verify: {path: '/orders/{{id}}'}}]")
	run.want(t, "fail", "sessions_lost")
	o.wantAgreement(t, run.Writes)
}

func TestWithinIsAdvisedOnlyIfTheNewestWritesAreMissing(t *testing.T) {
	t.Parallel()
	for _, missing := range []int{2, 4} {
		server := newBookkeeper(t)
		o := addOrders(server)
		o.copies = func(nth int) int {
			if nth == missing {
				return 0
			}
			return 1
		}
		run := runUsers(t, server.URL, "requests:\n"+countedOrder, "--dur=0.1s", "--concurrency=1")
		if run.Writes.Lost != 1 || strings.Contains(run.Next, "within") != (missing == o.posts) {
			t.Errorf("write %d of %d is missing: got %+v and %q", missing, o.posts, run.Writes, run.Next)
		}
	}
}
