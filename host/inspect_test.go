package host_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inspect"
)

func (r *rig) inspected(q inspect.Query) (events []*inspect.Event) {
	r.Helper()
	for ev, err := range inspect.Of(r.store).Events(r.Context(), q) {
		r.must(err)
		events = append(events, ev)
	}
	return events
}

// awaitOutcomes waits until a reactor's outcomes for all of its events are as wanted, and returns them.
func (r *rig) awaitOutcomes(reactor string, want ...string) (outcomes []inspect.Outcome) {
	r.Helper()
	r.eventually(fmt.Sprint("the outcomes ", want), func() bool {
		all, err := inspect.Of(r.store).Outcomes(r.Context(), reactor, r.inspected(inspect.Query{}))
		r.must(err)
		outcomes = slices.Concat(all...)
		var got []string
		for _, o := range outcomes {
			got = append(got, strings.TrimSuffix(strings.TrimSpace(fmt.Sprint(o.Stage, " ", o.Attempt, " ", o.Reason)), " 0"))
		}
		r.Log(got)
		return slices.Equal(got, want)
	})
	return outcomes
}

func TestInspectedEventsAreSelectedInOrder(t *testing.T) {
	t.Parallel()
	r := newTenantRig(t)
	acme, other := r.tenant("acme"), r.tenant("other")
	acme.fill(1500)
	other.append("order.7", "order.paid")
	acme.append("order.7", "order.paid")
	acme.append("cart.7", "emptied")
	acme.create(host.ReactorConfig{Name: "mail", Filters: []string{"cart", "order.7.>"}})
	all := r.inspected(inspect.Query{})
	for i, ev := range all {
		if ev.Sequence != uint64(i+1) || ev.Undecodable != nil {
			t.Fatalf("event %d is %+v", i+1, ev)
		}
	}
	for want, q := range map[string]inspect.Query{
		"[8 1501 1502]":    {Entity: "order.7"},
		"[8 1502]":         {Entity: "order.7", Tenant: "acme"},
		"[1501 1502]":      {Type: "order.paid"},
		"[8 1502 1503]":    {Reactor: "mail"},
		"[1503]":           {Filters: []string{"cart"}},
		"[1501 1502 1503]": {Since: all[1500].Stored},
		"[7 8]":            {From: 7, Through: 8},
		"[]":               {Filters: []string{"cart"}, Entity: "order.7"},
	} {
		var got []uint64
		for _, ev := range r.inspected(q) {
			got = append(got, ev.Sequence)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%+v selects %v, want %s", q, got, want)
		}
	}

	// The rest is read without the consumer that is deleted here.
	opened, err := r.js.Stream(r.Context(), stream)
	r.must(err)
	var last uint64
	for ev, err := range inspect.Of(r.store).Events(r.Context(), inspect.Query{}) {
		r.must(err)
		if last++; ev.Sequence != last {
			t.Fatalf("got event %d, want %d", ev.Sequence, last)
		} else if last != 1 {
			continue
		}
		for name := range opened.ConsumerNames(r.Context()).Name() {
			r.must(opened.DeleteConsumer(r.Context(), name))
		}
	}
	info, err := opened.Info(r.Context())
	r.must(err)
	if last != 1503 || len(all) != 1503 || info.State.Consumers != 0 {
		t.Errorf("read %d and %d events, and left %d consumers", len(all), last, info.State.Consumers)
	}
}

