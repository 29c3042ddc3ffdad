package main

import (
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdktest"
)

func placed(data string) sdk.Event {
	return sdk.Event{Entity: "order.1001", Type: "order-placed", Data: []byte(data)}
}

func TestCapturesThePayment(t *testing.T) {
	sdktest.Run(t, sdktest.Config{}, func(t *testing.T, p *sdktest.Plugin) {
		got := p.Deliver(placed(`{"email":"ada@example.com","cents":1950,"card":"tok_visa"}`))
		if got.Status != sdktest.Ack || len(got.Logs) != 1 || got.Logs[0].Attrs["cents"] != "1950" {
			t.Errorf("got %+v, want an Ack and one capture of 1950 cents", got)
		}
	})
}

func TestWaitsForABusyGateway(t *testing.T) {
	sdktest.Run(t, sdktest.Config{}, func(t *testing.T, p *sdktest.Plugin) {
		got := p.Retry(placed(`{"cents":525,"card":"tok_busy_once"}`), 5)
		if len(got) != 2 || got[0].Status != sdktest.Nak || got[0].Delay != time.Second || got[1].Status != sdktest.Ack {
			t.Errorf("got %+v, want a Nak for one second and then an Ack", got)
		}
	})
}

func TestGivesUpOnWhatNoRetryWouldHelp(t *testing.T) {
	sdktest.Run(t, sdktest.Config{}, func(t *testing.T, p *sdktest.Plugin) {
		for reason, data := range map[string]string{
			"declined":          `{"cents":7400,"card":"tok_declined"}`,
			"nothing to charge": `{"card":"tok_visa"}`,
			"a whole number":    `{"cents":19.50}`,
		} {
			got := p.Deliver(placed(data))
			if got.Status != sdktest.Term || !strings.Contains(got.Reason, reason) || len(got.Logs) != 0 {
				t.Errorf("got %+v, want a Term for %q and no capture", got, reason)
			}
		}
	})
}
