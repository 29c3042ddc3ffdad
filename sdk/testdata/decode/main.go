// A guest that reads an order with encoding/json.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
)

type order struct {
	ID, Email, Currency string
	Cents               int64
	Gift                bool
	Items               []item
}

type item struct {
	SKU             string
	Quantity, Cents int64
}

func init() { sdk.On("order-placed", check) }

func main() {}

func check(_ context.Context, _ *sdk.Event, o order) error {
	for _, it := range o.Items {
		o.Cents -= it.Quantity * it.Cents
	}
	if len(o.Items) == 0 || o.Cents != 0 {
		return sdk.ErrUnprocessable
	}
	return nil
}