func TestOutcomesOfAnUnorderedReactor(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	r.fill(5)
	reactor := r.create(host.ReactorConfig{Name: "mail", Start: host.Position{Sequence: 2}, BackOff: []time.Duration{time.Hour}, MaxAckPending: 10})
	r.awaitOutcomes("mail", "before start", "waiting", "waiting", "waiting", "waiting")

	release := make(gate)
	r.bind(reactor, func(ctx context.Context, ev *host.Event) error {
		switch {
		case ev.Sequence == 2 || ev.Redriven:
			return errBusy
		case ev.Sequence == 4:
			return &abi.Failure{Cause: abi.ErrUnprocessable, Reason: "no address"}
		case ev.Sequence == 5:
			return release.wait(ctx, ev)
		}
		return nil
	})
	outcomes := r.awaitOutcomes("mail", "before start", "retrying 1 busy", "done", "dead-lettered 1 no address", "in flight")
	close(release)
	r.must(r.store.Redrive(r.Context(), "mail", outcomes[3].DeadLetter))
	r.awaitOutcomes("mail", "before start", "retrying 1 busy", "done", "retrying 1 busy", "done")

	r.unbind(reactor)
	r.awaitOutcomes("mail", "before start", "unknown", "unknown", "waiting", "unknown")
}

func TestOutcomesOfAnOrderedReactorOutlastASwap(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	for _, entity := range []string{"order.1", "order.2", "order.1"} {
		r.append(entity, "placed")
	}
	reactor := r.create(host.ReactorConfig{Name: "mail", Order: host.OrderEntity, MaxAckPending: 10, BackOff: []time.Duration{time.Hour}})
	handler := func(_ context.Context, ev *host.Event) error {
		if ev.Sequence == 1 {
			return errBusy
		}
		return nil
	}
	r.bind(reactor, handler)
	if behind := r.awaitOutcomes("mail", "retrying 1 busy", "done", "waiting")[2]; behind.Note != "behind event 1" {
		t.Errorf("got %+v", behind)
	}
	r.unbind(reactor)
	r.bind(reactor, handler)
	r.awaitOutcomes("mail", "retrying 1", "done", "waiting")
}

func TestOutcomesThatOnlyTheServerGives(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	r.fill(2)
	late := r.create(host.ReactorConfig{Name: "late", Start: host.Position{New: true}, BackOff: []time.Duration{time.Hour}})
	moved := r.create(host.ReactorConfig{Name: "moved", DeadLetters: host.KeepNone})
	r.append("order.9", "placed")

	r.bind(late, always(errBusy))
	r.awaitOutcomes("late", "before start", "before start", "retrying 1 busy")
	r.unbind(late)
	r.awaitOutcomes("late", "before start", "before start", "waiting")

	r.needReplay()
	r.must(r.store.ReplayReactor(r.Context(), "moved", host.Position{Sequence: 3}))
	r.bind(moved, always(nil))
	if done := r.awaitOutcomes("moved", "unknown", "unknown", "done")[2]; !strings.Contains(done.Note, "or failed") {
		t.Errorf("with no dead letters, got %+v", done)
	}
	r.must(r.store.ReplayReactor(r.Context(), "moved", host.Position{Sequence: 2}))
	r.awaitOutcomes("moved", "unknown", "done", "done")
}

func TestInspectedStateIsNeitherCreatedNorResized(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := inspect.Of(r.store).State(r.Context(), "mail")
	r.wantErr(err, inspect.ErrNoState)
	own, err := r.store.OpenState(r.Context(), host.StateConfig{Reactor: "mail", Quota: 1 << 20})
	r.must(err)
	for i := range 300 {
		_, err = own.Put(r.Context(), "", abi.Write{Key: fmt.Sprint(i % 250), Value: fmt.Append(nil, i)})
		r.must(err)
	}
	state, err := inspect.Of(r.store).State(r.Context(), "mail")
	r.must(err)
	next := 50
	for entry, err := range state.Entries(r.Context(), "") {
		r.must(err)
		if entry.Key != fmt.Sprint(next%250) || string(entry.Value) != fmt.Sprint(next) {
			t.Fatalf("entry %d is %+v", next, entry)
		}
		next++
	}
	var sizes []int64
	for info := range r.js.ListStreams(r.Context(), jetstream.WithStreamListSubject("$KV.>")).Info() {
		sizes = append(sizes, info.Config.MaxBytes)
	}
	if next != 300 || !slices.Equal(sizes, []int64{1 << 20}) {
		t.Errorf("the entries end at %d, and the quotas are %v", next, sizes)
	}
}
