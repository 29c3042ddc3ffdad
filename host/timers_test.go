package host_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/natstest"
)

// setTimer sets a timer of the type "due" for the cause's entity.
func (r *rig) setTimer(ctx context.Context, cause *host.Event, key string, at time.Time) error {
	ev := &host.Event{ID: cause.IdempotencyKey + key, Entity: cause.Entity, Type: "due", Time: at, Data: []byte(cause.ID)}
	return r.store.ChangeTimers(ctx, abi.TimerChange{Cause: cause, Key: key, Event: ev})
}

// timerHandler takes the types "cancel", and "in-" with a duration. The key is the entity. It
// passes all else to other, which may be nil.
func (r *rig) timerHandler(other host.Handler) host.Handler {
	return func(ctx context.Context, ev *host.Event) error {
		if text, ok := strings.CutPrefix(ev.Type, "in-"); ok {
			wait, err := time.ParseDuration(text)
			return errors.Join(err, r.setTimer(ctx, ev, ev.Entity, time.Now().Add(wait)))
		} else if ev.Type == "cancel" {
			return r.store.ChangeTimers(ctx, abi.TimerChange{Cause: ev, Key: ev.Entity})
		} else if other != nil {
			return other(ctx, ev)
		}
		return nil
	}
}

func (r *rig) timers(reactor *host.Reactor) host.TimerStatus {
	r.Helper()
	status, err := reactor.Timers(r.Context())
	r.must(err)
	return *status
}

func (r *rig) awaitTimers(reactor *host.Reactor, waiting, due uint64) {
	r.Helper()
	// The server's count of due timers can lag, so the first read is confirmed.
	r.eventually(fmt.Sprint(waiting, " timers wait and ", due, " are due"), func() bool {
		first, second := r.timers(reactor), r.timers(reactor)
		return first.Waiting == waiting && second.Waiting == waiting && second.Due == due
	})
}

func (r *rig) timerStream() jetstream.Stream {
	r.Helper()
	for name := range r.js.StreamNames(r.Context()).Name() {
		if strings.HasPrefix(name, "rita-host_timers_") {
			stream, err := r.js.Stream(r.Context(), name)
			r.must(err)
			return stream
		}
	}
	r.Fatal("there is no stream of timers")
	return nil
}

func fired(recorders ...*recorder) (calls []call) {
	for _, rec := range recorders {
		calls = append(calls, slices.DeleteFunc(slices.Clone(rec.calls()), func(c call) bool { return !c.Timer })...)
	}
	return calls
}

// types lists the calls for an entity.
func (rec *recorder) types(entity string) string {
	var types []string
	for _, c := range rec.calls() {
		if c.Entity == entity {
			types = append(types, c.Type)
		}
	}
	return strings.Join(types, " ")
}

// eachOrder runs a test for a window of 1, for both orders and, unless ordered is true, for no order.
func eachOrder(t *testing.T, ordered bool, test func(*rig, host.ReactorConfig)) {
	skipIfShort(t)
	t.Parallel()
	for name, cfg := range map[string]host.ReactorConfig{
		"window 1": {}, "entity": {MaxAckPending: 8, Order: host.OrderEntity}, "stream": {MaxAckPending: 8, Order: host.OrderStream}, "none": {MaxAckPending: 8},
	} {
		if cfg.Name, cfg.Timers = "cart", true; !ordered || name != "none" {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newRig(t), cfg)
			})
		}
	}
}

