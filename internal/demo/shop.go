package demo

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sessionCookie = "session"
	maxOrderBody  = 4 << 10
)

// shop is just enough of an application to have things that a deploy can lose:
// logins, carts, orders, and a page with a script.
type shop struct {
	store   store
	version *atomic.Pointer[string]

	// Requests hold this for reading, so that a deploy happens between them.
	deploying sync.RWMutex
	// These are faults that a deploy has asked for.
	scriptLateUntil, ordersTwiceUntil time.Time
}

// shopFields are what the shop adds to a JSON answer.
type shopFields struct {
	Token string `json:"token,omitempty"`
	ID    string `json:"id,omitempty"`
	Total *int64 `json:"total,omitempty"`
}

// newShop keeps its state in a folder, or in memory if none is named.
func newShop(folder string, version *atomic.Pointer[string]) (*shop, error) {
	s := &shop{store: folderStore(folder), version: version}
	if folder == "" {
		s.store = &memoryStore{tables: map[table]map[string]int64{}}
	}
	return s, s.store.add(scripts, s.scriptPath())
}

// route returns a request's handler, or nil if the shop has none.
func (s *shop) route(r *http.Request) handler {
	var handle func(*http.Request) (reply, error)
	switch route := r.Method + " " + r.URL.Path; {
	case route == "POST /deploy":
		return s.locked(&s.deploying, s.deploy)
	case route == "POST /login":
		handle = s.logIn
	case route == "GET /me":
		handle = s.showUser
	case route == "POST /carts":
		handle = s.makeCart
	case strings.HasPrefix(route, "POST /carts/") && strings.HasSuffix(route, "/pay"):
		handle = s.pay
	case route == "POST /orders":
		handle = s.takeOrder
	case route == "GET /orders":
		handle = s.countOrders
	case route == "GET /shop":
		handle = s.showPage
	case strings.HasPrefix(route, "GET /assets/"):
		handle = s.serveScript
	default:
		return nil
	}
	return s.locked(s.deploying.RLocker(), handle)
}

// locked runs a handler under a lock, and answers 500 if the store fails it.
func (s *shop) locked(lock sync.Locker, handle func(*http.Request) (reply, error)) handler {
	return func(r *http.Request) reply {
		lock.Lock()
		defer lock.Unlock()
		answer, err := handle(r)
		if err != nil {
			answer = reply{status: http.StatusInternalServerError, message: err.Error()}
		}
		answer.version = *s.version.Load()
		return answer
	}
}

// ifStored returns found if a table has the key, and else missing.
func (s *shop) ifStored(t table, key string, found, missing reply) (reply, error) {
	count, err := s.store.count(t, key)
	if count == 0 {
		return missing, err
	}
	return found, err
}

// logIn lets anyone in, and gives the session both as a cookie and as a token.
func (s *shop) logIn(r *http.Request) (reply, error) {
	answer := answerOK(r)
	answer.fields.Token = rand.Text()
	answer.cookie = &http.Cookie{Name: sessionCookie, Value: answer.fields.Token, Path: "/", HttpOnly: true}
	return answer, s.store.add(sessions, answer.fields.Token)
}

func (s *shop) showUser(r *http.Request) (reply, error) {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie(sessionCookie); err == nil && !isBearer {
		token = cookie.Value
	}
	return s.ifStored(sessions, token, answerOK(r), reply{status: http.StatusUnauthorized, message: "log in first"})
}

func (s *shop) makeCart(*http.Request) (reply, error) {
	id := rand.Text()
	return reply{status: http.StatusCreated, message: "ok", fields: shopFields{ID: id}}, s.store.add(carts, id)
}

func (s *shop) pay(r *http.Request) (reply, error) {
	id := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/carts/"), "/pay")
	return s.ifStored(carts, id, answerOK(r), reply{status: http.StatusNotFound, message: "no such cart"})
}

func (s *shop) takeOrder(r *http.Request) (reply, error) {
	var order struct{ Ref string }
	if json.NewDecoder(io.LimitReader(r.Body, maxOrderBody)).Decode(&order) != nil || order.Ref == "" {
		return reply{status: http.StatusBadRequest, message: `an order is JSON with a "ref"`}, nil
	}
	err := s.store.add(orders, order.Ref)
	if err == nil && time.Now().Before(s.ordersTwiceUntil) {
		err = s.store.add(orders, order.Ref)
	}
	return reply{status: http.StatusCreated, message: "ok"}, err
}

func (s *shop) countOrders(r *http.Request) (reply, error) {
	total, err := s.store.count(orders, r.URL.Query().Get("ref"))
	return reply{status: http.StatusOK, message: "ok", fields: shopFields{Total: &total}}, err
}

// scriptPath differs from version to version, as a bundler's output does.
func (s *shop) scriptPath() string {
	hash := sha256.Sum256([]byte(*s.version.Load()))
	return fmt.Sprintf("/assets/app-%x.js", hash[:4])
}

func (s *shop) showPage(*http.Request) (reply, error) {
	page := fmt.Appendf(nil, "<!doctype html>\n<title>Shop</title>\n<script src=%q></script>\n", s.scriptPath())
	return reply{status: http.StatusOK, contentType: "text/html; charset=utf-8", body: page}, nil
}

func (s *shop) serveScript(r *http.Request) (reply, error) {
	missing := reply{status: http.StatusNotFound, message: "no such script"}
	if r.URL.Path == s.scriptPath() && time.Now().Before(s.scriptLateUntil) {
		return missing, nil
	}
	script := reply{status: http.StatusOK, contentType: "text/javascript", body: []byte("console.log('shop')\n")}
	return s.ifStored(scripts, r.URL.Path, script, missing)
}

// deploy changes the version in place, with the faults that the query asks for. No
// request fails on its way, so each fault can be seen by itself.
func (s *shop) deploy(r *http.Request) (reply, error) {
	query := r.URL.Query()
	version := cmp.Or(query.Get("version"), "v2")
	lost := strings.FieldsFunc(strings.Join(query["lose"], ","), func(c rune) bool { return c == ',' })
	late, lateOK := durationIn(r, "late", 0)
	twice, twiceOK := durationIn(r, "twice", 0)

	isUnknown := func(name string) bool {
		return !slices.Contains([]table{sessions, carts, orders, scripts}, table(name))
	}
	switch {
	case !fitsInHeader(version):
		return reply{status: http.StatusBadRequest, message: "the version cannot be sent in a header"}, nil
	case slices.ContainsFunc(lost, isUnknown):
		return reply{status: http.StatusBadRequest, message: "lose takes sessions, carts, orders and assets"}, nil
	case !lateOK || !twiceOK:
		return reply{status: http.StatusBadRequest, message: "late and twice must be durations, such as 2s"}, nil
	}

	for _, name := range lost {
		if err := s.store.clear(table(name)); err != nil {
			return reply{}, err
		}
	}
	s.version.Store(&version)
	s.scriptLateUntil = time.Now().Add(late)
	s.ordersTwiceUntil = time.Now().Add(twice)
	return answerOK(r), s.store.add(scripts, s.scriptPath())
}
