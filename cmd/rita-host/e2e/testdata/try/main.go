// A guest with every kind of effect, which it fills with all that could vary between two runs.
package main

import (
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rita-host/rita-host/sdk"
)

// edition is changed in the built module, to make a second one. The digit is its last byte.
var edition = "try-edition-1"

var started = fmt.Sprint(time.Now().UnixNano(), rand.Uint64())

func init() {
	sdk.Handle(handle)
	sdk.HandleBatch(func(ctx context.Context, b *sdk.Batch) error {
		for i, ev := range b.Events {
			if ev.Type == "crash" {
				panic("asked to")
			}
			b.Fail(i, b.Emit(ctx, i, &sdk.Event{Entity: ev.Entity, Type: "seen", Data: []byte(varying(ev) + changeFor(ev, "emits"))}))
		}
		return nil
	})
}

func varying(ev *sdk.Event) string {
	began := time.Now()
	time.Sleep(20 * time.Millisecond)
	text := fmt.Sprintln(started, began.UTC().Format(time.RFC3339Nano), time.Since(began), rand.Uint64(), crand.Text(), ev.IdempotencyKey)
	for key := range ev.Meta {
		text += key
	}
	for key := range map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true, 7: true, 8: true, 9: true, 10: true} {
		text += fmt.Sprint(key)
	}
	return text
}

// changeFor returns the edition if the event's type asks for a difference of this kind.
func changeFor(ev *sdk.Event, kind string) string {
	if ev.Type != kind {
		return ""
	}
	return edition[len(edition)-1:]
}

func handle(ctx context.Context, ev *sdk.Event) error {
	if ev.Type == "crash" || changeFor(ev, "status") == "2" {
		panic("asked to")
	}
	secret, err := sdk.Secret(ctx, "key")
	if err != nil {
		return err
	}
	seen, _, _ := sdk.StateGet(ctx, "seen")
	if ev.Type == "once" && len(seen) > 0 {
		return nil
	}
	text := varying(ev)
	past := 0
	for earlier, err := range sdk.History(ctx, ev.Entity) {
		if err != nil {
			return err
		}
		past++
		for key := range earlier.Meta {
			text += key
		}
	}
	url := fmt.Sprintf("https://api.example.com/%s?seen=%d&past=%d&key=%s", changeFor(ev, "requests")+changeFor(ev, "once"), len(seen), past, secret)
	response, err := sdk.Fetch(ctx, &sdk.Request{Method: "POST", URL: url, Body: []byte(text)})
	if err != nil {
		return err
	} else if err := response.Err(); err != nil {
		return err
	}
	reply, err := sdk.Call(ctx, &sdk.Message{Subject: "stock.check", Data: []byte(changeFor(ev, "calls"))})
	if err != nil {
		return err
	}
	_, seenErr := sdk.StatePut(ctx, "seen", append(seen, 0xff), 0)
	_, lastErr := sdk.StatePut(ctx, "last", []byte(changeFor(ev, "state")), 0)
	return errors.Join(seenErr, lastErr,
		sdk.Emit(ctx, &sdk.Event{Entity: ev.Entity, Type: "seen", Data: []byte(`{"v":"` + changeFor(ev, "emits") + `"}`)}),
		sdk.Publish(ctx, &sdk.Message{Subject: "mail.send", Data: append(reply.Data, changeFor(ev, "publishes")...)}),
		sdk.SetTimer(ctx, "remind", time.Now().Add(time.Hour), &sdk.Event{Type: "due" + changeFor(ev, "timers")}))
}

func main() {}