func TestTimersAreSetReplacedAndCancelled(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		reactor, other := r.create(cfg), r.anotherProcess()
		here, there := r.record(reactor, r.timerHandler(nil)), other.record(other.get("cart"), other.timerHandler(nil))
		neighbour := r.record(r.create(host.ReactorConfig{Name: "neighbour", Timers: true}), nil)
		r.append("cart.replaced", "in-1h")
		replacing := r.append("cart.replaced", "in-300ms")
		r.append("cart.cancelled", "in-1h")
		r.append("cart.cancelled", "cancel")
		r.append("cart.unknown", "cancel")
		r.append("cart.distant", "in-17000h")
		r.append("cart.next", "in-9000h")
		r.awaitSettled(reactor)
		r.awaitTimers(reactor, 2, 0)

		calls := fired(here, there)
		if len(calls) != 1 || len(fired(neighbour)) > 0 {
			r.Fatalf("fired %+v, and in the neighbour %+v", calls, fired(neighbour))
		}
		if c := calls[0]; c.Entity != "cart.replaced" || c.Type != "due" || string(c.Data) != replacing.ID || c.Sequence != 0 || c.Attempt != 1 ||
			c.Meta["timer-key"] != "cart.replaced" || len(c.IdempotencyKey) != 32 || c.at.Before(c.Time) || c.Time.Before(replacing.Time.Add(300*ms)) {
			r.Errorf("fired %+v", c)
		}
		if next := time.Until(r.timers(reactor).Next); next < 8999*time.Hour || next > 9000*time.Hour {
			r.Errorf("the next timer is in %v", next)
		}
		if stored := r.stream().CachedInfo().State.LastSeq; stored != 7 {
			r.Errorf("the store has %d events", stored)
		}
	})
}

func TestTimersAreRetriedDeadLetteredAndRedriven(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		cfg.MaxDeliver, cfg.BackOff, cfg.Filters = 3, []time.Duration{ms, 2 * ms}, []string{"cart.*.in-0s"}
		reactor := r.create(cfg)
		rec := r.record(reactor, r.timerHandler(func(_ context.Context, ev *host.Event) error {
			if ev.Redriven {
				return nil
			}
			return errBusy
		}), host.WithFilters(cfg.Filters...))
		r.append("cart.1", "in-0s")
		r.awaitCalls(rec, 4)
		r.awaitTimers(reactor, 0, 0)
		letters := r.letters("cart")
		if len(letters) != 1 || !letters[0].Event.Timer || letters[0].Event.Type != "due" || letters[0].Attempts != 3 || letters[0].Cause != host.CauseExhausted {
			r.Fatalf("dead letters: %+v", letters)
		}
		r.must(r.store.Redrive(r.Context(), "cart", letters[0].ID))
		r.awaitCalls(rec, 5)
		r.wantHistory(rec, "1#1 0#1 0#2 0#3 0#1")
		for _, c := range fired(rec) {
			if c.IdempotencyKey != letters[0].Event.IdempotencyKey || !c.Time.Equal(letters[0].Event.Time) {
				r.Errorf("an attempt has the key %s and the time %v, and the dead letter %+v", c.IdempotencyKey, c.Time, letters[0].Event)
			}
		}
	})
}

func TestStuckTimerIsReportedAndSkipped(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		cfg.BackOff = []time.Duration{time.Hour}
		reactor, failed := r.create(cfg), make(chan uint64, 8)
		r.bind(reactor, r.timerHandler(always(errBusy)), host.WithObserver(func(o host.Outcome) {
			if o.Status == abi.Nak {
				failed <- o.Sequence
			}
		}))
		r.append("cart.1", "in-0s")
		sequence := natstest.Receive(r, failed)
		status, err := reactor.Status(r.Context())
		r.must(err)
		if problems := strings.Join(status.Problems, "\n"); !strings.Contains(problems, fmt.Sprint(sequence)) || !strings.Contains(problems, "busy") {
			r.Errorf("problems: %s", problems)
		}
		if oldest, err := reactor.OldestPending(r.Context()); oldest.IsZero() {
			r.Errorf("nothing is pending: %v", err)
		}
		_, err = r.store.SkipEvent(r.Context(), "cart", sequence)
		r.must(err)
		r.awaitTimers(reactor, 0, 0)
		if letters := r.letters("cart"); len(letters) != 1 || letters[0].Cause != host.CauseSkipped || !letters[0].Event.Timer {
			r.Errorf("dead letters: %+v", letters)
		}
	})
}

