//go:build unix

package faultrun

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
)

const (
	// waitLimit bounds a wait in which no event is finished.
	waitLimit    = 90 * time.Second
	pollInterval = 5 * time.Millisecond
)

type settings struct {
	seed                  uint64
	events, faults, hosts int
	// clustered selects three servers and three replicas.
	clustered bool
	// These two switch a guarantee off in host.toml, but not its check.
	withoutDeadLetters, withoutOrder bool
	// ignoredChange is "set" or "cancel" if the guests leave that out, although it is checked.
	ignoredChange string
}

// run is the servers, hosts and ledger of one fault run.
type run struct {
	settings
	dir string
	// abort cancels ctx, which kills every process.
	ctx           context.Context
	abort         context.CancelCauseFunc
	background    sync.WaitGroup
	faultInjected atomic.Bool

	servers []*server
	routes  []route
	// serversFaultLock is held for the length of a fault. It guards the times from a
	// leader's kill, and from a split, until the hosts had recovered.
	serversFaultLock sync.Mutex
	outages, splits  []time.Duration

	module    module
	runners   []*hostRunner
	ledger    *ledger
	timers    *timerLedger
	ledgerURL string
	trackers  []deadLetterTracker
	js        jetstream.JetStream
	store     *host.Store
	// connection ends when the run's own connection to the server does.
	connection atomic.Pointer[context.Context]
}

func newRun(t *testing.T, s settings, events []*event) *run {
	r := &run{settings: s, dir: t.ArtifactDir(), trackers: make([]deadLetterTracker, len(reactors))}
	r.ctx, r.abort = context.WithCancelCause(t.Context())
	// The panic of a test that times out would leave the processes behind.
	if deadline, ok := t.Deadline(); ok {
		timer := time.AfterFunc(time.Until(deadline)-5*time.Second, func() { r.abort(errors.New("out of time; raise -timeout")) })
		t.Cleanup(func() { timer.Stop() })
	}
	r.ledger = newLedger(events, r.readDeadLetters)
	r.ledger.withoutOrder = s.withoutOrder
	r.timers = newTimerLedger(events, s.ignoredChange)
	routes := http.NewServeMux()
	routes.Handle("/", r.ledger)
	routes.Handle("/timers/", r.timers)
	web := httptest.NewServer(routes)
	r.ledgerURL = web.URL
	t.Cleanup(func() {
		r.background.Wait()
		web.Close()
	})
	return r
}

// start brings everything up, and waits until every host has bound every reactor.
func (r *run) start() error {
	if err := errors.Join(r.module.installNext(r.dir), r.newServers()); err != nil {
		return err
	}
	if err := r.startServers(r.servers...); err != nil {
		return err
	}
	if err := r.connect(); err != nil {
		return err
	}
	for i := range r.hosts {
		h, err := r.newHost(i)
		if err != nil {
			return err
		}
		r.runners = append(r.runners, h)
		if err := h.start(); err != nil {
			return err
		}
	}
	return r.awaitIdle()
}

func (r *run) connect() error {
	link, err := r.newClientProxy()
	if err != nil {
		return err
	}
	connection, disconnect := context.WithCancel(r.ctx)
	r.connection.Store(new(connection))
	conn, err := host.Connect(link.url(), nats.ReconnectWait(pollInterval), nats.ReconnectJitter(0, 0), nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(*nats.Conn, error) {
			disconnect()
			connection, disconnect = context.WithCancel(r.ctx)
			r.connection.Store(new(connection))
		}))
	if err != nil {
		return err
	}
	context.AfterFunc(r.ctx, conn.Close)
	if r.js, err = jetstream.New(conn); err != nil {
		return err
	}
	r.store, err = host.OpenStore(r.ctx, r.js, host.StoreConfig{Name: storeName, Replicas: len(r.servers), Logger: slog.New(slog.DiscardHandler)})
	return err
}

// request calls send with a context that ends when the connection is lost.
func (r *run) request(send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(*r.connection.Load(), waitLimit)
	defer cancel()
	return send(ctx)
}

// await polls until check returns nil.
func (r *run) await(what string, check func() error) error {
	finished, since := -1, time.Now()
	for err := check(); err != nil; err = check() {
		if _, now := r.ledger.progress(); now > finished {
			finished, since = now, time.Now()
		}
		if time.Since(since) > waitLimit {
			r.abort(fmt.Errorf("timed out waiting for %s: %w", what, err))
		}
		if sleep(r.ctx, pollInterval); r.ctx.Err() != nil {
			return fmt.Errorf("the run ended while waiting for %s: %w", what, err)
		}
	}
	return nil
}

func (r *run) status(of reactor) (status *host.ReactorStatus, err error) {
	err = r.request(func(ctx context.Context) error {
		handle, err := r.store.GetReactor(ctx, of.name)
		if err == nil {
			status, err = handle.Status(ctx)
		}
		return err
	})
	return status, err
}

// awaitIdle waits until nothing is left to do, and every host runs the latest
// module for every reactor and reports no problem.
func (r *run) awaitIdle() error {
	for _, reactor := range slices.Concat(reactors, timerReactors) {
		err := r.await(reactor.name+" to be idle", func() error {
			status, err := r.status(reactor)
			if err != nil {
				return err
			}
			current := 0
			for _, binding := range status.Bindings {
				current += oneIf(r.module.isBound(binding))
			}
			if status.Pending+status.Redrives > 0 || status.Unacknowledged > 0 || len(status.Problems) > 0 || current != r.hosts {
				return fmt.Errorf("%+v", *status)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
