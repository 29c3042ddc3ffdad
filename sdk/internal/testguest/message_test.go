package main

import (
	"context"
	"errors"
	"testing"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdktest"
)

func TestHistoryHasAddedAndDeliveredEvents(t *testing.T) {
	for name, cfg := range map[string]sdktest.Config{"rita": {AllowRead: []string{"test"}}, "plain": {AllowRead: []string{">"}, EntityToken: 2}} {
		t.Run(name, func(t *testing.T) {
			cfg.AllowPublish = []string{"ids"}
			sdktest.Run(t, cfg, func(t *testing.T, p *sdktest.Plugin) {
				read := func(ev sdk.Event) string {
					ev.Type = "publish-history"
					got := p.Deliver(ev)
					if len(got.Published) != 1 {
						t.Fatalf("got %+v, want one message", got)
					}
					return string(got.Published[0].Data)
				}
				p.AddHistory(sdk.Event{ID: "a", Type: "t"}, sdk.Event{ID: "b", Type: "t", Tenant: "acme"}, sdk.Event{ID: "c", Type: "t", Entity: "test.2"})
				wantEqual(t, read(sdk.Event{ID: "d"}), "[a]")
				wantEqual(t, read(sdk.Event{Timer: true}), "[a d]")
				wantEqual(t, read(sdk.Event{ID: "e"}), "[a d]")
				wantEqual(t, read(sdk.Event{ID: "d", Attempt: 2}), "[a]")
				wantEqual(t, read(sdk.Event{Tenant: "acme"}), "[b]")
			})
		})
	}
}

func TestCallsAreAnsweredByTheTest(t *testing.T) {
	sdktest.Run(t, sdktest.Config{AllowCall: []string{"prices.*"}}, func(t *testing.T, p *sdktest.Plugin) {
		outcome := func(subject string) string {
			logs := p.Deliver(event("request", subject)).Logs
			return logs[len(logs)-1].Message
		}
		wantEqual(t, outcome("prices.get"), sdk.ErrUnavailable.Error())
		p.HandleCall(func(_ context.Context, request *sdk.Message) (*sdk.Message, error) {
			return &sdk.Message{Data: append(request.Data, "=2"...)}, map[string]error{
				"prices.none": sdk.ErrNoResponders, "prices.down": errors.New("closed"), "prices.odd": &sdk.ServiceError{Code: "404", Description: "no tea"},
			}[request.Subject]
		})
		for subject, want := range map[string]string{
			"prices.get": "prices.get tea=2", "prices.odd": "prices.odd tea=2: 404 no tea",
			"prices.none": sdk.ErrNoResponders.Error(), "prices.down": sdk.ErrUnavailable.Error(), "mail.send": sdk.ErrDenied.Error(),
		} {
			wantEqual(t, outcome(subject), want)
		}
		wantEqual(t, p.Deliver(event("request", "prices.get")).Calls, []sdk.Message{{Subject: "prices.get", Data: []byte("tea")}})
	})
}
