// A guest that reads the order with encoding/json.
package main

import (
	"context"

	"github.com/rita-host/rita-host/cmd/bench/testdata/order"
	"github.com/rita-host/rita-host/sdk"
)

func init() {
	sdk.On("order-placed", func(_ context.Context, _ *sdk.Event, o order.Order) error {
		if !o.AddsUp() {
			return sdk.ErrUnprocessable
		}
		return nil
	})
}

func main() {}
