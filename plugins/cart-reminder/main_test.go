package main

import (
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdktest"
)

var grants = sdktest.Config{
	Timers:       true,
	AllowRead:    []string{"cart.*.email-entered"},
	AllowPublish: []string{"mail.send"},
	Config:       map[string]string{"wait": "24h"},
}

func added(cart string) sdk.Event { return sdk.Event{Entity: cart, Type: "item-added"} }

func entered(cart, email string) sdk.Event {
	return sdk.Event{Entity: cart, Type: "email-entered", Data: []byte(`{"email":"` + email + `"}`)}
}

func placed(data string) sdk.Event {
	return sdk.Event{Entity: "order.1001", Type: "order-placed", Data: []byte(data)}
}

func TestRemindsADayAfterTheLastItem(t *testing.T) {
	sdktest.Run(t, grants, func(t *testing.T, p *sdktest.Plugin) {
		p.AddHistory(entered("cart.1", "old@example.com"))
		for range 2 {
			if got := p.Deliver(added("cart.1")); len(got.Timers) != 1 || got.Timers[0].After != 24*time.Hour {
				t.Fatalf("got %+v, want a timer for 24 hours", got)
			}
			if fired := p.Advance(23 * time.Hour); len(fired) != 0 {
				t.Fatalf("%+v fired early", fired)
			}
		}
		p.AddHistory(entered("cart.1", "ada@example.com"), entered("cart.2", "bob@example.com"))
		fired := p.Advance(time.Hour)
		if len(fired) != 1 || len(fired[0].Published) != 1 {
			t.Fatalf("got %+v, want one timer with one message", fired)
		}
		const want = `{"to":"ada@example.com","template":"cart-reminder","cart":"cart.1"}`
		if msg := fired[0].Published[0]; msg.Subject != "mail.send" || string(msg.Data) != want {
			t.Errorf("published %s to %s", msg.Data, msg.Subject)
		}
	})
}

func TestAnOrderCancelsOnlyItsOwnReminder(t *testing.T) {
	sdktest.Run(t, grants, func(t *testing.T, p *sdktest.Plugin) {
		for _, ev := range []sdk.Event{added("cart.1"), added("cart.2"), placed(`{"cart":"cart.1"}`), placed(`{}`)} {
			if got := p.Deliver(ev); got.Status != sdktest.Ack {
				t.Fatalf("%s: got %+v", ev.Type, got)
			}
		}
		// No address was entered for cart.2.
		if fired := p.Advance(48 * time.Hour); len(fired) != 1 || fired[0].Key != "cart.2" || fired[0].Status != sdktest.Ack || len(fired[0].Published) != 0 {
			t.Errorf("got %+v, want an Ack for cart.2 and no message", fired)
		}
	})
}

func TestABadWaitIsRetried(t *testing.T) {
	cfg := sdktest.Config{Timers: true, Config: map[string]string{"wait": "1 day"}}
	sdktest.Run(t, cfg, func(t *testing.T, p *sdktest.Plugin) {
		if got := p.Deliver(added("cart.1")); got.Status != sdktest.Nak || !strings.Contains(got.Reason, `wait is "1 day"`) {
			t.Errorf("got %+v, want a Nak that names the value", got)
		}
	})
}