// overdue sets timers for cart.1 and cart.2, and has them fall due while the reactor is unbound.
func (r *rig) overdue(reactor *host.Reactor) {
	r.Helper()
	r.bind(reactor, r.timerHandler(nil))
	r.append("cart.1", "in-2s")
	r.append("cart.2", "in-2s")
	r.awaitSettled(reactor)
	r.unbind(reactor)
}

func TestCancelInTheBacklogWinsAfterDowntime(t *testing.T) {
	eachOrder(t, true, func(r *rig, cfg host.ReactorConfig) {
		reactor := r.create(cfg)
		r.overdue(reactor)
		r.fill(300)
		r.append("cart.1", "cancel")
		r.append("cart.2", "viewed")
		r.server.Stop()
		r.must(r.server.Start())
		r.eventually("the connection is back", r.js.Conn().IsConnected)
		r.awaitTimers(reactor, 0, 2)

		rec := r.record(reactor, r.timerHandler(nil))
		r.awaitTimers(reactor, 0, 0)
		if first, second := rec.types("cart.1"), rec.types("cart.2"); first != "cancel" || second != "viewed due" {
			r.Errorf("cart.1 got %q, and cart.2 %q", first, second)
		}
	})
}

func TestCancelWinsOverATimerThatWouldShareItsBatch(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 64, Order: host.OrderEntity})
	r.overdue(reactor)
	r.append("cart.1", "cancel")
	r.append("cart.2", "viewed")
	r.awaitTimers(reactor, 0, 2)
	rec := &recorder{respond: r.timerHandler(nil)}
	// Only the timers can end the wait of the batch.
	r.must(reactor.BindBatch(r.Context(), host.BatchConfig{Max: 16, Wait: time.Hour}, func(ctx context.Context, b *host.Batch) error {
		for i, ev := range b.Events {
			b.Fail(i, rec.handle(ctx, ev))
		}
		return nil
	}))
	defer r.unbind(reactor)
	r.awaitTimers(reactor, 0, 0)
	if first, second := rec.types("cart.1"), rec.types("cart.2"); first != "cancel" || second != "viewed due" {
		t.Errorf("cart.1 got %q, and cart.2 %q", first, second)
	}
}

func TestTimerWaitsOnlyForItsOwnEntity(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 8, Order: host.OrderEntity, BackOff: []time.Duration{5 * ms}})
	r.overdue(reactor)
	r.append("cart.1", "stuck")
	r.awaitTimers(reactor, 0, 2)
	var eventWorks, timerWorks atomic.Bool
	rec := r.record(reactor, func(_ context.Context, ev *host.Event) error {
		if ev.Entity == "cart.1" && (ev.Type == "stuck" && !eventWorks.Load() || ev.Timer && !timerWorks.Load()) {
			return errBusy
		}
		return nil
	})
	r.awaitTimers(reactor, 0, 1)
	eventWorks.Store(true)
	r.eventually("the timer has failed", func() bool { return strings.HasSuffix(rec.types("cart.1"), "due") })
	r.append("cart.1", "later")
	r.append("cart.3", "later")
	r.eventually("another entity has moved on", func() bool { return rec.types("cart.3") == "later" })
	timerWorks.Store(true)
	r.awaitSettled(reactor)
	if got := slices.Compact(strings.Fields(rec.types("cart.1"))); !slices.Equal(got, []string{"stuck", "due", "later"}) {
		t.Errorf("cart.1 got %v", got)
	}
}

func TestTimerCancelledWhileItWaitsForTheRateLimitDoesNotRun(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 8})
	release, cancelled := make(gate), make(chan time.Time, 1)
	rec := r.record(reactor, func(ctx context.Context, ev *host.Event) error {
		if ev.Timer {
			return nil
		}
		defer func() { cancelled <- time.Now() }()
		return errors.Join(r.setTimer(ctx, ev, "k", time.Now()), release.wait(ctx, ev), r.store.ChangeTimers(ctx, abi.TimerChange{Cause: ev, Key: "k"}))
	}, host.WithRateLimit(0.5))
	r.append("cart.1", "opened")
	r.awaitCalls(rec, 1)
	r.eventually("the timer is in the host", func() bool {
		due, err := r.timerStream().Consumer(r.Context(), "due")
		return err == nil && due.CachedInfo().NumAckPending == 1
	})
	close(release)
	at := natstest.Receive(t, cancelled)
	r.awaitTimers(reactor, 0, 0)
	if calls := fired(rec); len(calls) > 0 && calls[0].at.After(at) {
		t.Errorf("it ran %v after its cancel", calls[0].at.Sub(at))
	}
}

