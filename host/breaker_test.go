package host_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
)

// service is what a handler calls. It is down until it is told otherwise.
type service struct {
	up     atomic.Bool
	failed atomic.Int64

	mu      sync.Mutex
	handled map[uint64]int // the attempt, by sequence
	tried   map[uint64]int
}

func newService() *service { return &service{handled: map[uint64]int{}, tried: map[uint64]int{}} }

func (s *service) handle(ctx context.Context, ev *host.Event) error {
	return s.handleBatch(ctx, &host.Batch{Events: []*host.Event{ev}})
}

func (s *service) handleBatch(_ context.Context, b *host.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.up.Load() {
		s.tried[b.Events[0].Sequence]++
		s.failed.Add(1)
		return errBusy
	}
	for _, ev := range b.Events {
		s.handled[ev.Sequence] = ev.Attempt
	}
	return nil
}

// attemptsSpent counts the attempts before each event's success.
func (s *service) attemptsSpent() (spent int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, attempt := range s.handled {
		spent += attempt - 1
	}
	return spent
}

func (r *rig) awaitBreaker(reactor *host.Reactor) *host.OpenBreaker {
	r.Helper()
	r.eventually("the breaker is open", func() bool { return reactor.Health().Breaker != nil })
	return reactor.Health().Breaker
}

func (r *rig) awaitProbes(s *service, n int64) {
	r.Helper()
	before := s.failed.Load()
	r.eventually(fmt.Sprint(n, " more calls have failed"), func() bool { return s.failed.Load() >= before+n })
}

func withBreaker(window int, order host.Order) host.ReactorConfig {
	return host.ReactorConfig{
		Name: "index", MaxAckPending: window, MaxDeliver: 3, Order: order, BackOff: []time.Duration{100 * ms},
		Breaker: host.BreakerConfig{After: 20, Probe: 10 * ms},
	}
}

func TestAnOutageUnderABacklogEndsWithNoDeadLetter(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	for _, order := range everyOrder[:2] {
		for _, batches := range []bool{false, true} {
			t.Run(fmt.Sprintf("order=%s,batches=%v", order, batches), func(t *testing.T) {
				t.Parallel()
				// 240 probes are two hours at the default interval.
				const events, probes = 15_000, 240
				r, s := newRig(t), newService()
				r.fillEntities(events, 1000)
				reactor := r.create(withBreaker(256, order))
				if batches {
					r.recordBatches(reactor, host.BatchConfig{Max: 50, Wait: 10 * ms}, s.handleBatch)
				} else {
					r.bind(reactor, s.handle, host.WithConcurrency(32))
				}
				r.awaitBreaker(reactor)
				r.awaitProbes(s, probes)
				s.up.Store(true)
				r.awaitSettled(reactor)
				r.wantDeadLetters()
				t.Logf("%d failed calls, on %d events; %d attempts spent", s.failed.Load(), len(s.tried), s.attemptsSpent())
				if len(s.handled) != events || s.failed.Load() > 2*probes || s.attemptsSpent() > 20 || len(s.tried) < 100 {
					t.Errorf("only %d events were handled, or those figures are wrong", len(s.handled))
				}
				if open := reactor.Health().Breaker; open != nil {
					t.Errorf("the breaker is still open: %+v", open)
				}
			})
		}
	}
}

func TestAnOutageAtAWindowOfOneHasItsBoundOnDeadLetters(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), newService()
	r.fill(20)
	cfg := withBreaker(1, host.OrderNone)
	cfg.BackOff = nil
	reactor := r.create(cfg)
	r.bind(reactor, s.handle)
	open := r.awaitBreaker(reactor)
	r.awaitProbes(s, 10)
	status, err := reactor.Status(t.Context())
	r.must(err)
	if status.Breaker == nil || !status.Breaker.Since.Equal(open.Since) || open.Reason != "busy" || time.Since(open.Since) > time.Minute {
		t.Errorf("the status has %+v and the health %+v", status.Breaker, open)
	}
	s.up.Store(true)
	r.awaitSettled(reactor)
	// That is (20 - 1) / 3.
	r.wantDeadLetters("1 exhausted 3", "2 exhausted 3", "3 exhausted 3", "4 exhausted 3", "5 exhausted 3", "6 exhausted 3")
	r.wantLog("ERROR", "the breaker is open", "busy")
	r.wantLog("the breaker is closed")
}

func TestOnePoisonEventOrAnyTermsLeaveTheBreakerClosed(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	r.fill(10)
	reactor := r.create(host.ReactorConfig{Name: "index", MaxAckPending: 10, MaxDeliver: 10, DeadLetters: host.KeepExhausted, Breaker: host.BreakerConfig{After: 2, Probe: time.Hour}})
	r.bind(reactor, func(_ context.Context, ev *host.Event) error {
		if ev.Sequence == 3 {
			return errBusy
		}
		return host.ErrUnprocessable
	})
	r.awaitSettled(reactor)
	r.wantDeadLetters("3 exhausted 10")
}

