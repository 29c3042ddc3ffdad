package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/escape"
	"github.com/rita-host/rita-host/internal/native"
)

type emitSpy struct {
	events []*abi.Event
	err    error
}

func (s *emitSpy) Emit(_ context.Context, events ...*abi.Event) error {
	s.events = append(s.events, events...)
	return s.err
}

var paid = abi.Event{Entity: "order.1", Type: "paid"}

// emitAll delivers cause to a guest that emits events and then returns status.
func emitAll(t *testing.T, cause *abi.Event, status abi.Status, events ...abi.Event) (published []*abi.Event, refused, result error) {
	t.Helper()
	spy := &emitSpy{}
	p, _ := loadNative(t, Config{Grants: Grants{AllowEmit: []string{"order"}, Emitter: spy}}, func(host native.Imports) abi.Status {
		for _, ev := range events {
			_, err := host.Call(abi.ImportEmit, ev.AppendFrame(nil))
			refused = errors.Join(refused, err)
		}
		return status
	})
	result = p.Handle(t.Context(), cause)
	return spy.events, refused, result
}

func TestEmit(t *testing.T) {
	spy := &emitSpy{}
	r := loadRelay(t, Grants{AllowEmit: []string{"*.*.paid"}, Emitter: spy, Secrets: map[string]string{"k": "hush"}})
	start := time.Now()
	r.must(abi.ImportEmit, &abi.Event{
		Entity: "order.1", Type: "paid", Data: []byte("hush"), ID: "mine", Tenant: "other", Subject: "s", Sequence: 9, Time: time.Unix(1, 0),
		Meta: map[string]string{"k": "v", "cause-depth": "0", "Cause-ID": "forged"},
	})
	r.wantError(abi.ImportEmit, &abi.Event{Entity: "order.1", Type: "voided"}, abi.CodeDenied, `"order.*.voided"`)
	r.wantError(abi.ImportEmit, &abi.Event{Entity: "order.*", Type: "paid"}, abi.CodeInvalid, "entity")
	r.wantError(abi.ImportEmit, &abi.Event{Entity: "order.1", Type: "paid", Meta: map[string]string{"k": "\r\n"}}, abi.CodeInvalid, "line break")
	if len(spy.events) != 1 {
		t.Fatalf("published %d events", len(spy.events))
	}
	got := spy.events[0]
	meta := map[string]string{"k": "v", "cause-id": testEvent.ID, "cause-subject": testEvent.Subject, "cause-depth": "1"}
	if len(got.ID) != 32 || got.Tenant != "acme" || got.Subject != "" || got.Sequence != 0 || got.Time.Before(start) ||
		got.Codec != "binary" || string(got.Data) != "hush" || !maps.Equal(got.Meta, meta) {
		t.Errorf("published %+v", got)
	}
}

