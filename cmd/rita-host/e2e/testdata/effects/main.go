// The guest of effects_test.go has a route for each side effect.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rita-host/rita-host/sdk"
)

func init() {
	sdk.HandleType("call", call)
	sdk.HandleType("leak", leak)
	sdk.HandleType("crash", crash)
	sdk.HandleType("count", count)
	sdk.HandleType("relay", emit("relayed"))
	sdk.HandleType("loop", emit("loop"))
	sdk.HandleType("call-count", afterCall(count))
	sdk.HandleType("call-relay", afterCall(emit("relayed")))
	sdk.HandleType("remind", remind)
	sdk.HandleType("reminder-due", mail)
	sdk.HandleType("tick", func(context.Context, *sdk.Event) error { return nil })
}

func main() {}

// send posts the secret, and returns it with the reply.
func send(ctx context.Context) (string, error) {
	url, urlErr := sdk.Config(ctx, "url")
	key, keyErr := sdk.Secret(ctx, "key")
	resp, err := sdk.Fetch(ctx, &sdk.Request{Method: "POST", URL: url, Body: []byte(key)})
	if err := errors.Join(urlErr, keyErr, err); err != nil {
		return "", err
	}
	return key + " and " + string(resp.Body), resp.Err()
}

func call(ctx context.Context, _ *sdk.Event) error {
	_, err := send(ctx)
	return err
}

func leak(ctx context.Context, _ *sdk.Event) error {
	secrets, err := send(ctx)
	if err != nil {
		return err
	}
	sdk.LogInfo(ctx, "logged "+secrets, sdk.String("attr", secrets))
	fmt.Println("printed", secrets)
	return fmt.Errorf("leaked %s: %w", secrets, sdk.ErrUnprocessable)
}

func crash(ctx context.Context, _ *sdk.Event) error {
	secrets, err := send(ctx)
	if err != nil {
		return err
	}
	panic("crashed with " + secrets)
}

// count appends the event's entity to a list in state, and logs the list.
func count(ctx context.Context, ev *sdk.Event) error {
	seen, revision, err := sdk.StateGet(ctx, "seen so far")
	if err != nil && !errors.Is(err, sdk.ErrNotFound) {
		return err
	}
	seen = fmt.Appendf(seen, "<%s>", ev.Entity)
	if _, err := sdk.StateCompareAndSet(ctx, "seen so far", revision, seen, 0); err != nil {
		return err
	}
	sdk.LogInfo(ctx, "seen "+string(seen)+".")
	return nil
}

func emit(eventType string) func(context.Context, *sdk.Event) error {
	return func(ctx context.Context, ev *sdk.Event) error {
		return sdk.Emit(ctx, &sdk.Event{Entity: ev.Entity, Type: eventType, Meta: ev.Meta, Data: ev.Data})
	}
}

func afterCall(then func(context.Context, *sdk.Event) error) func(context.Context, *sdk.Event) error {
	return func(ctx context.Context, ev *sdk.Event) error {
		if err := call(ctx, ev); err != nil {
			return err
		}
		return then(ctx, ev)
	}
}

// remind sets a timer, after the duration that is the event's data.
func remind(ctx context.Context, ev *sdk.Event) error {
	var text string
	if err := ev.Decode(&text); err != nil {
		return err
	}
	wait, err := time.ParseDuration(text)
	return errors.Join(err, sdk.SetTimer(ctx, ev.Entity, time.Now().Add(wait), &sdk.Event{Type: "reminder-due", Meta: ev.Meta}))
}

// mail publishes the last type in the entity's history, with the reply to a call.
func mail(ctx context.Context, ev *sdk.Event) error {
	var last string
	for past, err := range sdk.History(ctx, ev.Entity) {
		if err != nil {
			return err
		}
		last = past.Type
	}
	reply, err := sdk.Call(ctx, &sdk.Message{Subject: "prices.quote"})
	if err != nil {
		return err
	}
	return sdk.Publish(ctx, &sdk.Message{Subject: "mail.send", Data: fmt.Append(nil, last, " at ", string(reply.Data))})
}
