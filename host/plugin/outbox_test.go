package plugin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/native"
)

// effectSpy records the effects of an outbox in their order, and fails those of one kind.
type effectSpy struct {
	order    []string
	messages []*abi.Message
	timers   []abi.TimerChange
	failing  string
}

func (s *effectSpy) note(kind string) error {
	if s.order = append(s.order, kind); kind == s.failing {
		return errors.New("the server is away")
	}
	return nil
}

func (s *effectSpy) Emit(context.Context, ...*abi.Event) error { return s.note("emit") }

func (s *effectSpy) Publish(_ context.Context, messages ...*abi.Message) error {
	s.messages = append(s.messages, messages...)
	return s.note("publish")
}

func (s *effectSpy) ChangeTimers(_ context.Context, changes ...abi.TimerChange) error {
	s.timers = append(s.timers, changes...)
	return s.note("timers")
}

func (s *effectSpy) grants() Grants {
	return Grants{AllowEmit: []string{">"}, Emitter: s, AllowPublish: []string{">"}, Publisher: s, Timers: s}
}

func timerFor(at time.Time, ev abi.Event) *abi.TimerRequest {
	ev.Time = at
	return &abi.TimerRequest{Key: "k", FollowUp: abi.FollowUp{Event: ev}}
}

func messageTo(subject string, header map[string][]string) *abi.MessageRequest {
	return &abi.MessageRequest{Message: abi.Message{Subject: subject, Header: header}}
}

var (
	tomorrow = time.Now().Add(24 * time.Hour).UTC()
	reminder = abi.Event{Type: "due"}
)

func TestEffectsFollowOnlyAnAckAndStopAtAFailure(t *testing.T) {
	for _, c := range []struct {
		status                abi.Status
		failing, order, error string
	}{
		{abi.Ack, "", "emit publish timers", ""},
		{abi.Nak, "", "", "no reason"},
		{abi.Term, "", "", "no reason"},
		{abi.Ack, "publish", "emit publish", "its messages were not published: the server is away"},
		{abi.Ack, "timers", "emit publish timers", "its timers were not changed: the server is away"},
	} {
		spy := &effectSpy{failing: c.failing}
		p, _ := loadNative(t, Config{Grants: spy.grants()}, func(host native.Imports) abi.Status {
			_, timerErr := host.Call(abi.ImportTimerSet, timerFor(tomorrow, reminder).AppendFrame(nil))
			_, publishErr := host.Call(abi.ImportPublish, messageTo("mail.send", nil).AppendFrame(nil))
			_, emitErr := host.Call(abi.ImportEmit, paid.AppendFrame(nil))
			if err := errors.Join(timerErr, publishErr, emitErr); err != nil {
				t.Error(err)
			}
			return c.status
		})
		err := p.Handle(t.Context(), testEvent)
		if got := strings.Join(spy.order, " "); got != c.order || (err == nil) != (c.error == "") || !strings.Contains(fmt.Sprint(err), c.error) {
			t.Errorf("%+v: got %q and %v", c, got, err)
		}
	}
}