// These IDs are stored in users' streams. Changing them would publish duplicates.
func TestFollowUpIDsNeverChange(t *testing.T) {
	other := abi.Event{Entity: "order.2", Type: "paid"}
	keyed, _, _ := emitAll(t, &abi.Event{ID: "a", IdempotencyKey: "0123456789abcdef0123456789abcdef"}, abi.Ack, paid, other, paid)
	unkeyed, _, _ := emitAll(t, &abi.Event{ID: "a", Subject: "s"}, abi.Ack, paid)
	var got []string
	for _, ev := range append(keyed, unkeyed...) {
		got = append(got, ev.ID)
	}
	if want := []string{
		"7f7f10f6434590abcb65e0cfabca89fd", "9e39a81673620a7ec79a7f7f7dbc0b15",
		"4282a10ff1ce868c6b3d8b4bbd78b43a", "3a83972aab8badcbb5844bb9a7d74bdc",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAnAckPublishes(t *testing.T) {
	for _, status := range []abi.Status{abi.Nak, abi.Term, 7} {
		if published, refused, _ := emitAll(t, testEvent, status, paid); len(published) > 0 || refused != nil {
			t.Errorf("%v published %d events; the emit gave %v", status, len(published), refused)
		}
	}
}

func TestFailedPublishIsANak(t *testing.T) {
	spy := &emitSpy{err: fmt.Errorf("stream is full of hush: %w", abi.ErrUnprocessable)}
	r := loadRelay(t, Grants{AllowEmit: []string{">"}, Emitter: spy, Secrets: map[string]string{"k": "hush"}})
	ev := relayEvent(abi.ImportEmit, &paid)
	wantFault(t, r.Handle(t.Context(), ev), "", "not published: stream is full of ***")
	spy.err = nil
	r.must(abi.ImportEmit, &paid)
	if len(spy.events) != 2 || spy.events[0].ID != spy.events[1].ID {
		t.Errorf("two attempts published %+v", spy.events)
	}
	loadRelay(t, Grants{AllowEmit: []string{">"}}).wantError(abi.ImportEmit, &paid, abi.CodeUnavailable, "Emitter")

	synctest.Test(t, func(t *testing.T) {
		p, _ := load(t, "relay", Config{Grants: stalledGrants, Timeout: time.Second})
		wantFault(t, p.Handle(t.Context(), ev), "", "not published within 20s")
	})
}

func TestEmitLimits(t *testing.T) {
	large, tooLarge := paid, paid
	large.Data, tooLarge.Data = make([]byte, maxDataSize), make([]byte, maxDataSize+1)
	for want, events := range map[int][]abi.Event{
		maxQueued: slices.Repeat([]abi.Event{paid}, maxQueued+1),
		4:         slices.Repeat([]abi.Event{large}, 5),
		0:         {tooLarge},
	} {
		published, refused, result := emitAll(t, testEvent, abi.Ack, events...)
		if len(published) != want || !errors.Is(refused, abi.CodeLimit) || result != nil {
			t.Errorf("published %d, want %d; the emits gave %v, and Handle %v", len(published), want, refused, result)
		}
	}
}

func TestEmitChainStopsAtTheDepthLimit(t *testing.T) {
	cause := testEvent
	for depth := range maxCauseDepth {
		published, refused, _ := emitAll(t, cause, abi.Ack, paid)
		if len(published) != 1 {
			t.Fatalf("at depth %d: %v", depth, refused)
		}
		cause = published[0]
	}
	overflowed := &abi.Event{Meta: map[string]string{"cause-depth": strings.Repeat("9", 30)}}
	for _, cause := range []*abi.Event{cause, overflowed} {
		for _, status := range []abi.Status{abi.Ack, abi.Nak, 7} {
			published, refused, result := emitAll(t, cause, status, paid)
			wantCode(t, refused, abi.CodeLimit, "depth of 16")
			if len(published) > 0 || abi.StatusOf(result) != abi.Term || result.Error() != refused.Error() {
				t.Errorf("%v published %d events and gave %v", status, len(published), result)
			}
		}
	}
	if _, _, result := emitAll(t, cause, abi.Ack); result != nil {
		t.Errorf("a handler that emits nothing gave %v", result)
	}
	if _, _, result := emitAll(t, cause, abi.Nak, abi.Event{Entity: "user.1", Type: "paid"}); abi.StatusOf(result) != abi.Nak {
		t.Errorf("a missing grant gave %v", abi.StatusOf(result))
	}
}

func TestCauseMetadataIsSanitized(t *testing.T) {
	cause := &abi.Event{ID: " a\r\nB: c ", Subject: strings.Repeat("s", 100_000), Meta: map[string]string{"cause-depth": "-5"}}
	published, refused, _ := emitAll(t, cause, abi.Ack, paid)
	if refused != nil {
		t.Fatal(refused)
	}
	if meta := published[0].Meta; meta["cause-id"] != `a\r\nB: c` || meta["cause-depth"] != "1" || len(meta["cause-subject"]) != maxCauseSize+len(escape.Ellipsis) {
		t.Errorf("got %.50q", meta)
	}
}
