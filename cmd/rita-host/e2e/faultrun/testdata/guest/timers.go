package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rita-host/rita-host/sdk"
)

// timers is how a handler changes timers, which differs in a batch.
type timers struct {
	set    func(key string, at time.Time, ev *sdk.Event) error
	cancel func(key string) error
}

func single(ctx context.Context) timers {
	return timers{
		func(key string, at time.Time, ev *sdk.Event) error { return sdk.SetTimer(ctx, key, at, ev) },
		func(key string) error { return sdk.CancelTimer(ctx, key) },
	}
}

func inBatch(ctx context.Context, b *sdk.Batch, i int) timers {
	return timers{
		func(key string, at time.Time, ev *sdk.Event) error { return b.SetTimer(ctx, i, key, at, ev) },
		func(key string) error { return b.CancelTimer(ctx, i, key) },
	}
}

// timerLedger returns the URL of the ledger of timers, or "" for a reactor that has none.
func timerLedger(ctx context.Context) string {
	url, _ := sdk.Config(ctx, "timers")
	return url
}

// handleTimed reports an event, a timer or a tick, and changes the timer that the ledger names.
func handleTimed(ctx context.Context, url string, ev *sdk.Event, t timers) error {
	sequence := fmt.Sprint(ev.Sequence)
	if ev.Type == "due" {
		sequence = string(ev.Data)
	}
	resp, err := sdk.Fetch(ctx, &sdk.Request{Method: "POST", URL: url, Body: fmt.Appendln(nil, ev.Type, sequence, ev.Time.UnixNano(), ev.IdempotencyKey)})
	if err != nil {
		return err
	}
	var verdict, action, key string
	var wait time.Duration
	if _, err := fmt.Sscan(string(resp.Body), &verdict, &action, &key, &wait); err != nil {
		return fmt.Errorf("the ledger answered %q", resp.Body)
	}
	switch action {
	case "set":
		err = t.set(key, time.Now().Add(wait), &sdk.Event{Type: "due", Data: []byte(sequence)})
	case "cancel":
		err = t.cancel(key)
	}
	if err != nil {
		return err
	}
	return obey(verdict)
}
