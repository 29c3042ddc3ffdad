package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/native"
)

// batchOf returns a batch with an event for each letter of entities.
func batchOf(order, entities string) *abi.Batch {
	b := &abi.Batch{Order: order}
	for i, entity := range entities {
		ev := *testEvent
		ev.ID, ev.Entity, ev.Sequence = fmt.Sprint(i), "order."+string(entity), uint64(i+1)
		b.Events = append(b.Events, &ev)
	}
	return b
}

// statuses returns the first letter of each event's status.
func statuses(b *abi.Batch, result error) (letters string) {
	for i := range b.Events {
		err := b.Err(i)
		if err == nil {
			err = result
		}
		letters += abi.StatusOf(err).String()[:1]
	}
	return letters
}

func send(host native.Imports, name abi.Import, req request) error {
	_, err := host.Call(name, req.AppendFrame(nil))
	return err
}

func TestHandles(t *testing.T) {
	for name, want := range map[string][2]bool{"ack": {true, false}, "batch": {false, true}, "batch-ack": {true, true}} {
		p, _ := load(t, name, Config{})
		events, batches := p.Handles()
		single, batch := p.Handle(t.Context(), testEvent), p.HandleBatch(t.Context(), batchOf("", "a"))
		if [2]bool{events, batches} != want || [2]bool{single == nil, batch == nil} != want {
			t.Errorf("%s handles %t, %t, and returned %v, %v", name, events, batches, single, batch)
		}
		if err := errors.Join(single, batch); err != nil {
			wantFault(t, err, "", "its reactor")
		}
	}
}

func TestGuestFailsOneEvent(t *testing.T) {
	p, _ := load(t, "batch", Config{})
	b := batchOf("", "abc")
	if got := statuses(b, p.HandleBatch(t.Context(), b)); got != "ana" || b.Err(1).Error() != "second" {
		t.Errorf("got %s with %v", got, b.Err(1))
	}
}

func TestFailImport(t *testing.T) {
	p, _ := loadNative(t, Config{Grants: Grants{Secrets: map[string]string{"k": "hush"}}}, func(host native.Imports) abi.Status {
		for text, bad := range map[string]abi.EventFailure{
			"index -1; use 0 to 1": {Index: -1, Status: abi.Nak}, "index 2;": {Index: 2, Status: abi.Nak},
			"index 4294967296": {Index: 1 << 32, Status: abi.Nak}, "status 0": {}, "status 3": {Status: 3},
		} {
			wantCode(t, send(host, abi.ImportFail, &bad), abi.CodeInvalid, text)
		}
		_ = send(host, abi.ImportFail, &abi.EventFailure{Status: abi.Term})
		_ = send(host, abi.ImportFail, &abi.EventFailure{Status: abi.Nak, Explanation: abi.Explanation{Reason: "hush\n", Delay: 1000 * time.Hour}})
		return abi.Term
	})
	b := batchOf("", "ab")
	got := statuses(b, p.HandleBatch(t.Context(), b))
	if first := failureOf(t, b.Err(0)); got != "nt" || first.Reason != `***\n` || first.Delay != limit.Delay {
		t.Errorf("got %s with %+v", got, *first)
	}

	p, _ = loadNative(t, Config{}, func(host native.Imports) abi.Status {
		wantCode(t, send(host, abi.ImportFail, &abi.EventFailure{Status: abi.Nak}), abi.CodeInvalid, "only in handle_batch")
		return abi.Ack
	})
	if err := p.Handle(t.Context(), testEvent); err != nil {
		t.Error(err)
	}
}

// pickyEmitter stores events in order, up to one whose cause it refuses, and drops duplicates.
type pickyEmitter struct {
	refused string
	causes  string
	calls   int
}

func (e *pickyEmitter) Emit(_ context.Context, events ...*abi.Event) error {
	e.calls++
	for _, ev := range events {
		cause := ev.Meta[metaCauseID]
		if cause == e.refused {
			return errors.New("too large")
		}
		if !strings.Contains(e.causes, cause) {
			e.causes += cause
		}
	}
	return nil
}

func TestBatchPublishesOnlyForAcks(t *testing.T) {
	for name, tc := range map[string]struct {
		order, refused  string
		fail            abi.Status // of the second event
		status          abi.Status
		want, published string
	}{
		"all succeed":           {want: "aaaa", published: "0123"},
		"one Nak":               {fail: abi.Nak, want: "anaa", published: "023"},
		"the rest Nak":          {fail: abi.Term, status: abi.Nak, want: "ntnn"},
		"a fault":               {fail: abi.Term, status: 7, want: "nnnn"},
		"entity order":          {order: "entity", fail: abi.Term, want: "atan", published: "02"},
		"stream order":          {order: "stream", fail: abi.Nak, want: "annn", published: "0"},
		"one cannot be stored":  {refused: "1", want: "anaa", published: "023"},
		"the same, under order": {order: "entity", refused: "1", want: "anan", published: "02"},
	} {
		t.Run(name, func(t *testing.T) {
			emitter := &pickyEmitter{refused: tc.refused}
			p, _ := loadNative(t, Config{Grants: Grants{AllowEmit: []string{"order"}, Emitter: emitter}}, func(host native.Imports) abi.Status {
				for cause := int64(4); cause > 0; cause-- {
					if err := send(host, abi.ImportEmit, &abi.FollowUp{Event: paid, Cause: cause}); err != nil {
						t.Error(err)
					}
				}
				_ = send(host, abi.ImportFail, &abi.EventFailure{Index: 1, Status: tc.fail})
				return tc.status
			})
			b := batchOf(tc.order, "abab")
			if got := statuses(b, p.HandleBatch(t.Context(), b)); got != tc.want || emitter.causes != tc.published {
				t.Errorf("got %s and published for %q; want %s and %q", got, emitter.causes, tc.want, tc.published)
			}
			if tc.refused == "" && emitter.calls > 1 {
				t.Errorf("published in %d calls", emitter.calls)
			}
		})
	}
}

