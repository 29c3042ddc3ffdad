// The cart reminder asks for a mail to each customer who has added an item to a cart
// and then not ordered for a while. A stream must take the subject mail.send.
//
//	filters = ["cart.*.item-added", "order.*.order-placed"]
//	timers = true
//	allow_read = ["cart.*.email-entered"]
//	allow_publish = ["mail.send"]
//	config = { wait = "24h" }
//
// With the default window of 1, a timer runs after every event that was stored before
// it fell due. So an order that waits in the backlog still cancels its reminder. With
// order = "entity" it might not, as the order is another entity than the cart.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rita-host/rita-host/sdk"
)

func init() {
	sdk.HandleType("item-added", startWaiting)
	sdk.On("order-placed", stopWaiting)
	sdk.HandleType("reminder-due", remind)
}

func main() {}

// startWaiting sets the cart's timer. Each item replaces it, and so starts the wait again.
func startWaiting(ctx context.Context, ev *sdk.Event) error {
	setting, err := sdk.Config(ctx, "wait")
	if err != nil {
		return err
	}
	wait, err := time.ParseDuration(setting)
	if err != nil || wait <= 0 {
		return fmt.Errorf(`the config value wait is %q; give a positive duration, such as "24h"`, setting)
	}
	// Counting from the event's time gives every attempt the same result.
	return sdk.SetTimer(ctx, ev.Entity, ev.Time.Add(wait), &sdk.Event{Type: "reminder-due"})
}

type order struct {
	// Cart is the entity of the cart, if the order came from one.
	Cart string `json:"cart"`
}

func stopWaiting(ctx context.Context, _ *sdk.Event, placed order) error {
	if placed.Cart == "" {
		return nil
	}
	return sdk.CancelTimer(ctx, placed.Cart)
}

type mail struct {
	To       string `json:"to"`
	Template string `json:"template"`
	Cart     string `json:"cart"`
}

func remind(ctx context.Context, ev *sdk.Event) error {
	email, err := latestEmail(ctx, ev.Entity)
	if err != nil {
		return err
	}
	if email == "" {
		sdk.LogInfo(ctx, "no address to remind", sdk.String("cart", ev.Entity))
		return nil
	}
	data, err := json.Marshal(mail{To: email, Template: "cart-reminder", Cart: ev.Entity})
	if err != nil {
		return err
	}
	return sdk.Publish(ctx, &sdk.Message{Subject: "mail.send", Data: data})
}

// latestEmail returns the address that was last entered for a cart, or "".
func latestEmail(ctx context.Context, cart string) (string, error) {
	var entered struct {
		Email string `json:"email"`
	}
	for past, err := range sdk.History(ctx, cart) {
		if err == nil && past.Type == "email-entered" {
			err = past.Decode(&entered)
		}
		if err != nil {
			return "", err
		}
	}
	return entered.Email, nil
}
