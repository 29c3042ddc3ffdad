// A guest that reads the order with encoding/json.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/testdata/order"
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
