package main

import (
	"maps"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdktest"
)

func shipped(data string) sdk.Event {
	return sdk.Event{Entity: "order.1001", Type: "order-shipped", Data: []byte(data)}
}

func TestNotifiesTheCustomer(t *testing.T) {
	sdktest.Run(t, sdktest.Config{}, func(t *testing.T, p *sdktest.Plugin) {
		got := p.Deliver(shipped(`{"email":"ada@example.com","carrier":"ups","tracking":"1Z9"}`))

		want := map[string]string{"order": "order.1001", "to": "ada@example.com", "carrier": "ups", "tracking": "1Z9"}
		if got.Status != sdktest.Ack || len(got.Logs) != 1 || !maps.Equal(got.Logs[0].Attrs, want) {
			t.Errorf("got %+v, want an Ack and one notice with %v", got, want)
		}
	})
}

func TestGivesUpOnWhatNoRetryWouldHelp(t *testing.T) {
	sdktest.Run(t, sdktest.Config{}, func(t *testing.T, p *sdktest.Plugin) {
		for reason, ev := range map[string]sdk.Event{
			"no email address": shipped(`{"carrier":"ups"}`),
			"cannot decode":    shipped(`{"email":`),
			"order-cancelled":  {Type: "order-cancelled"},
		} {
			got := p.Deliver(ev)
			if got.Status != sdktest.Term || !strings.Contains(got.Reason, reason) || len(got.Logs) != 0 {
				t.Errorf("got %+v, want a Term for %q and no notice", got, reason)
			}
		}
	})
}