func TestLaterEventDecidesAKeyWhateverRunsFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 8})
	handle, laterDone := r.timerHandler(nil), map[string]gate{"cart.1": make(gate), "cart.2": make(gate)}
	r.bind(reactor, func(ctx context.Context, ev *host.Event) error {
		if ev.Sequence <= 2 {
			return errors.Join(laterDone[ev.Entity].wait(ctx, ev), handle(ctx, ev))
		}
		defer close(laterDone[ev.Entity])
		return handle(ctx, ev)
	})
	r.append("cart.1", "in-1h")
	r.append("cart.2", "cancel")
	r.append("cart.1", "cancel")
	r.append("cart.2", "in-5h")
	r.awaitSettled(reactor)
	if timers := r.timers(reactor); timers.Waiting != 1 || time.Until(timers.Next) < 4*time.Hour {
		t.Errorf("timers: %+v", timers)
	}
}

func TestTimerThatHasSetItsOwnKeyIsStillRetried(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		reactor := r.create(cfg)
		rec := r.record(reactor, r.timerHandler(func(ctx context.Context, ev *host.Event) error {
			return errors.Join(r.setTimer(ctx, ev, ev.Entity, ev.Time.Add(time.Hour)), failUntil(2, errBusy)(ctx, ev))
		}))
		r.append("cart.1", "in-0s")
		r.awaitCalls(rec, 3)
		r.awaitTimers(reactor, 1, 0)
		r.append("cart.1", "cancel")
		r.awaitTimers(reactor, 0, 0)
		r.wantHistory(rec, "1#1 0#1 0#2 2#1")
	})
}

func TestRecurringTimerDoesNotUndoACancel(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor, cancelled := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 8}), make(gate)
	rec := r.record(reactor, r.timerHandler(func(ctx context.Context, ev *host.Event) error {
		return errors.Join(cancelled.wait(ctx, ev), r.setTimer(ctx, ev, ev.Entity, ev.Time.Add(time.Hour)))
	}))
	r.append("cart.1", "in-0s")
	r.awaitCalls(rec, 2)
	r.append("cart.1", "cancel")
	r.awaitSettled(reactor)
	close(cancelled)
	r.eventually("the timer has finished", func() bool { return r.timers(reactor).Due == 0 })
	if timers := r.timers(reactor); timers.Waiting != 0 {
		t.Errorf("timers: %+v", timers)
	}
}

func TestRedrivenTimerSetsItsKeyUnlessThatHasANewTimer(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true})
	r.bind(reactor, r.timerHandler(func(ctx context.Context, ev *host.Event) error {
		if !ev.Redriven {
			return host.ErrUnprocessable
		}
		return r.setTimer(ctx, ev, ev.Entity, time.Now().Add(9*time.Hour))
	}))
	r.append("cart.1", "in-0s")
	r.append("cart.2", "in-0s")
	r.eventually("both are rejected", func() bool { return len(r.letters("cart")) == 2 })
	r.append("cart.1", "in-1h")
	r.awaitSettled(reactor)
	for _, letter := range r.letters("cart") {
		r.must(r.store.Redrive(t.Context(), "cart", letter.ID))
	}
	r.awaitRedrives(reactor)
	if timers := r.timers(reactor); timers.Waiting != 2 || time.Until(timers.Next) > time.Hour {
		t.Errorf("timers: %+v", timers)
	}
}

