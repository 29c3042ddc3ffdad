package host_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/budget"
)

// newCloudRig returns a rig on a stream of CloudEvents, on "orders.>".
func newCloudRig(t *testing.T) *rig {
	r, err := newRig(t).plain(jetstream.StreamConfig{}, 0)
	r.must(err)
	r.store, err = host.OpenStore(t.Context(), r.js, host.StoreConfig{
		Name: "shop", Stream: "ORDERS", Format: "cloudevents", Logger: slog.New(slog.NewTextHandler(r.log, nil)),
	})
	r.must(err)
	return r
}

func (r *rig) publishCloudEvent(source, id, subject, data string) {
	r.Helper()
	_, err := r.js.Publish(r.Context(), "orders.a",
		fmt.Appendf(nil, `{"specversion":"1.0","type":"paid","source":%q,"id":%q,"subject":%q,"data":%q}`, source, id, subject, data))
	r.must(err)
}

func TestACloudEventPublishedTwiceHasOneKey(t *testing.T) {
	t.Parallel()
	r := newCloudRig(t)
	r.publishCloudEvent("/shop", "1", "order 7", "x")
	_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "orders.b", Data: []byte(`"x"`), Header: nats.Header{
		"ce-specversion": {"1.0"}, "ce-type": {"paid"}, "ce-source": {"%2Fshop"}, "ce-id": {"1"}, "ce-subject": {"order%207"}, nats.MsgIdHdr: {"other"},
	}})
	r.must(err)
	r.publishCloudEvent("/till", "1", "order 7", "x")
	r.publishCloudEvent("/shop", "2", "order 7", "x")

	calls := r.awaitCalls(r.record(r.create(host.ReactorConfig{Name: "r", Order: host.OrderEntity}), nil), 4)
	for i, ev := range calls {
		if isSame := ev.IdempotencyKey == calls[0].IdempotencyKey; isSame != (i < 2) || ev.Entity != "order 7" || string(ev.Data) != `"x"` {
			t.Errorf("call %d has %+v, and the first the key %s", i, ev.Event, calls[0].IdempotencyKey)
		}
	}
}

func TestDeadLettersOfCloudEvents(t *testing.T) {
	t.Parallel()
	r := newCloudRig(t)
	r.publishCloudEvent("/shop", "1", "7", "x")
	r.publish("orders.a")
	rec := r.record(r.create(host.ReactorConfig{Name: "r", Order: host.OrderStream}), failUntilRedriven)
	r.eventually("there are two letters", func() bool { return len(r.letters("r")) == 2 })
	letters := r.letters("r")
	if letters[1].Cause != host.CauseUndecodable || string(letters[1].Event.Data) != "{}" {
		t.Errorf("%+v", letters[1])
	}
	wantText(t, errors.New(letters[1].Reason), "not a valid CloudEvent", `add "specversion"`)
	r.must(r.store.Redrive(t.Context(), "r", letters[0].ID))
	calls := r.awaitCalls(rec, 2)
	for _, ev := range []host.Event{letters[0].Event, calls[1].Event} {
		if ev.ID != "1" || ev.Entity != "7" || string(ev.Data) != `"x"` || ev.IdempotencyKey != calls[0].IdempotencyKey {
			t.Errorf("%+v, after %+v", ev, calls[0].Event)
		}
	}
}

func failUntilRedriven(_ context.Context, ev *host.Event) error {
	if ev.Redriven {
		return nil
	}
	return errRejected
}

// Over the budget, a new session drops the data of older events, which holds the subject
// of a structured one. The test is not parallel, because the budget is the whole process's.
func TestCloudEventsKeepTheirEntityOverTheMemoryBudget(t *testing.T) {
	skipIfShort(t)
	const events, size = 20, 200_000
	defer budget.SetLimit(budget.CurrentUsage().Limit)
	r := newCloudRig(t)
	for i := range events {
		r.publishCloudEvent("/shop", fmt.Sprint(i), "7", strings.Repeat("x", size))
	}
	reactor := r.create(host.ReactorConfig{Name: "r", Order: host.OrderEntity, MaxAckPending: 100})
	r.record(reactor, make(gate).wait)
	r.eventually("all are held", func() bool { return budget.CurrentUsage().Events > events*size })
	ended, end := context.WithCancel(t.Context())
	end()
	r.wantErr(reactor.Unbind(ended), context.Canceled)
	r.unbind(reactor)

	budget.SetLimit(1 << 20)
	var finished atomic.Uint64
	r.bind(reactor, func(_ context.Context, ev *host.Event) error {
		if ev.Sequence == 1 && ev.Attempt == 1 {
			return errors.New("a retry gives later events the time to overtake")
		}
		if want := finished.Add(1); ev.Sequence != want {
			t.Errorf("event %d ran in place of %d", ev.Sequence, want)
		}
		return nil
	})
	r.eventually("all have run", func() bool { return finished.Load() == events })
}

func TestFormatIsValidated(t *testing.T) {
	wantText(t, host.StoreConfig{Name: "s", Format: "cloudevents"}.Validate(), "Format", "plain streams only")
	wantText(t, host.StoreConfig{Name: "s", Stream: "S", Format: "CloudEvent"}.Validate(), "Format", `use "cloudevents"`)
}
