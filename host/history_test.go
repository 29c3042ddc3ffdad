package host_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/natstest"
	"github.com/rita-host/rita-host/internal/rita"
)

// history lists the sequences of past events.
func (r *rig) history(current *host.Event, entity string, after uint64, filters ...string) (string, error) {
	var sequences []string
	for past, err := range r.store.History(r.Context(), current, entity, filters, after) {
		if err != nil {
			return "", err
		}
		sequences = append(sequences, fmt.Sprint(past.Sequence))
	}
	return strings.Join(sequences, " "), nil
}

func TestHistoryEqualsAFilterOverTheStore(t *testing.T) {
	t.Parallel()
	r, random := newRig(t), rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var events []*host.Event
	for range 60 {
		events = append(events, r.append(pick("order.1", "order.10", "cart.1"), pick("placed", "paid", "label.printed")))
	}
	for range 60 {
		current, after, entity := events[random.IntN(len(events))], uint64(random.IntN(20)), pick("order.1", "cart.1", "order.2")
		filters := []string{pick("*", ">", "*.*.paid"), pick("order", "order.1.placed", "order.>", "*.*.label.>", "cart.10")}
		var want []string
		for _, ev := range events[min(after, current.Sequence-1) : current.Sequence-1] {
			if ev.Entity == entity && (rita.Matches(filters[0], entity, ev.Type) || rita.Matches(filters[1], entity, ev.Type)) {
				want = append(want, fmt.Sprint(ev.Sequence))
			}
		}
		if got, err := r.history(current, entity, after, filters...); err != nil || got != strings.Join(want, " ") {
			t.Errorf("%s in %v from %d to %d: got %q, %v; want %v", entity, filters, after, current.Sequence, got, err, want)
		}
	}
	if consumers := r.stream().CachedInfo().State.Consumers; consumers != 0 {
		t.Errorf("the reads have left %d consumers", consumers)
	}
}

func TestHistoryOfAnEntityWithManyTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var events []*host.Event
	var want []string
	for i := range 300 {
		events, want = append(events, &host.Event{Entity: "order.1", Type: fmt.Sprint("step-", i)}), append(want, fmt.Sprint(i+1))
	}
	_, err := r.store.Append(t.Context(), events...)
	r.must(err)
	if got, err := r.history(events[299], "order.1", 0, "order"); err != nil || got != strings.Join(want[:299], " ") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHistoryIsTheSameForARetryARedriveAndAReplay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.append("order.1", "placed")
	shipped := r.append("order.1", "shipped")
	reactor, seen := r.create(host.ReactorConfig{Name: "mail", Filters: []string{"*.*.shipped"}, MaxDeliver: 2, Start: host.Position{Sequence: 2}}), make(chan string, 8)
	r.bind(reactor, func(ctx context.Context, ev *host.Event) error {
		_, appendErr := r.store.Append(ctx, &host.Event{Entity: "order.1", Type: "noted"})
		got, err := r.history(ev, ev.Entity, 0, "order")
		if seen <- fmt.Sprint(got, errors.Join(err, appendErr)); ev.Redriven || ev.Replayed {
			return nil
		}
		return errBusy
	})
	r.awaitSettled(reactor)
	r.must(r.store.Redrive(t.Context(), "mail", r.onlyLetter("mail").ID))
	runs := 3
	if err := r.store.ReplayReactor(t.Context(), "mail", host.Position{Sequence: shipped.Sequence}); err == nil {
		runs++
	} else {
		wantText(t, err, "needs nats-server 2.14")
	}
	for range runs {
		if got := natstest.Receive(t, seen); got != "1<nil>" {
			t.Errorf("got %q", got)
		}
	}
}

func TestHistoryOfATimerEndsWhenItFellDue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.append("cart.1", "opened")
	timer := &host.Event{Timer: true, Time: time.Now()}
	r.append("cart.1", "closed")
	if got, err := r.history(timer, "cart.1", 0, "cart"); got != "1" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHistoryStaysInItsTenantAndGrant(t *testing.T) {
	t.Parallel()
	root := newTenantRig(t)
	acme, bolt := root.tenant("acme"), root.tenant("bolt")
	acme.append("order.1", "placed")
	bolt.append("order.1", "placed")
	_, err := root.js.PublishMsg(t.Context(), &nats.Msg{Subject: "$ES.orders.acme.order.1.paid", Header: nats.Header{"Rita-Time": {"noon"}}})
	root.must(err)
	current := acme.append("order.1", "shipped")
	for _, r := range []*rig{root, acme} {
		if got, err := r.history(current, "order.1", 0, ">"); got != "1" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
	root.wantLog("history leaves out", "seq=3")
	_, err = bolt.history(current, "order.1", 0, ">")
	root.wantErr(err, host.ErrTenantMismatch)
	_, err = acme.history(current, "customer.1", 0, "order")
	root.wantErr(err, abi.CodeDenied)
	for _, entity := range []string{"order.*", "order.>", "*.1", "order", "order.1.placed", "order.1 x", ""} {
		_, err = acme.history(current, entity, 0, ">")
		root.wantErr(err, abi.CodeInvalid)
	}
}

func TestHistoryOfAPlainStream(t *testing.T) {
	t.Parallel()
	r, err := newRig(t).plain(jetstream.StreamConfig{}, 3)
	r.must(err)
	r.publish("orders.eu.1.placed", "orders.eu.10.placed", "orders.us.1", "orders.1.2.paid", "orders.eu.1.label.printed", "orders.eu.1.shipped")
	current := &host.Event{Sequence: 6}
	for filter, want := range map[string]string{">": "1 3 5", "orders.eu.>": "1 5", "orders.*.*.placed": "1"} {
		if got, err := r.history(current, "1", 0, filter); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", filter, got, err, want)
		}
	}
	_, err = r.history(current, "*", 0, ">")
	r.wantErr(err, abi.CodeInvalid)
	r, err = r.plain(jetstream.StreamConfig{}, 0)
	r.must(err)
	_, err = r.history(current, "1", 0, ">")
	wantText(t, err, "entity_token")
}