// These IDs are in users' streams and idempotency keys.
func TestIDsOfMessagesAndTimersNeverChange(t *testing.T) {
	spy := &effectSpy{}
	p, _ := loadNative(t, Config{Grants: spy.grants()}, func(host native.Imports) abi.Status {
		for _, name := range []string{"a", "b", "a"} {
			_, _ = host.Call(abi.ImportPublish, messageTo(name, map[string][]string{"Cause-Depth": {"0"}, "To": {"x", "y"}}).AppendFrame(nil))
		}
		_, _ = host.Call(abi.ImportTimerSet, timerFor(tomorrow, abi.Event{Type: "due", ID: "mine", Tenant: "other", Meta: map[string]string{"n": "1"}}).AppendFrame(nil))
		return abi.Ack
	})
	cause := &abi.Event{ID: "e", Entity: "cart.1", Tenant: "acme", Subject: "s", IdempotencyKey: "0123456789abcdef0123456789abcdef", Meta: map[string]string{"cause-depth": "3"}}
	if err := p.Handle(t.Context(), cause); err != nil {
		t.Fatal(err)
	}
	timer := spy.timers[0].Event
	got := []string{timer.ID}
	for _, msg := range spy.messages {
		got = append(got, msg.Header["Nats-Msg-Id"]...)
	}
	if want := []string{
		"c1bcba09dc70b009de9ee32f88a063a1", "4f553ceeb09a7aabb5eec868c560ab47", "8a0c85a32924835efa9e11cdfb520619", "7bcd0e6590794da435f7a0c4aae2c6e9",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if header := spy.messages[0].Header; fmt.Sprint(header["cause-depth"], header["cause-id"], header["To"], len(header)) != "[4] [e] [x y] 5" {
		t.Errorf("the header is %v", header)
	}
	if meta := (map[string]string{"n": "1", "timer-key": "k", "cause-id": "e", "cause-subject": "s"}); !maps.Equal(timer.Meta, meta) ||
		timer.Entity != "cart.1" || timer.Tenant != "acme" || !timer.Time.Equal(tomorrow) {
		t.Errorf("the timer is %+v", timer)
	}
}

func TestRefusalsOfTimersAndMessages(t *testing.T) {
	none := loadRelay(t, Grants{})
	none.wantError(abi.ImportTimerSet, timerFor(tomorrow, reminder), abi.CodeDenied, "timers = true")
	none.wantError(abi.ImportTimerCancel, &abi.TimerRequest{Key: "k"}, abi.CodeDenied, "timers = true")
	none.wantError(abi.ImportHistory, &abi.HistoryRequest{Entity: "order.1"}, abi.CodeDenied, "allow_read")
	none.wantError(abi.ImportPublish, messageTo("mail.send", nil), abi.CodeDenied, "allow_publish")
	none.wantError(abi.ImportCall, messageTo("prices.hat", nil), abi.CodeDenied, "allow_call")

	spy := &effectSpy{}
	grants := spy.grants()
	grants.AllowCall, grants.Call = []string{">"}, func(context.Context, *abi.Message) (*abi.Message, error) {
		return &abi.Message{Data: make([]byte, maxReplySize)}, nil
	}
	all := loadRelay(t, grants)
	all.wantError(abi.ImportTimerSet, timerFor(time.Time{}, reminder), abi.CodeInvalid, "time is missing")
	all.wantError(abi.ImportTimerSet, timerFor(time.Unix(tomorrow.UnixMilli(), 0), reminder), abi.CodeLimit, "10 years")
	all.wantError(abi.ImportTimerSet, timerFor(tomorrow, abi.Event{}), abi.CodeInvalid, "no type")
	all.wantError(abi.ImportTimerSet, timerFor(tomorrow, abi.Event{Type: "due", Data: make([]byte, 64<<10)}), abi.CodeLimit, "64 KiB")
	all.wantError(abi.ImportTimerCancel, &abi.TimerRequest{Key: strings.Repeat("k", 1025)}, abi.CodeLimit, "1 KiB")
	all.wantError(abi.ImportCall, messageTo("prices.hat", nil), abi.CodeLimit, "2.0 MiB")
	for _, name := range []abi.Import{abi.ImportPublish, abi.ImportCall} {
		for _, subject := range []string{"$JS.API.INFO", "$SYS.x", "$KV.b.k", "$O.b.x", "$RITA_HOST.live.x", "_INBOX.x"} {
			all.wantError(name, messageTo(subject, nil), abi.CodeDenied, "no grant reaches")
		}
		all.wantError(name, messageTo("$ES.orders.order.1.paid", nil), abi.CodeDenied, "allow_emit")
		for _, subject := range []string{"", "a..b", "a.*", ">", "a b", " $JS.API.INFO", "a\r\nPUB", "a\u00a0b", strings.Repeat("a", 1025)} {
			all.wantError(name, messageTo(subject, nil), abi.CodeInvalid, "subject")
		}
		for _, header := range []map[string][]string{{"Nats-Rollup": {"all"}}, {"nats-msg-id": {"1"}}, {"A": {"b\r\nNats-Rollup: all"}}, {" Nats-TTL": {"1s"}}, {"A": {strings.Repeat("a", 57<<10)}}} {
			all.wantError(name, messageTo("a", header), abi.CodeInvalid, "header")
		}
	}
	if len(spy.order) > 0 {
		t.Errorf("refused requests had the effects %v", spy.order)
	}
	for _, bad := range []Grants{{AllowPublish: []string{"$JS.>"}}, {AllowCall: []string{""}}, {AllowCall: []string{"a.>.b"}}, {AllowRead: []string{""}}} {
		if bad.Validate() == nil {
			t.Errorf("%+v is valid", bad)
		}
	}
}

func TestOneDeliveryHasBoundedEffects(t *testing.T) {
	for name, request := range map[abi.Import][]byte{
		abi.ImportPublish: messageTo("a", nil).AppendFrame(nil), abi.ImportTimerCancel: (&abi.TimerRequest{Key: "k"}).AppendFrame(nil),
	} {
		spy := &effectSpy{}
		var refusal error
		p, _ := loadNative(t, Config{Grants: spy.grants()}, func(host native.Imports) abi.Status {
			for range maxQueued + 1 {
				_, refusal = host.Call(name, request)
			}
			return abi.Ack
		})
		if err := p.Handle(t.Context(), testEvent); err != nil || !errors.Is(refusal, abi.CodeLimit) || len(spy.messages)+len(spy.timers) != maxQueued {
			t.Errorf("%s: got %v and %v", name, err, refusal)
		}
	}
}

func TestCallEndsAtItsTimeoutOrTheTimeLimit(t *testing.T) {
	silent := func(ctx context.Context, _ *abi.Message) (*abi.Message, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for timeout, limit := range map[time.Duration]time.Duration{0: time.Millisecond, time.Millisecond: time.Hour} {
		var err error
		p, _ := loadNative(t, Config{Timeout: limit, Grants: Grants{AllowCall: []string{"a"}, Call: silent}}, func(host native.Imports) abi.Status {
			_, err = host.Call(abi.ImportCall, (&abi.MessageRequest{Message: abi.Message{Subject: "a"}, Timeout: timeout}).AppendFrame(nil))
			return abi.Ack
		})
		if result := receive(t, handleAsync(t.Context(), p)); result != nil || !errors.Is(err, abi.CodeUnavailable) {
			t.Errorf("got %v and %v", result, err)
		}
	}
}

// endlessHistory has an event of this many bytes at each sequence.
type endlessHistory int

func (size endlessHistory) History(_ context.Context, _ *abi.Event, _ string, _ []string, after uint64) iter.Seq2[*abi.Event, error] {
	return func(yield func(*abi.Event, error) bool) {
		for i := range uint64(1000) {
			if !yield(&abi.Event{Sequence: after + i + 1, Data: make([]byte, size)}, nil) {
				return
			}
		}
	}
}

func TestPagesOfHistoryAreBounded(t *testing.T) {
	for size, want := range map[endlessHistory]int{1: 64, 100 << 10: 3, 1 << 20: 1} {
		var page abi.HistoryPage
		p, _ := loadNative(t, Config{Grants: Grants{AllowRead: []string{"order"}, History: size}}, func(host native.Imports) abi.Status {
			reply, err := host.Call(abi.ImportHistory, (&abi.HistoryRequest{Entity: "order.1", After: 7}).AppendFrame(nil))
			return abi.StatusOf(errors.Join(err, page.ParseFrame(reply)))
		})
		if err := p.Handle(t.Context(), testEvent); err != nil || len(page.Events) != want || page.Next != uint64(7+want) {
			t.Errorf("events of %d bytes: got %d up to %d, %v", size, len(page.Events), page.Next, err)
		}
	}
}
