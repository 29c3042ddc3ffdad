// The shipping notifier tells a customer that their order is on its way. Give
// its reactor the filter "*.*.order-shipped".
//
// It needs no mail service: the notice is a log line.
package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/rita-host/rita-host/sdk"
)

func init() { sdk.On("order-shipped", notify) }

func main() {}

type shipment struct {
	Email    string `json:"email"`
	Carrier  string `json:"carrier"`
	Tracking string `json:"tracking"`
}

func notify(ctx context.Context, ev *sdk.Event, shipped shipment) error {
	if !strings.Contains(shipped.Email, "@") {
		// The event will never change, so trying again would not help.
		return fmt.Errorf("%w: %s has no email address to notify", sdk.ErrUnprocessable, ev.Entity)
	}
	sdk.LogInfo(ctx, "shipping notice",
		sdk.String("order", ev.Entity),
		sdk.String("to", shipped.Email),
		sdk.String("carrier", shipped.Carrier),
		sdk.String("tracking", shipped.Tracking))
	return nil
}