func TestQuickRetriesUseUpNoEventBeforeTheBreakerOpens(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r, s := newRig(t), newService()
	r.fill(100)
	cfg := withBreaker(256, host.OrderNone)
	cfg.BackOff = nil
	reactor := r.create(cfg)
	r.bind(reactor, s.handle, host.WithConcurrency(1), host.WithRateLimit(100))
	r.awaitBreaker(reactor)
	s.up.Store(true)
	r.awaitSettled(reactor)
	r.wantDeadLetters()
}

func TestAFewPoisonEventsOnAQuietStreamLeaveTheBreakerClosed(t *testing.T) {
	skipIfShort(t)
	forEveryOrder(t, func(r *rig, order host.Order) {
		r.fill(3)
		cfg := withBreaker(256, order)
		cfg.Breaker.Probe = time.Hour
		reactor := r.create(cfg)
		r.bind(reactor, always(errBusy))
		r.awaitSettled(reactor)
		r.wantDeadLetters("1 exhausted 3", "2 exhausted 3", "3 exhausted 3")
	})
}

func TestABreakerThatIsSwitchedOffAndOnIsClosed(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	r.fill(2)
	cfg := host.ReactorConfig{Name: "index", MaxAckPending: 2, Breaker: host.BreakerConfig{After: 2, Probe: time.Hour}}
	reactor := r.create(cfg)
	r.bind(reactor, always(errBusy))
	r.awaitBreaker(reactor)
	r.unbind(reactor)
	for _, cfg := range []host.ReactorConfig{{Name: "index"}, cfg} {
		_, err := r.store.UpdateReactor(t.Context(), cfg)
		r.must(err)
	}
	r.bind(reactor, always(nil))
	r.awaitSettled(reactor)
}

func TestPoisonEventsThatOpenTheBreakerEndAsDeadLetters(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, batches := range []bool{false, true} {
		t.Run(fmt.Sprint("batches=", batches), func(t *testing.T) {
			t.Parallel()
			const poison = 8
			r := newRig(t)
			r.fill(poison)
			reactor := r.create(host.ReactorConfig{Name: "index", MaxAckPending: 64, MaxDeliver: 2, Breaker: host.BreakerConfig{After: 4, Probe: 10 * ms}})
			if handle := failUpTo(poison); batches {
				r.recordBatches(reactor, host.BatchConfig{Max: poison, Wait: 5 * ms}, func(ctx context.Context, b *host.Batch) error {
					for i, ev := range b.Events {
						b.Fail(i, handle(ctx, ev))
					}
					return nil
				})
			} else {
				r.bind(reactor, handle, host.WithConcurrency(1))
			}
			r.awaitBreaker(reactor)
			r.eventually("a trickle of good events has let every bad one run out of attempts", func() bool {
				if reactor.Health().Breaker != nil {
					r.append("order.good", "order-placed")
				}
				n, err := r.store.CountDeadLetters(t.Context(), "index")
				return err == nil && n == poison
			})
			r.append("order.good", "order-placed")
			r.awaitSettled(reactor)
		})
	}
}

func failUpTo(sequence uint64) host.Handler {
	return func(_ context.Context, ev *host.Event) error {
		if ev.Sequence <= sequence {
			return errBusy
		}
		return nil
	}
}

func TestTheBreakerHoldsAcrossHostsAndSwaps(t *testing.T) {
	skipIfShort(t)
	forEveryOrder(t, func(r *rig, order host.Order) {
		const events, interval = 300, 50 * ms
		s := newService()
		r.fill(events)
		cfg := withBreaker(32, order)
		cfg.Breaker, cfg.MaxDeliver = host.BreakerConfig{After: 3, Probe: interval}, 2
		first := r.create(cfg)
		r.bind(first, s.handle, host.WithConcurrency(16))
		since := r.awaitBreaker(first).Since
		r.awaitProbes(s, 2)
		letters, err := r.store.CountDeadLetters(r.Context(), "index")
		r.must(err)

		began, failed := time.Now(), s.failed.Load()
		// Each new process takes over the events that the one before it has requeued.
		hosts := []*host.Reactor{first}
		for range 4 {
			next := r.anotherProcess().get("index")
			r.bind(next, s.handle, host.WithConcurrency(16))
			if open := next.Health().Breaker; open == nil || !open.Since.Equal(since) {
				r.Errorf("a new host finds %+v, want it open since %v", open, since)
			}
			r.awaitProbes(s, 3)
			if hosts = append(hosts, next); len(hosts) > 2 {
				r.unbind(hosts[0])
				hosts = hosts[1:]
			}
		}
		// Closing clears the record, so both hosts need their turns to read what the last drain has stored.
		r.awaitProbes(s, 8)
		// Requests that were in flight at the start allow for two more.
		if probes, most := s.failed.Load()-failed, int64(time.Since(began)/interval)+3; probes > most {
			r.Errorf("%d probes went out in %d intervals", probes, most)
		}
		s.up.Store(true)
		r.awaitSettled(hosts[0])
		if spent := s.attemptsSpent(); spent > 2 || letters > 1 || len(s.handled)+int(letters) != events {
			r.Errorf("%d events were handled with %d attempts spent, and %d were dead letters before the breaker opened", len(s.handled), spent, letters)
		}
		r.eventually("every host's breaker is closed", func() bool { return hosts[0].Health().Breaker == nil && hosts[1].Health().Breaker == nil })
	})
}