func TestEmitsOfABatchAreCountedByCause(t *testing.T) {
	b, spy := batchOf("", "abc"), &emitSpy{}
	b.Events[2].Meta = map[string]string{metaCauseDepth: fmt.Sprint(maxCauseDepth)}
	p, _ := loadNative(t, Config{Grants: Grants{AllowEmit: []string{"order"}, Emitter: spy}}, func(host native.Imports) abi.Status {
		emit := func(cause int64) error { return send(host, abi.ImportEmit, &abi.FollowUp{Event: paid, Cause: cause}) }
		for range maxQueued {
			if err := errors.Join(emit(1), emit(2)); err != nil {
				t.Error(err)
			}
		}
		wantCode(t, emit(1), abi.CodeLimit, "100 events")
		wantCode(t, emit(3), abi.CodeLimit, "depth")
		wantCode(t, emit(0), abi.CodeInvalid, "b.Emit")
		wantCode(t, emit(4), abi.CodeInvalid, "use 1 to 3")
		wantCode(t, emit(-1), abi.CodeInvalid, "use 1 to 3")
		return abi.Ack
	})
	if got := statuses(b, p.HandleBatch(t.Context(), b)); got != "aat" {
		t.Errorf("got %s", got)
	}
	var singly []*abi.Event
	for _, cause := range b.Events[:2] {
		published, _, _ := emitAll(t, cause, abi.Ack, slices.Repeat([]abi.Event{paid}, maxQueued)...)
		singly = append(singly, published...)
	}
	if !slices.EqualFunc(spy.events, singly, func(a, b *abi.Event) bool { return a.ID == b.ID }) || len(singly) != 2*maxQueued {
		t.Errorf("the IDs of %d emits differ from those of %d outside a batch", len(spy.events), len(singly))
	}
}

func TestTooManyEmitsAreAFaultSoThatTheBatchIsSplit(t *testing.T) {
	b, spy := batchOf("", strings.Repeat("a", 40)), &emitSpy{}
	large := abi.Event{Entity: "order.1", Type: "paid", Codec: "binary", Data: make([]byte, maxDataSize)}
	p, _ := loadNative(t, Config{Grants: Grants{AllowEmit: []string{"order"}, Emitter: spy}}, func(host native.Imports) abi.Status {
		for i := range int64(len(b.Events)) {
			if send(host, abi.ImportEmit, &abi.FollowUp{Event: large, Cause: i + 1}) != nil {
				_ = send(host, abi.ImportFail, &abi.EventFailure{Index: i, Status: abi.Term})
			}
		}
		return abi.Ack
	})
	err := p.HandleBatch(t.Context(), b)
	wantFault(t, err, abi.FaultMemory, "32 MiB")
	if got := statuses(b, err); len(spy.events) > 0 || strings.Trim(got, "n") != "" {
		t.Errorf("got %s, and published %d", got, len(spy.events))
	}
}

func TestLogLinesOfABatch(t *testing.T) {
	p, logs := loadNative(t, Config{}, func(host native.Imports) abi.Status {
		for range 3 * limit.LogLinesPerCall {
			_ = send(host, abi.ImportLog, &abi.Log{Message: "line"})
		}
		return abi.Ack
	})
	if err := p.HandleBatch(t.Context(), batchOf("", "ab")); err != nil {
		t.Fatal(err)
	}
	lines := logs.starting("line")
	if attrs := lines[0].attrs; len(lines) != 2*limit.LogLinesPerCall || attrs["first_seq"] != "1" || attrs["events"] != "2" || attrs["seq"] != "" {
		t.Errorf("got %d lines with %v", len(lines), attrs)
	}
}

func TestStateRefusesABatchOfSeveralTenants(t *testing.T) {
	var got error
	p, _ := loadNative(t, Config{Grants: Grants{State: inmem.NewState(0, "")}}, func(host native.Imports) abi.Status {
		got = send(host, abi.ImportStatePut, &abi.Write{Key: "k"})
		return abi.Ack
	})
	b := batchOf("", "ab")
	if err := errors.Join(p.HandleBatch(t.Context(), b), got); err != nil {
		t.Fatal(err)
	}
	b.Events[1].Tenant = "other"
	_ = p.HandleBatch(t.Context(), b)
	wantCode(t, got, abi.CodeInvalid, "tenant")
}
