// Payment capture charges the card of each order that is placed. Give its
// reactor the filter "*.*.order-placed".
//
// It needs no payment service: gateway.go simulates one.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdkjson"
)

func init() { sdk.HandleType("order-placed", capture) }

func main() {}

type order struct {
	cents int64
	card  string
}

// read does the work of ev.Decode without reflection, which is slow in Wasm.
func (o *order) read(r *sdkjson.Reader) {
	for key := range r.Object() {
		switch key {
		case "cents":
			o.cents = r.Int()
		case "card":
			o.card = r.Text()
		}
	}
}

func capture(ctx context.Context, ev *sdk.Event) error {
	var placed order
	if err := sdkjson.Read(ev, placed.read); err != nil {
		return err
	}
	if placed.cents <= 0 {
		return fmt.Errorf("%w: %s has nothing to charge: cents is %d", sdk.ErrUnprocessable, ev.Entity, placed.cents)
	}

	switch err := charge(placed.card, ev.Attempt); {
	case errors.Is(err, errBusy):
		return sdk.RetryAfter(err, time.Second)
	case errors.Is(err, errDeclined):
		return fmt.Errorf("%w: %w", sdk.ErrUnprocessable, err)
	case err != nil:
		return err
	}
	sdk.LogInfo(ctx, "payment captured", sdk.String("order", ev.Entity), sdk.Int("cents", placed.cents))
	return nil
}