func TestNothingInFlightRunsOutOfAttemptsWhileTheBreakerIsOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fill(10)
	reactor := r.create(host.ReactorConfig{Name: "index", MaxAckPending: 10, MaxDeliver: 1, Breaker: host.BreakerConfig{After: 2, Probe: time.Hour}})
	var running sync.WaitGroup
	running.Add(10)
	release, observed := make(gate), new(atomic.Int64)
	r.bind(reactor, func(ctx context.Context, ev *host.Event) error {
		running.Done()
		if running.Wait(); ev.Sequence > 2 {
			_ = release.wait(ctx, ev)
		}
		if ev.Sequence == 3 {
			return nil // A call from before the outage does not close the breaker.
		}
		return errBusy
	}, host.WithObserver(func(host.Outcome) { observed.Add(1) }))
	r.awaitBreaker(reactor)
	close(release)
	r.eventually("every call has ended", func() bool { return observed.Load() == 10 })
	if n, err := r.store.CountDeadLetters(t.Context(), "index"); n != 1 || err != nil || reactor.Health().Breaker == nil {
		t.Errorf("%d dead letters, %v, and the breaker is %v; want only the failure before it opened", n, err, reactor.Health().Breaker)
	}
}

func TestTheLoadReturnsGradually(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r, s := newRig(t), newService()
	r.fill(400)
	cfg := withBreaker(64, host.OrderNone)
	cfg.Breaker.Probe = 300 * ms
	reactor := r.create(cfg)
	var mu sync.Mutex
	var running int
	var atStart []int
	r.bind(reactor, func(ctx context.Context, ev *host.Event) error {
		if err := s.handle(ctx, ev); err != nil {
			return err
		}
		mu.Lock()
		running++
		atStart = append(atStart, running)
		mu.Unlock()
		time.Sleep(10 * ms) // The service's latency.
		mu.Lock()
		defer mu.Unlock()
		running--
		return nil
	}, host.WithConcurrency(8))
	r.awaitBreaker(reactor)
	r.eventually("the calls in flight have failed", func() bool { return len(r.log.lines("held_by_breaker")) > 0 || s.failed.Load() >= 20 })
	r.awaitProbes(s, 9)
	s.up.Store(true)
	r.awaitSettled(reactor)
	// The probe runs alone, and then the limit doubles at most once per call.
	if slices.Max(atStart[:2]) > 1 || slices.Max(atStart[:4]) > 3 || slices.Max(atStart) != 8 {
		t.Errorf("calls running at each start: %v", atStart)
	}
}

func TestAHeldEventKeepsItsDelayAndAPauseStopsTheProbes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fill(3)
	reactor := r.create(host.ReactorConfig{Name: "index", MaxAckPending: 10, Breaker: host.BreakerConfig{After: 2, Probe: 10 * ms}})
	rec := r.record(reactor, func(_ context.Context, ev *host.Event) error {
		if ev.Sequence < 3 {
			return &abi.Failure{Reason: "come back later", Delay: time.Hour}
		}
		return errBusy
	}, host.WithConcurrency(1))
	r.awaitCalls(rec, 6)
	r.must(r.store.PauseReactor(t.Context(), "index"))
	before := len(rec.calls())
	_, err := reactor.Status(t.Context()) // This takes 15 intervals.
	r.must(err)
	if calls := rec.calls(); len(calls) > before+2 || slices.ContainsFunc(calls[2:], func(c call) bool { return c.Sequence != 3 || c.Attempt != 1 }) {
		t.Errorf("after %d calls it was paused: %s", before, rec.history())
	}
}

func TestBreakerAndJitterAreStoredAndChecked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "index", BackOffJitter: 0.25, Breaker: host.BreakerConfig{After: 5}})
	if cfg := r.info(reactor).Config; cfg.BackOffJitter != 0.25 || cfg.Breaker != (host.BreakerConfig{After: 5, Probe: 30 * time.Second}) {
		t.Errorf("read back %+v", cfg)
	}
	_, err := r.store.CreateReactor(t.Context(), host.ReactorConfig{Name: "index"})
	wantText(t, err, "BackOffJitter", "Breaker")
	_, err = r.store.CreateReactor(t.Context(), host.ReactorConfig{Name: "bad", BackOffJitter: 2, Breaker: host.BreakerConfig{After: 1, Probe: ms}})
	wantText(t, err, "0 to 1", "use 2 to", "use 10ms to")
}

func TestJitterSpreadsTheRetries(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fill(10)
	r.bind(r.create(host.ReactorConfig{Name: "index", MaxAckPending: 10, BackOff: []time.Duration{time.Hour}, BackOffJitter: 0.5}), always(errBusy))
	r.eventually("every event has failed", func() bool { return len(r.log.lines("retry_in=")) == 10 })
	if same := r.log.lines("retry_in=1h0m0s"); len(same) > 0 {
		t.Errorf("these had no jitter: %q", same)
	}
}
