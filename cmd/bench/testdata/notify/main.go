// A guest that decodes the order and posts it.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/testdata/order"
)

func init() { sdk.On("order-placed", notify) }

func main() {}

func notify(ctx context.Context, ev *sdk.Event, o order.Order) error {
	url, err := sdk.Config(ctx, "url")
	if err != nil {
		return err
	}
	if !o.AddsUp() {
		return sdk.ErrUnprocessable
	}
	resp, err := sdk.Fetch(ctx, &sdk.Request{Method: "POST", URL: url, Header: sdk.Header{"Idempotency-Key": {ev.IdempotencyKey}}, Body: ev.Data})
	if err != nil {
		return err
	}
	return resp.Err()
}
