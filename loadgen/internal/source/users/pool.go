package users

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Logins are costly for a server, so only this many are under way at a time.
	maxLoginsAtOnce = 16
	// A journey whose user is logging in goes to one of this many next users.
	maxSubstitutes = 8
)

// Pool holds the users of one shard.
type Pool struct {
	// Retries is how often a user's first login is taken again if the server itself fails it.
	Retries int

	login   []Step
	relogin time.Duration
	shards  int
	users   []*user

	engine     source.Engine
	loginSlots chan struct{}
	loginPaths nameSet
	loginPages loginPages
	worked     nameSet // the classes that have worked for any user
	loadEnded  atomic.Bool
	// loggedOutStatus is what the probe got without the login, if it was rejected.
	loggedOutStatus int

	keepers     sync.WaitGroup
	stopKeepers context.CancelFunc
}

type user struct {
	pool   *Pool
	number int // among those of all shards
	// stagger is from 0 up to 1, and keeps users from logging in again together.
	stagger float64

	session     atomic.Pointer[Session]
	worked      nameSet // the classes that have worked since it was last rejected
	journeys    atomic.Int64
	renewing    atomic.Bool
	wasRejected atomic.Bool // one of its sessions has been
}

// NewPool returns a shard's part of count users, which must be at least one.
func NewPool(count int, shard history.Shard, login []Step, relogin time.Duration) *Pool {
	p := &Pool{
		login:       login,
		relogin:     relogin,
		shards:      max(shard.Count, 1),
		loginSlots:  make(chan struct{}, maxLoginsAtOnce),
		stopKeepers: func() {},
	}
	for number := shard.Index; number < count; number += p.shards {
		u := &user{pool: p, number: number, stagger: float64(number) / float64(count)}
		u.session.Store(newSession(nil)) // until it has logged in
		p.users = append(p.users, u)
	}
	return p
}

// Start logs every user in, and keeps them logged in until Close. It returns the
// error of the first login that fails.
func (p *Pool) Start(ctx context.Context, engine source.Engine) error {
	p.engine = engine
	// The keepers outlive the load, since writes are read back as their users.
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stopKeepers = stop

	logins, ctx := errgroup.WithContext(ctx)
	logins.SetLimit(maxLoginsAtOnce)
	for _, u := range p.users {
		logins.Go(func() error {
			session, err := u.logIn(ctx)
			for try := 0; try < p.Retries && errors.As(err, &serverError{}); try++ {
				source.Sleep(ctx, minLoginPause)
				session, err = u.logIn(ctx)
			}
			if err != nil {
				return fmt.Errorf("user %d %w: %w", u.number+1, ErrLogin, err)
			}
			u.session.Store(session)
			p.keepers.Go(func() { u.keepLoggedIn(keeping) })
			return nil
		})
	}
	return logins.Wait()
}

// EndLoad gives the history the sessions that lasted to the end of the load. Start
// must have succeeded.
func (p *Pool) EndLoad(context.Context) {
	p.loadEnded.Store(true)
	for _, u := range p.users {
		u.session.Load().report(history.SessionEnd{Ending: history.SessionKept})
	}
}

// Close stops the logins.
func (p *Pool) Close() {
	p.stopKeepers()
	p.keepers.Wait()
}

// Nth returns the present session of the shard's nth user, starting over after
// the last. A nil pool gives an empty session.
func (p *Pool) Nth(n int) *Session {
	if p == nil {
		return newSession(nil)
	}
	return p.users[n%len(p.users)].session.Load()
}

// SessionOf is like Nth, for a user's number.
func (p *Pool) SessionOf(number int) *Session {
	if p == nil {
		return newSession(nil)
	}
	return p.Nth(number / p.shards)
}

// Begin begins the nth journey of one kind, by each user in turn. A user who is
// logging in is passed over if another is ready. With a nil pool, each journey has
// cookies of its own.
func (p *Pool) Begin(n int64) *Journey {
	if p == nil {
		return &Journey{Session: newSession(nil), Values: map[string]string{}}
	}
	count := int64(len(p.users))
	chosen := p.users[n%count]
	for i := range min(count, maxSubstitutes) {
		if u := p.users[(n+i)%count]; !u.renewing.Load() && !u.session.Load().wasRejected() {
			chosen = u
			break
		}
	}
	chosen.journeys.Add(1)
	return &Journey{Session: chosen.session.Load(), Values: map[string]string{}, user: chosen}
}