func TestPauseHoldsTimers(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		reactor := r.create(cfg)
		rec := r.record(reactor, r.timerHandler(nil))
		r.append("cart.1", "in-3s")
		r.awaitSettled(reactor)
		r.must(r.store.PauseReactor(r.Context(), "cart"))
		r.awaitTimers(reactor, 0, 1)
		r.unbind(reactor)
		r.bind(reactor, rec.handle)
		status, err := reactor.Status(r.Context())
		if r.must(err); len(fired(rec)) > 0 || !status.Paused {
			r.Errorf("it fired while paused: %+v", status)
		}
		r.must(r.store.ResumeReactor(r.Context(), "cart"))
		r.awaitCalls(rec, 2)
	})
}

func TestTimersOfATenantAndTheirDeadLettersAreItsOwn(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	root := newTenantRig(t)
	acme, bolt := root.tenant("acme"), root.tenant("bolt")
	first, second := acme.create(host.ReactorConfig{Name: "a", Timers: true}), bolt.create(host.ReactorConfig{Name: "b", Timers: true})
	rec := acme.record(first, acme.timerHandler(always(host.ErrUnprocessable)))
	bolt.bind(second, bolt.timerHandler(nil))
	acme.append("cart.1", "in-500ms")
	bolt.append("cart.1", "cancel")
	if c := acme.awaitCalls(rec, 2)[1]; c.Tenant != "acme" || !c.Timer {
		t.Errorf("fired %+v", c)
	}
	acme.awaitTimers(first, 0, 0)
	if own, others := acme.letters("a"), bolt.letters("a"); len(own) != 1 || len(others) != 0 {
		t.Errorf("the tenant sees %d dead letters, and another %d", len(own), len(others))
	}
}

func TestChangeTimersRefusals(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cause := r.append("cart.1", "opened")
	wantText(t, r.setTimer(t.Context(), cause, "k", time.Now()), "set Timers")
	results := make(chan error, 8)
	r.bind(r.create(host.ReactorConfig{Name: "cart", Timers: true}), func(ctx context.Context, ev *host.Event) error {
		results <- r.setTimer(ctx, ev, "", time.Now())
		results <- r.setTimer(ctx, ev, "k", time.Time{})
		results <- r.setTimer(ctx, ev, "k", time.Now().AddDate(11, 0, 0))
		results <- r.setTimer(ctx, &host.Event{Tenant: "acme"}, "k", time.Now())
		return nil
	})
	for _, want := range []error{abi.CodeInvalid, abi.CodeInvalid, abi.CodeLimit, host.ErrTenantNotSupported} {
		r.wantErr(natstest.Receive(t, results), want)
	}
}

// A stream with schedules drops its oldest messages when it is full.
func TestQuotaRefusesTimersAndDropsNone(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := join(t, natstest.RunConfig(t, natstest.LimitedAccount("max_file: 8MB, max_bytes_required: true")), host.StoreConfig{})
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true})
	type result struct {
		set                     uint64
		refusal, freeing, flood error
	}
	results := make(chan result, 1)
	r.bind(reactor, func(ctx context.Context, ev *host.Event) error {
		var got result
		for got.refusal == nil && got.set < 10_000 {
			if got.refusal = r.setTimer(ctx, ev, fmt.Sprint(got.set), time.Now().Add(time.Hour)); got.refusal == nil {
				got.set++
			}
		}
		// At the quota a timer can still be replaced, and a cancel is still remembered.
		later := &host.Event{Sequence: ev.Sequence + 1}
		got.freeing = errors.Join(r.setTimer(ctx, ev, fmt.Sprint(got.set-1), time.Now().Add(2*time.Hour)), r.store.ChangeTimers(ctx, abi.TimerChange{Cause: later, Key: "cancelled"}))
		for i := range 10 {
			got.freeing = errors.Join(got.freeing, r.store.ChangeTimers(ctx, abi.TimerChange{Cause: ev, Key: fmt.Sprint(i + 1)}))
		}
		got.freeing = errors.Join(got.freeing, r.setTimer(ctx, ev, "one more", time.Now().Add(time.Hour)), r.setTimer(ctx, ev, "cancelled", time.Now().Add(time.Hour)))
		for i := 0; got.flood == nil && i < 10_000; i++ {
			got.flood = r.store.ChangeTimers(ctx, abi.TimerChange{Cause: ev, Key: fmt.Sprint("never set ", i)})
		}
		results <- got
		return nil
	})
	r.append("cart.1", "opened")
	got := natstest.Receive(t, results)
	r.must(got.freeing)
	r.wantErr(got.flood, abi.CodeLimit)
	r.wantErr(got.refusal, abi.CodeLimit)
	wantText(t, got.refusal, "quota", "nats stream edit rita-host_timers_")
	if waiting, first := r.timers(reactor).Waiting, r.timerStream().CachedInfo().State.FirstSeq; waiting != got.set-9 || first != 1 {
		t.Errorf("%d of %d timers wait, from sequence %d", waiting, got.set-9, first)
	}
}

// The server does not fire a schedule again after it has failed to store the result.
func TestTimerThatFellDueAtTheStorageLimitIsNotLost(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := join(t, natstest.RunConfig(t, natstest.LimitedAccount("max_file: 256KB")), host.StoreConfig{})
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 8})
	rec := r.record(reactor, r.timerHandler(nil))
	filler, err := r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "filler"})
	r.must(err)
	r.append("cart.1", "in-2s")
	r.awaitSettled(reactor)
	for size := 64 << 10; size > 0; {
		if _, err := r.js.Publish(t.Context(), "filler", make([]byte, size)); err != nil {
			size /= 2
		}
	}
	r.eventually("the timer is overdue", func() bool { return time.Since(r.timers(reactor).Next) > 2*time.Second })
	r.must(filler.Purge(t.Context()))
	r.awaitCalls(rec, 2)
	r.eventually("that is logged", func() bool { return len(r.log.lines("scheduled them again", "timers=1")) > 0 })
}

func TestDeletedTimersAreReportedAndNewOnesWork(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		reactor := r.create(cfg)
		rec := r.record(reactor, r.timerHandler(nil))
		r.must(r.js.DeleteStream(r.Context(), r.timerStream().CachedInfo().Config.Name))
		r.eventually("the warning", func() bool { return strings.Contains(fmt.Sprint(reactor.Health().Warning), "its timers") })
		r.append("cart.1", "in-0s")
		r.eventually("the timer", func() bool { return len(fired(rec)) > 0 })
		r.unbind(reactor)

		r.must(r.js.DeleteStream(r.Context(), r.timerStream().CachedInfo().Config.Name))
		other := r.anotherProcess()
		again := other.get("cart")
		other.bind(again, always(nil))
		wantText(r.T, again.Health().Warning, "its timers", "were deleted")
	})
}

func TestTimersOutlastASwitchOffButNotTheirReactor(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	cfg := host.ReactorConfig{Name: "cart", Timers: true, Start: host.Position{New: true}}
	reactor := r.create(cfg)
	r.bind(reactor, r.timerHandler(nil))
	r.append("cart.1", "in-1h")
	r.awaitSettled(reactor)
	r.unbind(reactor)
	_, err := r.store.UpdateReactor(t.Context(), host.ReactorConfig{Name: "cart"})
	r.must(err)
	r.wantLog("timers are switched off", "timers=1")
	r.awaitTimers(reactor, 1, 0)

	r.must(r.store.DeleteReactor(t.Context(), "cart"))
	if timers := r.timers(r.create(cfg)); timers != (host.TimerStatus{}) {
		t.Errorf("a new reactor has inherited %+v", timers)
	}
}

// Without order, the changes to one key run at the same time.
func TestConcurrentChangesLeaveOneTimerForAKey(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "cart", Timers: true, MaxAckPending: 16})
	const keys = 40
	for i := range keys {
		for _, change := range []string{"in-1h", "cancel", "in-2h", "in-3h"} {
			r.append(fmt.Sprint("cart.", i), change)
		}
	}
	r.bind(reactor, r.timerHandler(nil))
	r.awaitSettled(reactor)
	if status := r.timers(reactor); status.Waiting != keys || time.Until(status.Next) < 2*time.Hour {
		t.Errorf("%d timers wait, the first until %v", status.Waiting, status.Next)
	}
}
